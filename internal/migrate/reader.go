package migrate

import (
	"encoding/binary"

	"tracefixd/span"
	"tracefixd/span/view"
)

// reader reads format 1, whose fields have no tags. After its first failure it returns zeros.
type reader struct {
	rest   string
	failed bool
}

// newReader returns a reader whose strings are views into record.
func newReader(record string) *reader { return &reader{rest: record} }

func (r *reader) err() error {
	if r.failed {
		return errMalformed
	}
	return nil
}

// More reports whether bytes remain.
func (r *reader) More() bool { return r.rest != "" }

// Fail marks the record as malformed.
func (r *reader) Fail() { r.rest, r.failed = "", true }

// Uint reads a varint.
func (r *reader) Uint() uint64 {
	n, size := binary.Uvarint(view.Bytes(r.rest))
	if size <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// String reads a string after its length.
func (r *reader) String() string {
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
func (r *reader) Fill(dst []byte) {
	if len(dst) > len(r.rest) {
		r.Fail()
		return
	}
	r.rest = r.rest[copy(dst, r.rest):]
}

// Fixed64 reads an eight-byte number.
func (r *reader) Fixed64() uint64 {
	var b [8]byte
	r.Fill(b[:])
	return binary.LittleEndian.Uint64(b[:])
}

// Bools reads a byte of flags, lowest bit first.
func (r *reader) Bools(flags ...*bool) {
	var packed [1]byte
	r.Fill(packed[:])
	for i, flag := range flags {
		*flag = packed[0]&(1<<i) != 0
	}
}

// below reads a varint that must be less than limit.
func (r *reader) below(limit int) int {
	n := r.Uint()
	if n >= uint64(limit) {
		r.Fail()
		return 0
	}
	return int(n)
}

// count reads the number of the items that follow, each at least a byte long.
func (r *reader) count() int { return r.below(len(r.rest)) }

func (r *reader) fixed32() uint32 {
	var b [4]byte
	r.Fill(b[:])
	return binary.LittleEndian.Uint32(b[:])
}

func (r *reader) id() (id span.ID) {
	r.Fill(id[:])
	return id
}

func (r *reader) traceID() (id span.TraceID) {
	r.Fill(id[:])
	return id
}
