// Package daemon puts the servers, the pipeline, the store and the forwarders together, and runs them.
package daemon

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"tracefixd/internal/config"
	"tracefixd/internal/pipeline"
	"tracefixd/internal/status/account"
	"tracefixd/internal/status/admin"
	"tracefixd/internal/status/metrics"
	"tracefixd/receiver"
	"tracefixd/store"
)

// Daemon is a running tracefixd.
type Daemon struct {
	log      zerolog.Logger
	noisyLog zerolog.Logger
	// config is as at the start.
	config   config.Config
	pipeline *pipeline.Pipeline
	receiver *receiver.Server
	admin    *admin.Server

	store   *store.Store
	outlet  outlet
	history *account.History // may be nil

	stopping atomic.Bool
	refusals admin.Refusals
}

// outlet is where the daemon's records go: its backends, or a printer. It runs from the start.
type outlet interface {
	// reload applies next to itself and to the pipeline: all of it, or on an error nothing.
	reload(next *config.Config) error
	// describe adds its own figures.
	describe(s *metrics.Snapshot)
	// finish sends what the pipeline holds, for at most drainTimeout, and stops.
	finish(ctx context.Context) error
	drainTimeout() time.Duration
	// stop may be called more than once.
	stop()
}

// settle is for pipeline.Options.
const settle = 500 * time.Millisecond

var errStopping = errors.New("the daemon is stopping")

// Start opens the store and binds the ports. stdout takes the traces if that is the endpoint.
func Start(ctx context.Context, c config.Config, version string, stdout io.Writer, log zerolog.Logger) (_ *Daemon, err error) {
	if err := c.CheckForDaemon(); err != nil {
		return nil, err
	}
	noisyLog := log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute})
	d := &Daemon{config: c, log: log, noisyLog: noisyLog}
	defer func() {
		if err != nil {
			err = errors.Join(err, d.close())
		}
	}()
	options := pipeline.Options{Formats: receiver.Formats(), Settle: settle, Now: time.Now, Log: log}
	source := admin.Source{Version: version, Snapshot: d.Snapshot, Ready: d.ready, Refusals: &d.refusals}
	if c.Admin.Listen != "" && c.Admin.UsageMetrics {
		source.Usage = metrics.NewUsage(c.Admin.MaxSeries)
		options.Usage = source.Usage
	}
	if c.OTLP.Endpoint.IsStdout() {
		err = d.startPrinter(options, stdout)
	} else {
		err = d.startBackends(ctx, options)
	}
	if err != nil {
		return nil, err
	}
	if d.receiver, err = receiver.Listen(c.Receiver, d.pipeline, log, d.refusals.Add); err != nil {
		return nil, err
	}
	source.Sampler, source.Held, source.History = d.pipeline.Sampler, d.pipeline.Held, d.history
	source.Intake = admin.Intake{
		GRPC: d.receiver.GRPCAddr(), HTTP: d.receiver.HTTPAddr(), HasTLS: c.Receiver.TLS.CertFile != "", HasToken: c.Receiver.Token != "",
	}
	if d.admin, err = admin.Listen(c.Admin, source, log); err != nil {
		return nil, errors.Join(err, d.receiver.Shutdown(ctx))
	}
	d.pipeline.TakeCarriedUsage()
	log.Info().Str("version", version).Str("grpc", d.receiver.GRPCAddr()).Str("http", d.receiver.HTTPAddr()).
		Str("admin", d.admin.Addr()).Stringer("endpoint", c.OTLP.Endpoint).
		Int64("recovered_spans", d.pipeline.Snapshot().Recovered).Msg("tracefixd is ready")
	return d, nil
}

// openHistory gives the pipeline's account to the pages, if they are on and are to remember any.
func (d *Daemon) openHistory(options *pipeline.Options) {
	if c := &d.config; c.Admin.Listen != "" && c.Admin.HistorySize > 0 {
		d.history = account.OpenHistory(d.store, int64(c.Admin.HistorySize), c.Splice.Remember)
		options.Account = d.history.Write
	}
}

// Run serves until ctx is done. Then it finishes the requests in flight, sends what it can, and closes the store.
func (d *Daemon) Run(ctx context.Context) error {
	loosenTimers()
	var intake sync.WaitGroup
	servers, serving := errgroup.WithContext(ctx)
	servers.Go(d.receiver.Serve)
	servers.Go(d.admin.Serve)
	intake.Go(func() { d.tick(serving) })
	if d.config.Receiver.AgentMCP.Database != "" {
		intake.Add(1)
		servers.Go(func() error {
			defer intake.Done()
			return d.follow(serving)
		})
	}
	<-serving.Done()

	d.stopping.Store(true)
	d.log.Info().Msg("stopping")
	stopped := make(chan error, 1)
	go func() {
		finishing := context.WithoutCancel(ctx)
		grace, cancel := context.WithTimeout(finishing, requestGrace)
		defer cancel()
		_ = d.receiver.Shutdown(grace) // requests that are cut off were not acknowledged
		intake.Wait()
		stopped <- errors.Join(d.finish(finishing), servers.Wait())
	}()
	select {
	case err := <-stopped:
		return err
	case <-time.After(requestGrace + d.outlet.drainTimeout() + storeGrace):
		return errors.New("gave up waiting for store.dir; the next start recovers what was acknowledged")
	}
}

// At a shutdown, requests in flight get requestGrace. A disk that hangs gets storeGrace.
const requestGrace, storeGrace = 5 * time.Second, time.Minute

func (d *Daemon) tick(ctx context.Context) {
	every(ctx, min(max(d.config.Splice.Hold/4, 10*time.Millisecond), 250*time.Millisecond), func() {
		if err := d.pipeline.Tick(ctx); err != nil && ctx.Err() == nil {
			d.noisyLog.Warn().Err(err).Msg("upkeep of store.dir failed, and will be tried again")
		}
		if d.history != nil {
			d.history.Flush()
		}
	})
}

// every calls do at intervals until ctx is done.
func every(ctx context.Context, interval time.Duration, do func()) {
	for ticks := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			do()
		}
	}
}

// finish sends what it can, and closes everything.
func (d *Daemon) finish(ctx context.Context) error {
	err := d.outlet.finish(ctx)
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_ = d.admin.Shutdown(ctx) // a page that is cut off loses nothing
	totals := d.pipeline.Snapshot()
	d.log.Info().Int64("received", totals.TotalReceived()).Int64("forwarded", totals.Forwarded).Msg("stopped")
	return errors.Join(err, d.close())
}

func (d *Daemon) close() (err error) {
	if d.outlet != nil {
		d.outlet.stop()
	}
	if d.pipeline != nil {
		err = d.pipeline.Close()
	}
	if d.history != nil {
		d.history.Close()
	}
	if d.store != nil {
		err = errors.Join(err, d.store.Close())
	}
	return err
}

func (d *Daemon) ready() error {
	if d.stopping.Load() {
		return errStopping
	}
	return d.pipeline.Ready()
}

// Snapshot returns the daemon's figures.
func (d *Daemon) Snapshot() metrics.Snapshot {
	s := d.pipeline.Snapshot()
	s.Refusals = d.refusals.Counts()
	s.OpenRuns = d.pipeline.OpenRuns()
	d.outlet.describe(&s)
	return s
}
