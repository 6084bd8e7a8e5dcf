// Package tagged writes and reads numbered fields in protobuf's wire format. It is the encoding of OTLP and of
// everything in the store: a reader passes over fields that it does not know, so a new one needs no migration.
//
// Field numbers are part of the store's format. Never give one another meaning.
package tagged

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"
)

// Number is a field's number.
type Number = protowire.Number

// Integer is what a varint field can hold.
type Integer interface {
	~uint8 | ~uint16 | ~uint32 | ~uint64 | ~int | ~int32 | ~int64
}

// appendTag takes numbers below 2048. It has no loop, so that a constant number costs nothing.
func appendTag(b []byte, number Number, kind protowire.Type) []byte {
	if number < 16 {
		return append(b, byte(number)<<3|byte(kind))
	}
	return append(b, byte(number)<<3|byte(kind)|0x80, byte(number>>4))
}

// appendVarint appends a tag, and the value or the size that follows it.
func appendVarint(b []byte, number Number, kind protowire.Type, n uint64) []byte {
	if number < 16 && n < 0x80 {
		return append(b, byte(number)<<3|byte(kind), byte(n))
	}
	return binary.AppendUvarint(appendTag(b, number, kind), n)
}

// Uint appends a varint field, unless n is 0.
func Uint[N Integer](b []byte, number Number, n N) []byte {
	if n == 0 {
		return b
	}
	return appendVarint(b, number, protowire.VarintType, uint64(n))
}

// ExplicitUint appends a varint field in which 0 differs from absent.
func ExplicitUint[N Integer](b []byte, number Number, n N) []byte {
	return appendVarint(b, number, protowire.VarintType, uint64(n))
}

// Flag appends a boolean field, if it is set.
func Flag(b []byte, number Number, set bool) []byte {
	if !set {
		return b
	}
	return append(appendTag(b, number, protowire.VarintType), 1)
}

// Fixed32 appends a four-byte field, unless n is 0.
func Fixed32(b []byte, number Number, n uint32) []byte {
	if n == 0 {
		return b
	}
	return binary.LittleEndian.AppendUint32(appendTag(b, number, protowire.Fixed32Type), n)
}

// Fixed64 appends an eight-byte field.
func Fixed64(b []byte, number Number, n uint64) []byte {
	return binary.LittleEndian.AppendUint64(appendTag(b, number, protowire.Fixed64Type), n)
}

// Text appends a field of text or bytes, unless it is empty.
func Text[T ~string | ~[]byte](b []byte, number Number, text T) []byte {
	if len(text) == 0 {
		return b
	}
	return append(appendVarint(b, number, protowire.BytesType, uint64(len(text))), text...)
}

// Header starts a field whose size bytes the caller appends.
func Header(b []byte, number Number, size int) []byte {
	return binary.AppendUvarint(appendTag(b, number, protowire.BytesType), uint64(size))
}

// Size returns the length of a field that holds size bytes.
func Size(number Number, size int) int { return protowire.SizeTag(number) + protowire.SizeBytes(size) }

// Begin starts a nested message of unknown size. Append its fields, and then call End with start.
func Begin(b []byte, number Number) (_ []byte, start int) {
	b = append(appendTag(b, number, protowire.BytesType), 0)
	return b, len(b)
}

// BeginLong is Begin for a message that mostly has 128 bytes or more, and then need not be moved.
func BeginLong(b []byte, number Number) (_ []byte, start int) {
	b = append(appendTag(b, number, protowire.BytesType), 0, 1)
	return b, len(b)
}

// sizeAt returns where the room for the size of the message at start begins. Its last byte counts the others.
func sizeAt(b []byte, start int) int { return start - 1 - int(b[start-1]) }

// End writes the size of the message that began at start.
func End(b []byte, start int) []byte {
	size := len(b) - start
	if size|int(b[start-1])<<7 >= 0x80 {
		return endLong(b, start)
	}
	b[start-1] = byte(size)
	return b
}

// endLong moves the message if its size needs other room than it has.
func endLong(b []byte, start int) []byte {
	at, size := sizeAt(b, start), len(b)-start
	if moved := at + protowire.SizeVarint(uint64(size)); moved != start {
		b = append(b[:moved], b[start:start+size]...)
	}
	binary.PutUvarint(b[at:], uint64(size))
	return b
}

// EndUnlessEmpty is End for a message that is left out if it has no fields.
func EndUnlessEmpty(b []byte, number Number, start int) []byte {
	if len(b) == start {
		return b[:sizeAt(b, start)-protowire.SizeTag(number)]
	}
	return End(b, start)
}
