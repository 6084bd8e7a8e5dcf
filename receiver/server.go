// Package receiver takes requests over gRPC and HTTP, within limits, and hands
// their bodies to an Ingester. Its subpackages decode the input formats.
package receiver

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"tracefixd/receiver/decode"
)

// Ingester takes a body in two steps. Decode keeps nothing of body, and store returns once its spans are durable.
//
// A *decode.UnavailableError asks the sender to try again. Any other error blames the body.
type Ingester interface {
	Decode(
		format *decode.Format, body []byte, options decode.Options,
	) (store func(context.Context) (decode.Outcome, error), err error)
}

// Server serves both transports.
type Server struct {
	config   Config
	ingester Ingester
	formats  []*decode.Format
	log      zerolog.Logger
	// noisyLog is for what a sender can cause at will.
	noisyLog zerolog.Logger
	// refusalSamplers are picked by reason and path, so that a common refusal does not hide a rare one.
	refusalSamplers [32]zerolog.BurstSampler
	refused         func(Refusal)
	budget          *budget
	mappings        mappings
	token           token

	grpc                       *grpc.Server
	http                       *http.Server
	grpcListener, httpListener net.Listener
	stopped                    chan struct{}
	stopOnce                   sync.Once
}

// maxHeaderSize limits the headers of one request.
const maxHeaderSize = 64 << 10

// Listen binds the configured ports. refused is called for each request that is turned away whole.
func Listen(config Config, ingester Ingester, log zerolog.Logger, refused func(Refusal)) (*Server, error) {
	s := &Server{
		config:   config,
		ingester: ingester,
		formats:  Formats(),
		refused:  refused,
		log:      log,
		noisyLog: log.Sample(&zerolog.BurstSampler{Burst: 10, Period: time.Minute}),
		budget:   newBudget(config),
		token:    newToken(config.Token),
		stopped:  make(chan struct{}),
	}
	for i := range s.refusalSamplers {
		s.refusalSamplers[i] = zerolog.BurstSampler{Burst: 10, Period: time.Minute}
	}
	s.mappings.size = int(s.budget.maxRequest)
	var secure *tls.Config
	var err error
	if config.TLS.CertFile != "" {
		if secure, err = config.TLS.Load(); err != nil {
			return nil, fmt.Errorf("receiver.tls: %w", err)
		}
	}
	if config.GRPC != "" {
		if s.grpcListener, err = net.Listen("tcp", config.GRPC); err != nil {
			return nil, fmt.Errorf("receiver.grpc: %w", err)
		}
	}
	if config.HTTP != "" {
		if s.httpListener, err = net.Listen("tcp", config.HTTP); err != nil {
			s.closeListeners()
			return nil, fmt.Errorf("receiver.http: %w", err)
		}
		s.httpListener = s.watchHTTP(s.httpListener, secure)
	}
	s.grpc = s.newGRPC(secure)
	s.http = s.newHTTP()
	return s, nil
}

// GRPCAddr returns the address that gRPC is served on, or "".
func (s *Server) GRPCAddr() string { return addressOf(s.grpcListener) }

// HTTPAddr returns the address that HTTP is served on, or "".
func (s *Server) HTTPAddr() string { return addressOf(s.httpListener) }

func addressOf(listener net.Listener) string {
	if listener == nil {
		return ""
	}
	return listener.Addr().String()
}

// Serve blocks until Shutdown, and then returns nil. If one transport fails it stops the other.
func (s *Server) Serve() error {
	var group errgroup.Group
	serve := func(name string, listener net.Listener, serve func(net.Listener) error) {
		group.Go(func() error {
			err := serve(listener)
			if err == nil || errors.Is(err, grpc.ErrServerStopped) || errors.Is(err, http.ErrServerClosed) {
				return nil
			}
			s.abort()
			return fmt.Errorf("serve %s: %w", name, err)
		})
	}
	if s.grpcListener != nil {
		serve("gRPC", s.grpcListener, s.grpc.Serve)
	}
	if s.httpListener != nil {
		serve("HTTP", s.httpListener, s.http.Serve)
	}
	<-s.stopped
	return group.Wait()
}

// Shutdown stops listening and finishes the requests in flight. When ctx ends first
// it cuts their connections, so that none is acknowledged, and returns ctx's error.
func (s *Server) Shutdown(ctx context.Context) error {
	defer s.abort()
	grpcDone := make(chan struct{})
	go func() {
		s.grpc.GracefulStop()
		close(grpcDone)
	}()
	if err := s.http.Shutdown(ctx); err != nil {
		return err
	}
	select {
	case <-grpcDone:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Server) abort() {
	go s.grpc.Stop() // it waits for connections that are still in their handshake
	_ = s.http.Close()
	s.closeListeners()
	s.stopOnce.Do(func() { close(s.stopped) })
}

// closeListeners is for those that Serve never took over.
func (s *Server) closeListeners() {
	for _, listener := range [...]net.Listener{s.grpcListener, s.httpListener} {
		if listener != nil {
			_ = listener.Close()
		}
	}
}
