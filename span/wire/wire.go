// Package wire has helpers for buffers, and an encoding without field numbers: varints, fixed-width numbers and
// length-prefixed strings. The account uses it in memory, and the migration to read format 1. The store uses tagged.
package wire

import (
	"encoding/binary"
	"errors"

	"tracefixd/span/view"
)

// ErrMalformed is returned for a record that ends early or holds an impossible value.
var ErrMalformed = errors.New("malformed record")

// AppendUint appends n as a varint.
func AppendUint[N ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~int | ~int64](b []byte, n N) []byte {
	return binary.AppendUvarint(b, uint64(n))
}

// AppendFixed64 appends n in eight bytes.
func AppendFixed64(b []byte, n uint64) []byte { return binary.LittleEndian.AppendUint64(b, n) }

// AppendString appends s after its length.
func AppendString(b []byte, s string) []byte { return append(AppendUint(b, len(s)), s...) }

// AppendBools packs up to eight flags into a byte.
func AppendBools(b []byte, flags ...bool) []byte {
	var packed byte
	for i, flag := range flags {
		if flag {
			packed |= 1 << i
		}
	}
	return append(b, packed)
}

// Grow makes room for size more bytes by doubling. append adds only a quarter to a large buffer, and so copies it five times over.
func Grow(b []byte, size int) []byte {
	if size <= cap(b)-len(b) {
		return b
	}
	return append(make([]byte, 0, max(2*len(b), len(b)+size)), b...)
}

// Emptied returns a buffer for reuse. It lets go of a huge one, and of a large one that was hardly used.
func Emptied[B ~[]byte](buffer B) B {
	const large, huge = 1 << 20, 8 << 20
	if cap(buffer) > huge || cap(buffer) > large && len(buffer) < cap(buffer)/32 {
		return nil
	}
	return buffer[:0]
}

// Reader reads a record from front to back. After its first failure it returns
// zeros, so a caller checks Err once, at the end.
type Reader struct {
	rest   string
	failed bool
}

// NewReader returns a Reader whose strings are views into record.
func NewReader(record string) Reader { return Reader{rest: record} }

// More reports whether bytes remain.
func (r *Reader) More() bool { return r.rest != "" }

// Rest returns the bytes not yet read.
func (r *Reader) Rest() string { return r.rest }

// Fail marks the record as malformed.
func (r *Reader) Fail() { r.rest, r.failed = "", true }

// Err returns ErrMalformed after any failure.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

// Uint reads a varint.
func (r *Reader) Uint() uint64 {
	n, size := binary.Uvarint(view.Bytes(r.rest))
	if size <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// String reads a string after its length.
func (r *Reader) String() string {
	size := r.Uint()
	if size > uint64(len(r.rest)) {
		r.Fail()
		return ""
	}
	s := r.rest[:size]
	r.rest = r.rest[size:]
	return s
}

// Fill reads len(dst) bytes into dst.
func (r *Reader) Fill(dst []byte) {
	if len(dst) > len(r.rest) {
		r.Fail()
		return
	}
	r.rest = r.rest[copy(dst, r.rest):]
}

// Fixed64 reads an eight-byte number.
func (r *Reader) Fixed64() uint64 {
	var b [8]byte
	r.Fill(b[:])
	return binary.LittleEndian.Uint64(b[:])
}

// Bools unpacks what AppendBools packed.
func (r *Reader) Bools(flags ...*bool) {
	var packed [1]byte
	r.Fill(packed[:])
	for i, flag := range flags {
		*flag = packed[0]&(1<<i) != 0
	}
}
