// Package chunk cuts a file of any size into bodies that a decoder can take.
package chunk

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tracefixd/receiver"
	"tracefixd/receiver/decode"
	"tracefixd/receiver/langsmith"
)

const chunkSize = 1 << 20

// Split cuts a file, which may be gzipped, into bodies of about 1 MiB of whole records, and calls each for
// them, at least once. A chunk is valid only during the call. firstLine is where it starts, and 1 for protobuf.
//
// Split judges only where records end. What is malformed it passes on for the decoder to explain.
func Split(r io.Reader, format *decode.Format, maxValue int64, each func(chunk []byte, firstLine int) error) error {
	const gzipMagic = "\x1f\x8b"
	file := bufio.NewReader(r)
	r = file
	if magic, _ := file.Peek(len(gzipMagic)); string(magic) == gzipMagic { // an error comes again with the next read
		inflated, err := gzip.NewReader(file)
		if err != nil {
			return fmt.Errorf("read gzip: %w", err)
		}
		r = inflated
	}
	r = transform.NewReader(r, unicode.BOMOverride(transform.Nop)) // no protobuf message starts like a mark
	if format.Encoding == decode.OTLPProto {
		return protoChunks(unwrapBase64(r), maxValue, each)
	}
	text := bufio.NewReader(r)
	if start, _ := text.Peek(16); langsmith.IsMultipart(start) { // an error comes again with the next read
		return wholeChunk(text, maxValue, each)
	}
	return jsonChunks(text, maxValue, each)
}

// wholeChunk is for a body that cannot be cut.
func wholeChunk(r io.Reader, maxValue int64, each func(chunk []byte, firstLine int) error) error {
	body, err := io.ReadAll(io.LimitReader(r, maxValue+1))
	switch {
	case err != nil:
		return err
	case int64(len(body)) > maxValue:
		return receiver.SizeError(maxValue)
	}
	return each(body, 1)
}

// readMore appends a chunk's worth of r to pending, or less if r ends.
func readMore(r io.Reader, pending []byte) (longer []byte, ended bool, err error) {
	pending = slices.Grow(pending, chunkSize)
	// io.ReadFull would make a truncated gzip file look like a complete one.
	for end := len(pending) + chunkSize; len(pending) < end && err == nil; {
		var n int
		n, err = r.Read(pending[len(pending):end])
		pending = pending[:len(pending)+n]
	}
	switch {
	case errors.Is(err, io.EOF):
		return pending, true, nil
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, true, fmt.Errorf("the file is cut short: %w", err)
	}
	return pending, false, err
}
