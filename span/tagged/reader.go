package tagged

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"

	"tracefixd/span/view"
)

// Reader goes through the fields of a message. It stops at anything malformed, and a field of another type reads as zero.
type Reader struct {
	message string
	// The current field's bytes are from start to end. A varint has value instead.
	start, end int
	tag, value uint64
	malformed  *bool
}

// Read returns a Reader for a message that tracefixd wrote. Its texts are views into message.
func Read(message string) *Reader { return &Reader{message: message} }

// ReadForeign is Read for a message from outside. It sets *malformed where it stops early, or reads a field as another type.
func ReadForeign(message string, malformed *bool) *Reader {
	return &Reader{message: message, malformed: malformed}
}

func (r *Reader) fail() {
	if r.malformed != nil {
		*r.malformed = true
	}
}

// Next moves to the next field, and reports whether there is one.
func (r *Reader) Next() bool { return r.end < len(r.message) && r.readField() }

func (r *Reader) readField() bool {
	message, size := r.message, uint64(0)
	tag, at := varintAt(message, r.end)
	r.tag = tag
	switch protowire.Type(tag & 7) {
	case protowire.BytesType:
		size, at = varintAt(message, at)
	case protowire.VarintType:
		r.value, at = varintAt(message, at)
	case protowire.Fixed64Type:
		size = 8
	case protowire.Fixed32Type:
		size = 4
	default:
		at = len(message) + 1
	}
	if at > len(message) || size > uint64(len(message)-at) || tag>>3-1 >= uint64(protowire.MaxValidNumber) {
		r.fail()
		return false
	}
	r.start, r.end = at, at+int(size)
	return true
}

// varintAt returns the varint at a position, and the position after it, which is past the end if it is cut off or too long.
// Unlike protowire's, it is small enough to be inlined.
func varintAt(message string, at int) (value uint64, next int) {
	if uint(at) < uint(len(message)) && message[at] < 0x80 {
		return uint64(message[at]), at + 1
	}
	for shift := 0; at < len(message) && shift < 64; shift += 7 {
		c := message[at]
		at++
		value |= uint64(c&0x7f) << shift
		if c < 0x80 {
			return value, at
		}
	}
	return 0, len(message) + 1
}

// Kind returns the current field's wire type.
func (r *Reader) Kind() protowire.Type { return protowire.Type(r.tag & 7) }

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
func (r *Reader) Uint() uint64 {
	if r.Kind() != protowire.VarintType {
		r.fail()
		return 0
	}
	return r.value
}

// Fixed32 returns the value of a four-byte field.
func (r *Reader) Fixed32() uint32 {
	if r.Kind() != protowire.Fixed32Type {
		r.fail()
		return 0
	}
	return binary.LittleEndian.Uint32(view.Bytes(r.message[r.start:]))
}

// Fixed64 returns the value of an eight-byte field.
func (r *Reader) Fixed64() uint64 {
	if r.Kind() != protowire.Fixed64Type {
		r.fail()
		return 0
	}
	return binary.LittleEndian.Uint64(view.Bytes(r.message[r.start:]))
}

// Text returns the text, bytes or nested message in the current field.
func (r *Reader) Text() string {
	if r.Kind() != protowire.BytesType {
		r.fail()
		return ""
	}
	return r.message[r.start:r.end]
}
