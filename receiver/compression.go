package receiver

import (
	"bufio"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"google.golang.org/grpc/encoding"
)

// compression is one way to compress a body.
type compression struct {
	name string
	// open returns a reader of body, inflated. Closing it frees the decompressor, and leaves body open.
	open func(body io.Reader) (io.ReadCloser, error)
	// bulky ones need megabytes to inflate even a small body, so a slow sender must not hold one.
	bulky bool
}

// compressions has the names that the OpenTelemetry Collector takes, as Content-Encoding or as grpc-encoding.
var compressions = map[string]*compression{
	"gzip":            {name: "gzip", open: openGzip},
	"x-gzip":          {name: "x-gzip", open: openGzip},
	"deflate":         {name: "deflate", open: zlib.NewReader},
	"zlib":            {name: "zlib", open: zlib.NewReader},
	"zstd":            {name: "zstd", open: openZstd, bulky: true},
	"lz4":             {name: "lz4", open: openLZ4, bulky: true},
	"snappy":          {name: "snappy", open: openSnappy, bulky: true}, // a stream, or one block
	"x-snappy-framed": {name: "x-snappy-framed", open: openSnappy},
}

var compressionNames = strings.Join(slices.Sorted(maps.Keys(compressions)), ", ")

// The first bytes of a stream.
var (
	gzipMagic   = []byte{0x1F, 0x8B}
	zstdMagic   = []byte{0x28, 0xB5, 0x2F, 0xFD}
	snappyMagic = []byte("\xFF\x06\x00\x00sNaPpY")
)

// maxZstdWindow is the most that RFC 9659 lets a sender ask for.
const maxZstdWindow = 8 << 20

// compressionOf returns the compression that a header names, which is nil for none.
func compressionOf(header string) (*compression, *refusal) {
	name := strings.ToLower(header)
	c, known := compressions[name]
	if !known && name != "" && name != "identity" && name != "none" {
		return nil, refuseCompression()
	}
	return c, nil
}

func refuseCompression() *refusal {
	return refuse(unsupportedType, "the body's compression is not supported: use one of "+compressionNames)
}

// pooledReader is a decompressor that goes back to its pool when it is closed.
type pooledReader struct {
	io.Reader
	put func()
}

func (p pooledReader) Close() error {
	p.put()
	return nil
}

type gzipReader struct {
	gzip.Reader
	source *bufio.Reader
}

var gzipReaders = sync.Pool{New: func() any { return &gzipReader{source: bufio.NewReaderSize(nil, 16<<10)} }}

func openGzip(body io.Reader) (io.ReadCloser, error) {
	z := gzipReaders.Get().(*gzipReader)
	z.source.Reset(body)
	put := func() {
		z.source.Reset(nil)
		gzipReaders.Put(z)
	}
	return pooledReader{z, put}, z.Reset(z.source)
}

var zstdReaders = sync.Pool{New: func() any {
	// It fails only on a bad option. Without concurrency it has no goroutines, and needs no closing.
	z, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	return z
}}

func openZstd(body io.Reader) (io.ReadCloser, error) {
	z := zstdReaders.Get().(*zstd.Decoder)
	put := func() {
		_ = z.Reset(nil) // it fails only once closed
		zstdReaders.Put(z)
	}
	return pooledReader{z, put}, z.Reset(body)
}

func openLZ4(body io.Reader) (io.ReadCloser, error) {
	z := lz4.NewReader(body)
	return pooledReader{z, func() { z.Reset(nil) }}, nil // the library pools the buffers
}

func openSnappy(body io.Reader) (io.ReadCloser, error) {
	return io.NopCloser(snappy.NewReader(body)), nil
}

// gRPC lets a call through only in a compression that is registered, for the whole process. So this
// process's clients offer these for replies, and must be able to read them. The server inflates by itself.
func init() {
	for name, c := range compressions {
		if encoding.GetCompressor(name) == nil {
			encoding.RegisterCompressor(c)
		}
	}
}

func (c *compression) Name() string { return c.name }

func (c *compression) Decompress(body io.Reader) (io.Reader, error) { return c.open(body) }

func (*compression) Compress(io.Writer) (io.WriteCloser, error) { return nil, errors.ErrUnsupported }
