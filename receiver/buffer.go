package receiver

import (
	"errors"
	"io"
	"math/bits"
	"sync"
)

// Blocks come in powers of two. Those past the last are not kept for reuse.
const firstPower, lastPower = 12, 22

var blockPools [lastPower + 1]sync.Pool

// block is room for bytes.
type block struct{ bytes []byte }

func newBlock(size int64) *block {
	power := max(firstPower, bits.Len64(uint64(max(size, 1)-1)))
	if power > lastPower {
		return &block{make([]byte, 0, size)}
	}
	if b, ok := blockPools[power].Get().(*block); ok {
		return b
	}
	return &block{make([]byte, 0, 1<<power)}
}

func (b *block) recycle() {
	if b.bytes = b.bytes[:0]; cap(b.bytes) <= 1<<lastPower {
		blockPools[bits.TrailingZeros(uint(cap(b.bytes)))].Put(b)
	}
}

// fill reads until b has size bytes, or body gives an error such as io.EOF.
func (b *block) fill(body io.Reader, size int64) (err error) {
	for int64(len(b.bytes)) < size && err == nil {
		var n int
		n, err = body.Read(b.bytes[len(b.bytes):size])
		b.bytes = b.bytes[:len(b.bytes)+n]
	}
	return err
}

// buffer holds one body, in room that it reserves in the budget before taking it.
type buffer struct {
	budget *budget
	// held belongs to the budget.
	held   int64
	blocks []*block
	probe  [1]byte
}

// stepSize is how much room a body gets at a time while its size is not known.
const stepSize = smallSize / 2

func (b *budget) newBuffer() *buffer { return &buffer{budget: b} }

// read returns the whole body of r, inflated. It is valid until release.
func (b *buffer) read(r request) ([]byte, error) {
	var err error
	switch {
	case r.size > b.budget.maxRequest:
		err = SizeError(b.budget.maxRequest)
	case r.gzipped:
		z := inflaters.Get().(*inflater)
		defer z.release()
		if err = z.open(r.body); err == nil {
			err = b.readUnknown(z)
		}
	case r.size < 0:
		err = b.readUnknown(r.body)
	default:
		err = b.readKnown(r.body, r.size)
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return b.blocks[0].bytes, nil
}

// readKnown makes room for all of a body once its start has come, so that announcing a size ties up little.
func (b *buffer) readKnown(body io.Reader, size int64) error {
	err := b.readStep(body, min(size, stepSize), false)
	if err == nil && size > b.held {
		if err = b.budget.reserve(b, size, false); err == nil {
			err = b.join(size).fill(body, size)
		}
	}
	return b.finish(body, err)
}

// readUnknown reads into equal blocks, which any other body can reuse: a gzip bomb leaves no garbage.
func (b *buffer) readUnknown(body io.Reader) (err error) {
	for err == nil && b.held < b.budget.maxRequest {
		err = b.readStep(body, min(stepSize, b.budget.maxRequest-b.held), true)
	}
	if err = b.finish(body, err); errors.Is(err, io.EOF) && len(b.blocks) > 1 {
		b.join(b.held)
	}
	return err
}

func (b *buffer) readStep(body io.Reader, size int64, growing bool) error {
	if err := b.budget.reserve(b, b.held+size, growing); err != nil {
		return err
	}
	next := newBlock(size)
	b.blocks = append(b.blocks, next)
	return next.fill(body, size)
}

// finish makes sure that a body which has filled its room ends there.
func (b *buffer) finish(body io.Reader, err error) error {
	if err != nil {
		return err
	}
	if _, err = io.ReadFull(body, b.probe[:]); err == nil {
		return SizeError(b.budget.maxRequest)
	}
	return err
}

// join moves what has been read into one block with room for size bytes.
func (b *buffer) join(size int64) *block {
	whole := newBlock(size)
	for _, part := range b.blocks {
		whole.bytes = append(whole.bytes, part.bytes...)
		part.recycle()
	}
	clear(b.blocks)
	b.blocks = append(b.blocks[:0], whole)
	return whole
}

func (b *buffer) release() {
	for _, part := range b.blocks {
		part.recycle()
	}
	b.blocks = nil
	b.budget.release(b)
}
