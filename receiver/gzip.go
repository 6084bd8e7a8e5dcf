package receiver

import (
	"bufio"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
)

var (
	gzipMagic  = []byte{0x1F, 0x8B}
	errNotGzip = errors.New("the body is declared to be gzip, but is not, or is damaged")
	inflaters  = sync.Pool{New: func() any { return &inflater{source: bufio.NewReaderSize(nil, 16<<10)} }}
)

// inflater reads gzip, and tells damaged data from a failure of the connection.
type inflater struct {
	gzip   gzip.Reader
	source *bufio.Reader
	body   watchedReader
}

// inflate has read consume body, inflated. The reader is valid during the call.
func inflate(body io.Reader, read func(io.Reader) error) error {
	z := inflaters.Get().(*inflater)
	defer func() {
		z.body = watchedReader{}
		inflaters.Put(z)
	}()
	z.body = watchedReader{Reader: body}
	z.source.Reset(&z.body)
	if z.gzip.Reset(z.source) != nil {
		return z.cause()
	}
	return read(z)
}

func (z *inflater) Read(p []byte) (int, error) {
	n, err := z.gzip.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = z.cause()
	}
	return n, err
}

func (z *inflater) cause() error {
	if z.body.err != nil && !errors.Is(z.body.err, io.EOF) {
		return z.body.err
	}
	return errNotGzip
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
