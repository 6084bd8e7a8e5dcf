package receiver

import (
	"encoding/binary"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
)

// transportStream is what lies under a grpc.ServerStream. The type is internal to gRPC, so only a test
// notices if an upgrade changes it. BenchmarkWaysToReadGRPC shows why the public ways will not do: RecvMsg
// has every sender's whole message in memory before any can be refused, and net/http takes longer over each.
type transportStream interface {
	ReadMessageHeader(header []byte) error
	Read(n int) (mem.BufferSlice, error)
	RecvCompress() string
	WriteStatus(*status.Status) error
}

// messageReader reads one gRPC message as it arrives, and stops timeout at its end.
type messageReader struct {
	stream  transportStream
	timeout *time.Timer
	left    int64
	// header is a flag for compression, and the length.
	header [5]byte
}

func openMessage(stream transportStream, timeout *time.Timer) (request, error) {
	m := &messageReader{stream: stream, timeout: timeout}
	if err := stream.ReadMessageHeader(m.header[:]); err != nil {
		return request{}, err
	}
	m.left = int64(binary.BigEndian.Uint32(m.header[1:]))
	m.stopAtEnd()
	r := request{body: m, size: m.left}
	if m.header[0] == 0 {
		return r, nil
	}
	r.compression = compressions[stream.RecvCompress()]
	if r.compression == nil {
		return r, inflateError{errors.New("the message is marked as compressed, but grpc-encoding names no compression")}
	}
	return r, nil
}

// stopAtEnd does not wait for a read to give io.EOF: a decompressor that knows its own end makes none.
func (m *messageReader) stopAtEnd() {
	if m.left == 0 {
		m.timeout.Stop()
	}
}

func (m *messageReader) Read(p []byte) (int, error) {
	if m.left == 0 {
		return 0, io.EOF
	}
	frames, err := m.stream.Read(int(min(int64(len(p)), m.left)))
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	n := frames.CopyTo(p)
	frames.Free()
	m.left -= int64(n)
	m.stopAtEnd()
	return n, err
}
