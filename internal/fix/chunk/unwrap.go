package chunk

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"tracefixd/receiver"
)

const (
	gzipMagic = "\x1f\x8b"
	zstdMagic = "\x28\xb5\x2f\xfd"
)

// inflate returns what r holds, compressed or not. An error of a Peek comes again with the next read.
func inflate(r io.Reader) (*bufio.Reader, error) {
	file := bufio.NewReader(r)
	start, _ := file.Peek(len(zstdMagic))
	var err error
	switch {
	case bytes.HasPrefix(start, []byte(gzipMagic)):
		r, err = gzip.NewReader(file)
	case string(start) == zstdMagic:
		r, err = zstd.NewReader(file, zstd.WithDecoderConcurrency(1)) // so it has no goroutines, and needs no closing
	default:
		return file, nil
	}
	if err != nil {
		return nil, fmt.Errorf("decompress: %w", err)
	}
	return bufio.NewReader(r), nil
}

// unwrap takes off compression, and the lengths that the Collector's file exporter writes, inside or around that.
func unwrap(r io.Reader, maxValue int64) (io.Reader, error) {
	file, err := inflate(r)
	if err != nil {
		return nil, err
	}
	start, _ := file.Peek(lengthSize + len(zstdMagic))
	if !isFramed(start) {
		return file, nil
	}
	return inflate(&frames{file: file, maxValue: maxValue})
}

const lengthSize = 4

// isFramed is true of a length below 32 MiB and then protobuf or zstd. No text starts so.
func isFramed(start []byte) bool {
	const firstField = 1<<3 | 2
	return len(start) > lengthSize && start[0] < 2 && (start[lengthSize] == firstField || string(start[lengthSize:]) == zstdMagic)
}

// frames reads messages in a row, without the length before each.
type frames struct {
	file     *bufio.Reader
	maxValue int64
	left     int64
}

func (f *frames) Read(p []byte) (int, error) {
	for f.left == 0 {
		var length [lengthSize]byte
		if _, err := io.ReadFull(f.file, length[:]); err != nil {
			return 0, err
		}
		f.left = int64(binary.BigEndian.Uint32(length[:]))
	}
	if f.left > f.maxValue {
		return 0, receiver.SizeError(f.maxValue)
	}
	n, err := f.file.Read(p[:min(int64(len(p)), f.left)])
	f.left -= int64(n)
	if err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}
