// Package chunk cuts a file of any size into bodies that a decoder can take.
package chunk

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"tracefixd/receiver"
	"tracefixd/receiver/decode"
	"tracefixd/receiver/langsmith"
)

const chunkSize = 1 << 20

// Chunk is whole records.
type Chunk struct {
	Body []byte
	// FirstLine is where text starts in its file.
	FirstLine int
	// Format is set where the start of the file tells it.
	Format *decode.Format
}

// Split cuts a file, which may be compressed, into bodies of about 1 MiB of whole records, and calls each for
// them, at least once. A chunk is valid only during the call. Without a format, the file's start tells protobuf from text.
//
// Split judges only where records end. What is malformed it passes on for the decoder to explain.
func Split(r io.Reader, format *decode.Format, maxValue int64, each func(Chunk) error) error {
	r, err := unwrap(r, maxValue)
	if err != nil {
		return err
	}
	r = transform.NewReader(r, unicode.BOMOverride(transform.Nop)) // no protobuf message starts like a mark
	content := bufio.NewReader(r)
	start, _ := content.Peek(content.Size()) // an error comes again with the next read
	if format == nil && isProto(start) || format != nil && format.Encoding == decode.OTLPProto {
		return protoChunks(unwrapBase64(content), maxValue, each)
	}
	if langsmith.IsMultipart(start) {
		return multipartChunk(content, maxValue, each)
	}
	return jsonChunks(content, maxValue, each)
}

// multipartChunk reads a whole body, which cannot be cut.
func multipartChunk(r io.Reader, maxValue int64, each func(Chunk) error) error {
	body, err := io.ReadAll(io.LimitReader(r, maxValue+1))
	switch {
	case err != nil:
		return err
	case int64(len(body)) > maxValue:
		return receiver.SizeError(maxValue)
	}
	return each(Chunk{Body: body, Format: &langsmith.Format})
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
