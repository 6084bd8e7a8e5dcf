// Package admin serves the operator's port: the pages, probes, metrics and profiles.
package admin

import (
	"context"
	"errors"
	"fmt"
	stdlog "log"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"

	"tracefixd/internal/status/account"
	"tracefixd/internal/status/metrics"
	"tracefixd/receiver"
	"tracefixd/sampler"
	"tracefixd/span"
)

// Source is what the server shows. Its functions are called concurrently.
type Source struct {
	Version  string
	Snapshot func() metrics.Snapshot
	// Ready says why the daemon cannot accept spans, or returns nil.
	Ready    func() error
	Sampler  func() *sampler.Sampler
	Refusals *Refusals
	Intake   Intake
	Held     func(context.Context, span.TraceID) (account.Held, error)
	// History and Usage may be nil.
	History *account.History
	Usage   *metrics.Usage
}

// Intake says where the daemon takes spans. An address is empty if its transport is off.
type Intake struct {
	GRPC, HTTP       string
	HasTLS, HasToken bool
}

// Server is the admin port.
type Server struct {
	// Both are nil if the port is off.
	listener net.Listener
	http     *http.Server
}

// Listen binds config.Listen. If that is empty, the Server does nothing.
func Listen(config Config, source Source, log zerolog.Logger) (*Server, error) {
	if config.Listen == "" {
		return &Server{}, nil
	}
	listener, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return nil, fmt.Errorf("admin.listen: %w", err)
	}
	return &Server{listener, &http.Server{
		Handler:        withHeaders(receiver.GuardLoopback(config.Listen, routes(config, source, log))),
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   30 * time.Second, // pprof adds a profile's duration to it
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       errorLog(log),
	}}, nil
}

// Addr returns the address that was bound, or "".
func (s *Server) Addr() string {
	if s.listener == nil {
		return ""
	}
	return s.listener.Addr().String()
}

// Serve answers requests. It returns nil after Shutdown, or at once if the port is off.
func (s *Server) Serve() error {
	if s.listener == nil {
		return nil
	}
	if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("admin: %w", err)
	}
	return nil
}

// Shutdown lets requests finish until ctx ends, and then cuts them off.
func (s *Server) Shutdown(ctx context.Context) error {
	if s.listener == nil {
		return nil
	}
	defer s.listener.Close() // the http.Server knows of it only once Serve has run
	if err := s.http.Shutdown(ctx); err != nil {
		return errors.Join(err, s.http.Close())
	}
	return nil
}

func routes(config Config, source Source, log zerolog.Logger) http.Handler {
	mux, site := http.NewServeMux(), newSite(source, log)
	guard := func(pattern string, handler http.HandlerFunc) {
		mux.Handle(pattern, receiver.RequireToken("admin.token", config.Token, handler))
	}
	guard("GET /{$}", site.status)
	guard("GET /runs", site.runs)
	guard("GET /traces", site.trace)
	guard("GET /traces/{id...}", site.trace)
	mux.HandleFunc("GET /style.css", serveStyle)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := source.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ready")
	})
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry(source), promhttp.HandlerOpts{
		ErrorLog:      errorLog(log),
		ErrorHandling: promhttp.ContinueOnError,
		// A gzip writer takes about 1 MiB, for a page that is small and near.
		DisableCompression: true,
	}))
	if config.Pprof {
		// Without /cmdline, since an endpoint on the command line may hold credentials.
		guard("GET /debug/pprof/", pprof.Index)
		guard("GET /debug/pprof/profile", pprof.Profile)
		guard("GET /debug/pprof/trace", pprof.Trace)
	}
	return mux
}

func registry(source Source) *prometheus.Registry {
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "tracefixd_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": source.Version},
	})
	build.Set(1)
	all := prometheus.NewRegistry()
	all.MustRegister(build, metrics.Collector(source.Snapshot), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if source.Usage != nil {
		all.MustRegister(source.Usage)
	}
	return all
}

// contentPolicy allows the stylesheet and the forms, and no script or inline style.
const contentPolicy = "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

func withHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func errorLog(log zerolog.Logger) *stdlog.Logger {
	return stdlog.New(log.With().Str(zerolog.LevelFieldName, zerolog.LevelWarnValue).Logger(), "admin: ", 0)
}
