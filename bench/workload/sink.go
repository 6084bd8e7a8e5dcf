package workload

import (
	"net"

	"google.golang.org/grpc"
	_ "google.golang.org/grpc/encoding/gzip" // registers the compressor
)

// rawCodec passes encoded protobuf through gRPC untouched.
type rawCodec struct{}

func (rawCodec) Name() string                        { return "proto" }
func (rawCodec) Marshal(message any) ([]byte, error) { return message.([]byte), nil }

func (rawCodec) Unmarshal(data []byte, message any) error {
	*message.(*[]byte) = data
	return nil
}

// Serve is an OTLP/gRPC backend on address that records what it is sent, until stop is called.
func (a *Audit) Serve(address string) (stop func(), err error) { return serve(address, a.Record) }

// recorder takes one protobuf export request.
type recorder func(body []byte) error

func serve(address string, record recorder) (stop func(), err error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	server := grpc.NewServer(grpc.ForceServerCodec(rawCodec{}), grpc.MaxRecvMsgSize(64<<20), grpc.UnknownServiceHandler(record.export))
	go func() { _ = server.Serve(listener) }() // a failure shows as missing spans
	return server.Stop, nil
}

func (record recorder) export(_ any, stream grpc.ServerStream) error {
	var body []byte
	if err := stream.RecvMsg(&body); err != nil {
		return err
	}
	if err := record(body); err != nil {
		return err
	}
	return stream.SendMsg([]byte{})
}
