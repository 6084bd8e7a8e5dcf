package receiver

import (
	"errors"
	"fmt"
	"io"
	"sync"
)

const (
	// A body starts in a block of firstStep bytes on the heap, and moves to a mapping if it is longer.
	firstStep = 32 << 10
	// Each step doubles a body's room, by at most longestStep.
	longestStep = 256 << 10
)

var (
	errStalled  = errors.New("the upload stalled")
	errNoMemory = errors.New("cannot map receiver.max_request_size bytes for the body")
	blocks      = sync.Pool{New: func() any { return new([firstStep]byte) }}
)

// buffer holds one body, in room that it takes from the budget as the body arrives.
type buffer struct {
	budget   *budget
	mappings *mappings
	claim    claim
	block    *[firstStep]byte
	// bytes is in block, or else in a mapping.
	bytes  []byte
	mapped bool
}

// read returns the whole body of r, inflated. It is valid until free or release.
func (b *buffer) read(r request) ([]byte, error) {
	b.claim.interrupt = r.interrupt
	var err error
	switch {
	case r.size > b.budget.maxRequest:
		err = SizeError(b.budget.maxRequest)
	case r.compression == nil:
		err = b.fill(r.body, r.size)
	case r.compression.bulky:
		err = b.inflateBulky(r)
	default:
		err = b.inflate(r.compression, r.body)
	}
	if b.budget.endReading(&b.claim) {
		return nil, errStalled
	}
	// The capacity is cut so that an append cannot write to pages that the budget does not know of.
	return b.bytes[:len(b.bytes):len(b.bytes)], err
}

// fill reads body to its end. announced is its length, or negative if that is not known.
func (b *buffer) fill(body io.Reader, announced int64) error {
	limit := announced
	if announced < 0 {
		limit = b.budget.maxRequest
	}
	var err error
	for size := int64(0); size < limit && err == nil; {
		size = min(size+min(max(size, firstStep), longestStep), limit)
		if b.budget.hasPlentyFor(announced) { // each step costs a gRPC sender a round trip
			size = announced
		}
		err = b.grow(size, max(size, announced))
		for int64(len(b.bytes)) < size && err == nil {
			var n int
			n, err = body.Read(b.bytes[len(b.bytes):size])
			b.bytes = b.bytes[:len(b.bytes)+n]
		}
	}
	if err == nil { // the body has reached its limit, and must end there
		if _, err = io.ReadFull(body, make([]byte, 1)); err == nil {
			return SizeError(b.budget.maxRequest)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (b *buffer) grow(size, expected int64) error {
	if err := b.budget.grow(&b.claim, size, expected); err != nil {
		return err
	}
	if b.block == nil {
		b.block = blocks.Get().(*[firstStep]byte)
		b.bytes = b.block[:0]
	}
	if size > int64(cap(b.bytes)) {
		mapping, err := b.mappings.get()
		if err != nil {
			return fmt.Errorf("%w: %w", errNoMemory, err)
		}
		b.bytes, b.mapped = append(mapping, b.bytes...), true
	}
	return nil
}

// free gives up the body's memory, but not its room in the budget.
func (b *buffer) free() {
	if b.mapped {
		b.mappings.put(b.bytes)
	}
	if b.block != nil {
		blocks.Put(b.block)
	}
	b.block, b.bytes, b.mapped = nil, nil, false
}

func (b *buffer) release() {
	b.free()
	b.budget.endReading(&b.claim) // read has not, if it panicked
	b.budget.release(&b.claim)
}
