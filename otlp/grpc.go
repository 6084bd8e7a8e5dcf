package otlp

import (
	"context"
	"crypto/tls"
	"io"
	"sync/atomic"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

// streamsPerConnection keeps requests from queueing behind a server's limit on HTTP/2 streams.
// Unlike net/http, gRPC does not open another connection by itself.
const streamsPerConnection = 8

type grpcTransport struct {
	*Target
	// connections are idle until they are first used.
	connections [maxInFlight / streamsPerConnection]grpcConnection
	headers     metadata.MD
}

type grpcConnection struct {
	*grpc.ClientConn
	calls atomic.Int32
}

func newGRPC(config *Target, secure *tls.Config) (*grpcTransport, error) {
	security := insecure.NewCredentials()
	if secure != nil {
		security = credentials.NewTLS(secure)
	}
	// By default gRPC would wait up to two minutes before it notices that the backend is back.
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = firstRetry, longestRetry/2
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(security),
		grpc.WithUserAgent("tracefixd"),
		grpc.WithDisableServiceConfig(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 10 * time.Second}),
		// This sets TCP_USER_TIMEOUT. Servers hang up on pings that come more often than every five minutes.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 6 * time.Minute, Timeout: silence}),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(bytesCodec{})),
		grpc.WithWriteBufferSize(256 << 10),
	}
	if config.Compression == Gzip {
		//nolint:staticcheck // the replacement is a process-wide registry
		options = append(options, grpc.WithCompressor(gzipped{}), grpc.WithDecompressor(grpc.NewGZIPDecompressor()))
	}
	target := config.Endpoint.url.Host
	if config.Endpoint.url.Port() == "" && secure == nil {
		target += ":4317"
	}
	t := &grpcTransport{Target: config, headers: metadata.MD{}}
	for name, value := range config.Headers {
		t.headers.Set(name, string(value))
	}
	for i := range t.connections {
		conn, err := grpc.NewClient(target, options...)
		if err != nil {
			return nil, err // the target or an option is wrong, so this is the first
		}
		t.connections[i].ClientConn = conn
	}
	return t, nil
}

func (t *grpcTransport) Close() {
	for i := range t.connections {
		_ = t.connections[i].Close() // it fails only if already closed
	}
}

// pick returns the first connection that has a stream to spare, or else the last. The caller lowers its calls.
func (t *grpcTransport) pick() *grpcConnection {
	for i := 0; ; i++ {
		conn := &t.connections[i]
		if conn.calls.Add(1) <= streamsPerConnection || i == len(t.connections)-1 {
			return conn
		}
		conn.calls.Add(-1)
	}
}

func (t *grpcTransport) send(ctx context.Context, request []byte) reply {
	conn := t.pick()
	defer conn.calls.Add(-1)
	var body []byte
	var server peer.Peer
	ctx = metadata.NewOutgoingContext(ctx, t.headers)
	err := conn.Invoke(ctx, services[t.Signal].method, request, &body, grpc.Peer(&server))
	if err == nil {
		return t.readAccepted(body)
	}
	failure := status.Convert(err)
	r := reply{kind: failure.Code().String(), detail: failure.Message(), local: server.Addr == nil}
	for _, detail := range failure.Details() {
		if hint, ok := detail.(*errdetails.RetryInfo); ok {
			r.wait = hint.GetRetryDelay().AsDuration()
		}
	}
	switch failure.Code() {
	case codes.InvalidArgument:
		r.answer = invalid
	case codes.ResourceExhausted:
		r.answer = throttled
		if saysTooLarge(r.detail) {
			r.answer = tooLarge
		}
	case codes.Unavailable:
		r.answer = disconnected
	case codes.Unauthenticated, codes.PermissionDenied:
		r.kind += t.check("headers")
	case codes.Unimplemented, codes.NotFound:
		r.kind += t.check("endpoint", "protocol", "compression", "signals")
	default:
	}
	return r
}

// gzipped has gRPC mark as gzip the messages that are already compressed.
type gzipped struct{}

func (gzipped) Type() string { return "gzip" }

func (gzipped) Do(to io.Writer, message []byte) error {
	_, err := to.Write(message)
	return err
}

// bytesCodec passes on messages that are already encoded.
type bytesCodec struct{}

func (bytesCodec) Name() string { return "proto" }

func (bytesCodec) Marshal(request any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(request.([]byte))}, nil
}

func (bytesCodec) Unmarshal(data mem.BufferSlice, body any) error {
	*body.(*[]byte) = data.Materialize()
	return nil
}
