package receiver

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"

	"tracefixd/setting"
)

// inflateError blames a body for not being compressed as declared.
type inflateError struct{ error }

func (c *compression) blame(cause error) error {
	if errors.Is(cause, zstd.ErrWindowSizeExceeded) || errors.Is(cause, zstd.ErrDecoderSizeExceeded) {
		return inflateError{fmt.Errorf("the zstd window is over %s: compress at a lower level", setting.Size(maxZstdWindow))}
	}
	return inflateError{fmt.Errorf("the body is declared to be %s, but is not, or is damaged", c.name)}
}

// inflate fills b with body, inflated as it arrives.
func (b *buffer) inflate(c *compression, body io.Reader) error {
	z := inflater{compression: c, body: watchedReader{Reader: body}}
	inflated, err := c.open(&z.body)
	if err != nil {
		return z.cause(err)
	}
	defer inflated.Close()
	z.inflated = inflated
	return b.fill(&z, -1)
}

// inflateBulky reads the whole of r first, and then fills b when it is its turn.
func (b *buffer) inflateBulky(r request) error {
	packed := &buffer{budget: b.budget, mappings: b.mappings}
	defer packed.release()
	c := r.compression
	r.compression = nil
	body, err := packed.read(r)
	if err != nil {
		return err
	}
	done, err := b.budget.awaitInflating(len(body))
	if err != nil {
		return err
	}
	defer done()
	b.budget.release(&packed.claim) // or a large body could never have room in both forms
	if c.name == "snappy" && !bytes.HasPrefix(body, snappyMagic) {
		return b.inflateSnappyBlock(c, body)
	}
	return b.inflate(c, bytes.NewReader(body))
}

func (b *buffer) inflateSnappyBlock(c *compression, block []byte) error {
	size, err := snappy.DecodedLen(block)
	switch {
	case err != nil:
		return c.blame(err)
	case int64(size) > b.budget.maxRequest:
		return SizeError(b.budget.maxRequest)
	}
	if err := b.grow(int64(size), int64(size)); err != nil {
		return err
	}
	b.bytes = b.bytes[:size]
	if _, err := snappy.Decode(b.bytes, block); err != nil {
		return c.blame(err)
	}
	return nil
}

// inflater tells damaged data from a failure of the connection.
type inflater struct {
	compression *compression
	body        watchedReader
	inflated    io.Reader
}

func (z *inflater) Read(p []byte) (int, error) {
	n, err := z.inflated.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = z.cause(err)
	}
	return n, err
}

func (z *inflater) cause(err error) error {
	if z.body.err != nil && !errors.Is(z.body.err, io.EOF) {
		return z.body.err
	}
	return z.compression.blame(err)
}

// watchedReader remembers how reading ended.
type watchedReader struct {
	io.Reader
	err error
}

func (w *watchedReader) Read(p []byte) (n int, err error) {
	n, w.err = w.Reader.Read(p)
	return n, w.err
}
