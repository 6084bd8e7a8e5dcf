package receiver

import (
	"io"
	"net"
	"net/http"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
)

// servePlainGRPC has handle take every call, and returns the address.
func servePlainGRPC(t testing.TB, handle func(grpc.ServerStream) error) string {
	listener := listenOnLoopback(t)
	server := grpc.NewServer(
		grpc.ForceServerCodecV2(clientCodec{}), grpc.MaxRecvMsgSize(32<<20), grpc.NumStreamWorkers(streamWorkers),
		grpc.StaticStreamWindowSize(streamWindow), grpc.StaticConnWindowSize(connectionWindow),
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error { return handle(stream) }),
	)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func listenOnLoopback(t testing.TB) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

func dialAddress(t testing.TB, address string, options ...grpc.DialOption) *grpc.ClientConn {
	t.Helper()
	options = append([]grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())}, options...)
	conn, err := grpc.NewClient("passthrough:///"+address, options...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestGRPCStillHasTheMethodsOfTransportStream(t *testing.T) {
	address := servePlainGRPC(t, func(stream grpc.ServerStream) error {
		if _, ok := grpc.ServerTransportStreamFromContext(stream.Context()).(transportStream); !ok {
			return status.Error(codes.Unimplemented, "this version of gRPC has changed its internal stream")
		}
		return stream.SendMsg(mem.SliceBuffer(nil))
	})
	wantCode(t, call(t.Context(), dialAddress(t, address), exportCall, nil), codes.OK, "")
}

// BenchmarkWaysToReadGRPC compares transportStream with the two public ways, which here do nothing but read.
// The figures include the clients, in the same process.
func BenchmarkWaysToReadGRPC(b *testing.B) {
	f := start(b, nil)
	f.setIngest(func([]byte) error { return nil })
	recvMsg := servePlainGRPC(b, func(stream grpc.ServerStream) error {
		if err := stream.RecvMsg(nil); err != nil {
			return err
		}
		return stream.SendMsg(mem.SliceBuffer(nil))
	})
	server := &http.Server{Protocols: new(http.Protocols), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
		_, _ = w.Write(make([]byte, 5))
	})}
	server.Protocols.SetUnencryptedHTTP2(true)
	listener := listenOnLoopback(b)
	go func() { _ = server.Serve(listener) }()
	defer server.Close()

	ways := map[string]string{"transportStream": f.GRPCAddr(), "RecvMsg": recvMsg, "net-http": listener.Addr().String()}
	for way, address := range ways {
		for name, body := range map[string][]byte{"1 span": protoBody(1, 0), "512 spans": protoBody(512, 0)} {
			b.Run(way+"/"+name, func(b *testing.B) {
				conn := dialAddress(b, address)
				for b.Loop() {
					if err := call(b.Context(), conn, exportCall, body); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		b.Run(way+"/50 senders of 8 MiB", func(b *testing.B) {
			body, peak := make([]byte, 8<<20), int64(0)
			for b.Loop() {
				peak = max(peak, liveHeap(func() {
					var all sync.WaitGroup
					for range 50 {
						conn := dialAddress(b, address)
						all.Go(func() { _ = call(b.Context(), conn, exportCall, body) }) // it may be refused as busy
					}
					all.Wait()
				}))
			}
			b.ReportMetric(float64(peak>>20), "heap-MiB")
		})
	}
}
