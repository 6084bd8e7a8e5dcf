// Command floor does what no durable relay can do without: it receives each request, syncs some of its
// bytes to a file, and replies. It reads no span and forwards nothing, so its CPU is a lower bound.
package main

import (
	"bytes"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/grpc"
	_ "google.golang.org/grpc/encoding/gzip" // registers the compressor
	"google.golang.org/grpc/mem"
)

const window = 4 << 20

// journal is a file whose writers share their syncs.
type journal struct {
	file *os.File
	// keep is the most bytes that are written of one request.
	keep    int
	written atomic.Int64

	mu     sync.Mutex
	synced int64
}

func (j *journal) store(body []byte) error {
	_, err := j.file.Write(body[:min(len(body), j.keep)])
	if err != nil {
		return err
	}
	number := j.written.Add(1)
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.synced >= number {
		return nil
	}
	j.synced = j.written.Load()
	return j.file.Sync()
}

var bodies = sync.Pool{New: func() any { return &bytes.Buffer{} }}

func (j *journal) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := bodies.Get().(*bytes.Buffer)
	defer bodies.Put(body)
	body.Reset()
	_, err := body.ReadFrom(r.Body)
	if err != nil || j.store(body.Bytes()) != nil {
		w.WriteHeader(http.StatusInternalServerError)
	}
}

func (j *journal) export(_ any, stream grpc.ServerStream) error {
	body := bodies.Get().(*bytes.Buffer)
	defer bodies.Put(body)
	body.Reset()
	err := stream.RecvMsg(body)
	if err == nil {
		err = j.store(body.Bytes())
	}
	if err != nil {
		return err
	}
	return stream.SendMsg(nil)
}

// codec copies a request into a bytes.Buffer, and sends empty replies.
type codec struct{}

func (codec) Name() string                         { return "proto" }
func (codec) Marshal(any) (mem.BufferSlice, error) { return nil, nil }

func (codec) Unmarshal(data mem.BufferSlice, body any) error {
	for _, frame := range data {
		body.(*bytes.Buffer).Write(frame.ReadOnlyData())
	}
	return nil
}

func main() {
	grpcAddress := flag.String("grpc", "", "where to listen for gRPC")
	httpAddress := flag.String("http", "", "where to listen for HTTP")
	keep := flag.Int("keep", 0, "the most `bytes` to write of each request")
	flag.Parse()

	const setTimerSlack = 29 // as tracefixd does
	_, _, _ = syscall.AllThreadsSyscall(syscall.SYS_PRCTL, setTimerSlack, uintptr(time.Millisecond), 0)
	file, err := os.Create("journal")
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", *grpcAddress)
	if err != nil {
		log.Fatal(err)
	}
	j := &journal{file: file, keep: *keep}
	server := grpc.NewServer(
		grpc.ForceServerCodecV2(codec{}), grpc.UnknownServiceHandler(j.export), grpc.MaxRecvMsgSize(64<<20),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window), grpc.NumStreamWorkers(16),
	)
	go func() { log.Fatal(server.Serve(listener)) }()
	log.Fatal(http.ListenAndServe(*httpAddress, j))
}
