package workload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/status"
)

// A request is tried again while the receiver is busy or away, up to requestTimeout.
const (
	requestTimeout = time.Minute
	retryPause     = 20 * time.Millisecond
)

const (
	tracesMethod = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
	logsMethod   = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"
)

var errRetry = errors.New("not accepted for now")

// Target says where and how to send.
type Target struct {
	Address string
	// Senders is the number of connections, each with one request in flight.
	Senders int
	// HTTP is used in place of gRPC.
	HTTP bool
	// Gzip compresses gRPC requests.
	Gzip bool
	// Rate, if set, limits the spans a second.
	Rate int
}

type exporter func(ctx context.Context, body []byte) error

// Send delivers the workload as fast as the target acknowledges it. It returns
// each request's time to acknowledgement, retries included, in rising order.
func (w *Workload) Send(ctx context.Context, to Target) ([]time.Duration, error) {
	group, ctx := errgroup.WithContext(ctx)
	requests := make(chan Request)
	waits := make([][]time.Duration, to.Senders)
	for i := range waits {
		group.Go(func() (err error) {
			waits[i], err = w.sendFrom(ctx, requests, to)
			return err
		})
	}
	group.Go(func() error {
		defer close(requests)
		began, spans := time.Now(), 0
		for request := range w.Requests() {
			if to.Rate > 0 {
				time.Sleep(time.Until(began.Add(time.Duration(spans) * time.Second / time.Duration(to.Rate))))
			}
			spans += len(request.template.spans)
			select {
			case requests <- request:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	err := group.Wait()
	return slices.Sorted(slices.Values(slices.Concat(waits...))), err
}

func (w *Workload) sendFrom(ctx context.Context, requests <-chan Request, to Target) (waits []time.Duration, err error) {
	var export exporter
	if to.HTTP {
		client := &http.Client{Transport: &http.Transport{}}
		defer client.CloseIdleConnections()
		export = httpExporter(client, to.Address, w.shape.JSON)
	} else {
		conn, err := grpc.NewClient(to.Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		export = grpcExporter(conn, to.Gzip)
	}
	var body []byte
	for request := range requests {
		body = request.Body(body)
		start := time.Now()
		for {
			err := export(ctx, body)
			if err == nil {
				break
			}
			if !errors.Is(err, errRetry) || time.Since(start) > requestTimeout || ctx.Err() != nil {
				return nil, err
			}
			body = slices.Clone(body) // the transport may still be reading the refused one
			time.Sleep(retryPause)
		}
		waits = append(waits, time.Since(start))
	}
	return waits, nil
}

func grpcExporter(conn *grpc.ClientConn, compress bool) exporter {
	options := []grpc.CallOption{grpc.ForceCodec(rawCodec{})}
	if compress {
		options = append(options, grpc.UseCompressor(gzip.Name))
	}
	return func(ctx context.Context, body []byte) error {
		var reply []byte
		err := conn.Invoke(ctx, tracesMethod, body, &reply, options...)
		if code := status.Code(err); code == codes.Unavailable || code == codes.ResourceExhausted {
			return fmt.Errorf("%w: %w", errRetry, err)
		}
		return err
	}
}

func httpExporter(client *http.Client, address string, json bool) exporter {
	contentType := "application/x-protobuf"
	if json {
		contentType = "application/json"
	}
	return func(ctx context.Context, body []byte) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+"/v1/traces", bytes.NewReader(body))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", contentType)
		reply, err := client.Do(request)
		if err != nil {
			return fmt.Errorf("%w: %w", errRetry, err)
		}
		defer reply.Body.Close()
		text, err := io.ReadAll(reply.Body)
		switch reply.StatusCode {
		case http.StatusOK:
			return err
		case http.StatusTooManyRequests, http.StatusServiceUnavailable:
			return fmt.Errorf("%w: %s %q", errRetry, reply.Status, text)
		}
		return fmt.Errorf("%s %q", reply.Status, text)
	}
}
