package receiver

import (
	"context"
	"crypto/tls"
	"errors"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/stats"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

const (
	// streamWindow is what a sender may send unasked, and so outside the budget. Only under TLS does an idle
	// connection keep its readBuffer. Fixed windows also spare the ping with which gRPC would measure the link on every request.
	streamWindow     = 64 << 10
	connectionWindow = 4 << 20
	readBuffer       = 128 << 10
	// streamWorkers keep their grown stacks between requests. Further requests get new goroutines.
	streamWorkers = 32
	maxStreams    = 1024
)

func (s *Server) newGRPC(secure *tls.Config) *grpc.Server {
	options := []grpc.ServerOption{
		grpc.Creds(s.grpcCredentials(secure)),
		grpc.ForceServerCodecV2(rawCodec{}),
		grpc.StatsHandler(unknownCompressions{s}),
		grpc.UnknownServiceHandler(s.unknownCall),
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connectionWindow),
		grpc.NumStreamWorkers(streamWorkers),
		grpc.ReadBufferSize(readBuffer),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.MaxHeaderListSize(maxHeaderSize),
		grpc.ConnectionTimeout(s.config.ReadTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: s.config.IdleTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	}
	server := grpc.NewServer(options...)
	// Export is unary, but gRPC would read a unary request whole before its handler could refuse it.
	for _, service := range otlpServices {
		export := func(_ any, stream grpc.ServerStream) error { return s.export(service.signal, stream) }
		server.RegisterService(&grpc.ServiceDesc{
			ServiceName: service.grpc,
			Streams:     []grpc.StreamDesc{{StreamName: "Export", Handler: export}},
		}, nil)
	}
	return server
}

func (s *Server) export(signal span.Signal, stream grpc.ServerStream) error {
	_ = grpc.SetSendCompressor(stream.Context(), encoding.Identity) // it fails only once the call has ended
	outcome, refused := s.ingestCall(stream.Context(), signal)
	if refused != nil {
		return s.refuseCall(stream, refused)
	}
	return stream.SendMsg(mem.SliceBuffer(protoResponse(outcome)))
}

func (s *Server) ingestCall(ctx context.Context, signal span.Signal) (decode.Outcome, *refusal) {
	if !s.token.admits(firstValue(ctx, "authorization"), firstValue(ctx, "x-api-key")) {
		return decode.Outcome{}, refuse(unauthorized, needsToken)
	}
	format, refused := s.otlpFormat(signal, decode.OTLPProto)
	if refused != nil {
		return decode.Outcome{}, refused
	}
	stream := grpc.ServerTransportStreamFromContext(ctx).(transportStream)
	// Ending the call is the only way to interrupt a read.
	timeout := time.AfterFunc(s.config.ReadTimeout, func() { _ = stream.WriteStatus(s.timeoutRefusal().status()) })
	defer timeout.Stop()
	r, err := openMessage(stream, timeout)
	if err != nil {
		return decode.Outcome{}, s.readRefusal(err)
	}
	r.format = format
	r.interrupt = func() { go stream.WriteStatus(s.stallRefusal().status()) } //nolint:errcheck // the call may have ended
	return s.ingest(ctx, r)
}

func firstValue(ctx context.Context, key string) string {
	if values := metadata.ValueFromIncomingContext(ctx, key); len(values) > 0 {
		return values[0]
	}
	return ""
}

func (s *Server) unknownCall(_ any, stream grpc.ServerStream) error {
	const served = "the only calls served are Export of OTLP's TraceService, LogsService and MetricsService"
	return s.refuseCall(stream, refuse(unsupportedRoute, served))
}

func (s *Server) refuseCall(stream grpc.ServerStream, r *refusal) error {
	method, _ := grpc.MethodFromServerStream(stream)
	s.report(method, r)
	return r.status().Err()
}

// unknownCompressions reports the calls that gRPC refuses for their compression, before any handler runs.
type unknownCompressions struct{ server *Server }

func (u unknownCompressions) HandleRPC(_ context.Context, event stats.RPCStats) {
	header, ok := event.(*stats.InHeader)
	if !ok || header.Compression == "" || header.Compression == encoding.Identity {
		return
	}
	if encoding.GetCompressor(header.Compression) == nil {
		u.server.report(header.FullMethod, refuseCompression())
	}
}

func (unknownCompressions) TagRPC(ctx context.Context, _ *stats.RPCTagInfo) context.Context {
	return ctx
}
func (unknownCompressions) TagConn(ctx context.Context, _ *stats.ConnTagInfo) context.Context {
	return ctx
}
func (unknownCompressions) HandleConn(context.Context, stats.ConnStats) {}

func (r *refusal) status() *status.Status {
	plain := status.New(r.grpc, r.message)
	if r.retryAfter == 0 {
		return plain
	}
	hint := &errdetails.RetryInfo{RetryDelay: durationpb.New(r.retryAfter)}
	detailed, _ := plain.WithDetails(hint) // it fails only for status OK
	return detailed
}

// rawCodec sends replies that are already encoded. Requests do not pass through it.
type rawCodec struct{}

func (rawCodec) Name() string { return "proto" }

func (rawCodec) Marshal(reply any) (mem.BufferSlice, error) {
	return mem.BufferSlice{reply.(mem.Buffer)}, nil
}

func (rawCodec) Unmarshal(mem.BufferSlice, any) error { return errors.ErrUnsupported }
