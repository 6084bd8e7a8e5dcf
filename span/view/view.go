// Package view looks at bytes without copying them.
package view

import "unsafe"

// String returns b as a string. The caller must not change b while the string is in use.
func String(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes returns s as bytes, which must only be read.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// Raw returns the memory of a value that holds no pointers. Its layout is this process's own, and must not be stored.
func Raw[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}
