package chunk

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"io"

	"google.golang.org/protobuf/encoding/protowire"

	"tracefixd/receiver"
)

// protoChunks cuts between top-level fields. Requests in a row are one request to protobuf, and so is any run of their fields.
func protoChunks(r io.Reader, maxValue int64, each func(Chunk) error) error {
	var pending []byte
	for first := true; ; {
		var ended bool
		var err error
		if pending, ended, err = readMore(r, pending); err != nil {
			return err
		}
		whole, err := wholeFields(pending, maxValue)
		switch {
		case err != nil && !errors.Is(err, errNotFields):
			return err
		case whole > 0:
			if err := each(Chunk{Body: pending[:whole], Format: receiver.OTLPProto}); err != nil {
				return err
			}
			pending, first = pending[:copy(pending, pending[whole:])], false
		}
		switch {
		case err != nil:
			return cmp.Or(each(Chunk{Body: pending, Format: receiver.OTLPProto}), err)
		case ended && (first || len(pending) > 0):
			return each(Chunk{Body: pending, Format: receiver.OTLPProto})
		case ended:
			return nil
		}
	}
}

var errNotFields = errors.New("the file is not protobuf from here on")

// wholeFields returns the length of the complete fields that data starts with.
func wholeFields(data []byte, maxValue int64) (whole int, err error) {
	for whole < len(data) {
		_, wireType, _ := protowire.ConsumeTag(data[whole:])
		if wireType == protowire.StartGroupType { // OTLP has none, and this is how "{" reads
			return whole, errNotFields
		}
		_, _, size := protowire.ConsumeField(data[whole:])
		unfinished := errors.Is(protowire.ParseError(size), io.ErrUnexpectedEOF)
		switch {
		case int64(size) > maxValue, unfinished && int64(len(data)-whole) > maxValue:
			return whole, receiver.SizeError(maxValue)
		case unfinished:
			return whole, nil
		case size < 0:
			return whole, errNotFields
		}
		whole += size
	}
	return whole, nil
}

// isProto reports whether a file that starts so is OTLP's protobuf, or base64 of it.
func isProto(start []byte) bool {
	if receiver.IsBase64(start) {
		start, _ = base64.StdEncoding.AppendDecode(nil, bytes.TrimSpace(start)) // as much as can be decoded
	}
	return receiver.IsProto(start)
}

// unwrapBase64 decodes file if it starts with base64 text.
func unwrapBase64(file *bufio.Reader) io.Reader {
	const sample = 1024
	if start, _ := file.Peek(sample); !receiver.IsBase64(start) { // an error comes again with the next read
		return file
	}
	return &base64Lines{file: file}
}

// base64Lines decodes a request a line, or a wrapped one. The standard decoder refuses padding before the end of its input.
type base64Lines struct {
	file *bufio.Reader
	// text is less than a group of four characters between reads.
	text, decoded []byte
	err           error
}

func (l *base64Lines) Read(p []byte) (int, error) {
	for len(l.decoded) == 0 {
		if l.err != nil {
			return 0, l.err
		}
		l.decodeLine()
	}
	n := copy(p, l.decoded)
	l.decoded = l.decoded[n:]
	return n, nil
}

// decodeLine decodes a line, or as much of a long one as the reader holds.
func (l *base64Lines) decodeLine() {
	line, err := l.file.ReadSlice('\n')
	if !errors.Is(err, bufio.ErrBufferFull) {
		l.err = err
	}
	l.text = append(l.text, bytes.TrimSpace(line)...)
	groups := len(l.text) - len(l.text)%4
	if l.err != nil {
		groups = len(l.text)
	}
	if l.decoded, err = base64.StdEncoding.AppendDecode(nil, l.text[:groups]); err != nil {
		l.err = errors.New("the file starts as base64, but a line of it is not")
	}
	l.text = l.text[:copy(l.text, l.text[groups:])]
}
