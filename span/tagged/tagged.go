// Package tagged writes and reads numbered fields in protobuf's wire format. It is the encoding of OTLP and of
// everything in the store: a reader passes over fields that it does not know, so a new one needs no migration.
//
// Field numbers are part of the store's format. Never give one another meaning.
package tagged

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"

	"tracefixd/span/view"
)

// Number is a field's number.
type Number = protowire.Number

// Integer is what a varint field can hold.
type Integer interface {
	~uint8 | ~uint16 | ~uint32 | ~uint64 | ~int | ~int32 | ~int64
}

func appendTag(b []byte, number Number, kind protowire.Type) []byte {
	return binary.AppendUvarint(b, protowire.EncodeTag(number, kind))
}

// Uint appends a varint field, unless n is 0.
func Uint[N Integer](b []byte, number Number, n N) []byte {
	if n == 0 {
		return b
	}
	return ExplicitUint(b, number, n)
}

// ExplicitUint appends a varint field in which 0 differs from absent.
func ExplicitUint[N Integer](b []byte, number Number, n N) []byte {
	return binary.AppendUvarint(appendTag(b, number, protowire.VarintType), uint64(n))
}

// Flag appends a boolean field, if it is set.
func Flag(b []byte, number Number, set bool) []byte {
	if !set {
		return b
	}
	return ExplicitUint(b, number, 1)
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
	return append(Header(b, number, len(text)), text...)
}

// Header starts a field whose size bytes the caller appends.
func Header(b []byte, number Number, size int) []byte {
	return binary.AppendUvarint(appendTag(b, number, protowire.BytesType), uint64(size))
}

// Size returns the length of a field that holds size bytes.
func Size(number Number, size int) int { return protowire.SizeTag(number) + protowire.SizeBytes(size) }

// Begin starts a nested message of unknown size. Append its fields, and then call End with start.
func Begin(b []byte, number Number) (_ []byte, start int) {
	b = Header(b, number, 0)
	return b, len(b)
}

// End writes the size of the message that began at start.
func End(b []byte, start int) []byte {
	size := len(b) - start
	if size >= 0x80 {
		return widen(b, start)
	}
	b[start-1] = byte(size)
	return b
}

// widen is End for a size that needs more than the one byte that Begin left.
func widen(b []byte, start int) []byte {
	size := uint64(len(b) - start)
	extra := protowire.SizeVarint(size) - 1
	b = append(b, make([]byte, extra)...)
	copy(b[start+extra:], b[start:])
	binary.PutUvarint(b[start-1:], size)
	return b
}

// EndUnlessEmpty is End for a message that is left out if it has no fields.
func EndUnlessEmpty(b []byte, number Number, start int) []byte {
	if len(b) == start {
		return b[:start-Size(number, 0)]
	}
	return End(b, start)
}

// Reader goes through the fields of a message that tracefixd wrote, and whose checksum has been checked.
// It stops at anything malformed, and a field of another type reads as zero.
type Reader struct {
	message string
	// The current field's bytes are from start to end. A varint has value instead.
	start, end int
	tag, value uint64
}

// Read returns a Reader whose texts are views into message.
func Read(message string) Reader { return Reader{message: message} }

// Next moves to the next field, and reports whether there is one.
func (r *Reader) Next() bool {
	if r.end >= len(r.message) {
		return false
	}
	at, size := r.end, uint64(0)
	r.tag, at = varintAt(r.message, at)
	r.value = 0
	switch r.kind() {
	case protowire.VarintType:
		r.value, at = varintAt(r.message, at)
	case protowire.BytesType:
		size, at = varintAt(r.message, at)
	case protowire.Fixed64Type:
		size = 8
	case protowire.Fixed32Type:
		size = 4
	default:
		return false
	}
	if at > len(r.message) || size > uint64(len(r.message)-at) {
		return false
	}
	r.start, r.end = at, at+int(size)
	return true
}

// varintAt returns the varint at a position, and the position after it, which is past the end if it is cut off.
// Unlike protowire's, it is small enough to be inlined.
func varintAt(message string, at int) (value uint64, next int) {
	for shift := uint(0); at < len(message); shift += 7 {
		c := message[at]
		at++
		value |= uint64(c&0x7f) << (shift % 64)
		if c < 0x80 {
			return value, at
		}
	}
	return 0, at + 1
}

func (r *Reader) kind() protowire.Type { return protowire.Type(r.tag & 7) }

// Number returns the current field's number.
func (r *Reader) Number() Number { return Number(r.tag >> 3) }

// Remaining returns the number of bytes after the current field.
func (r *Reader) Remaining() int { return len(r.message) - r.end }

// FieldsLeft returns the number of fields after the current one.
func (r *Reader) FieldsLeft() (count int) {
	for rest := *r; rest.Next(); {
		count++
	}
	return count
}

// Uint returns the value of a varint field.
func (r *Reader) Uint() uint64 { return r.value }

// Fixed32 returns the value of a four-byte field.
func (r *Reader) Fixed32() uint32 {
	if r.kind() != protowire.Fixed32Type {
		return 0
	}
	return binary.LittleEndian.Uint32(view.Bytes(r.message[r.start:]))
}

// Fixed64 returns the value of an eight-byte field.
func (r *Reader) Fixed64() uint64 {
	if r.kind() != protowire.Fixed64Type {
		return 0
	}
	return binary.LittleEndian.Uint64(view.Bytes(r.message[r.start:]))
}

// Text returns the text, bytes or nested message in the current field.
func (r *Reader) Text() string {
	if r.kind() != protowire.BytesType {
		return ""
	}
	return r.message[r.start:r.end]
}
