package migrate

import (
	"encoding/binary"

	"tracefixd/span"
	"tracefixd/span/wire"
)

// reader reads format 1, whose fields have no tags. After its first failure it returns zeros.
type reader struct{ wire.Reader }

func newReader(record string) *reader { return &reader{wire.NewReader(record)} }

func (r *reader) err() error {
	if r.Err() != nil {
		return errMalformed
	}
	return nil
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
func (r *reader) count() int { return r.below(len(r.Rest())) }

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
