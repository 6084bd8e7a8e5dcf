// Package daemon puts the servers, the pipeline, the store and the forwarder together, and runs them.
package daemon

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"tracefixd/internal/config"
	"tracefixd/internal/fix"
	"tracefixd/internal/pipeline"
	"tracefixd/internal/status/account"
	"tracefixd/internal/status/admin"
	"tracefixd/internal/status/metrics"
	"tracefixd/otlp"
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

	// Either store and forwarder are set, or trees.
	store     *store.Store
	forwarder *otlp.Forwarder
	trees     *fix.Trees

	closers  []func() error
	stopping atomic.Bool

	refusalsMu sync.Mutex
	refusals   map[string]int64
}

// Start opens the store and binds the ports. stdout takes the traces if that is the endpoint.
func Start(ctx context.Context, c config.Config, version string, stdout io.Writer, log zerolog.Logger) (_ *Daemon, err error) {
	if err := c.CheckForDaemon(); err != nil {
		return nil, err
	}
	d := &Daemon{config: c, log: log, noisyLog: log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute}), refusals: map[string]int64{}}
	defer func() {
		if err != nil {
			err = errors.Join(err, d.close())
		}
	}()
	options := pipeline.Options{Formats: receiver.Formats(), Now: time.Now}
	source := admin.Source{Version: version, Snapshot: d.Snapshot, Ready: d.ready}
	if c.Admin.Listen != "" && c.Admin.UsageMetrics {
		source.Usage = metrics.NewUsage(c.Admin.MaxSeries)
		options.Usage = source.Usage
	}
	if c.Admin.Listen != "" && c.Admin.HistorySize > 0 {
		source.History = account.NewHistory(int(c.Admin.HistorySize))
		options.Account = source.History.Write
	}
	if c.OTLP.Endpoint.IsStdout() {
		err = d.attachPrinter(&options, stdout)
	} else {
		err = d.attachBackend(ctx, &options)
	}
	if err != nil {
		return nil, err
	}
	if d.pipeline, err = pipeline.New(c.Pipeline(), options); err != nil {
		return nil, err
	}
	if d.receiver, err = receiver.Listen(c.Receiver, d.pipeline, log, d.countRefusal); err != nil {
		return nil, err
	}
	source.Sampler = d.pipeline.Sampler
	if d.admin, err = admin.Listen(c.Admin, source, log); err != nil {
		return nil, errors.Join(err, d.receiver.Shutdown(ctx))
	}
	log.Info().Str("version", version).Str("grpc", d.receiver.GRPCAddr()).Str("http", d.receiver.HTTPAddr()).Str("admin", d.admin.Addr()).
		Stringer("endpoint", c.OTLP.Endpoint).Int64("recovered_spans", d.Snapshot().Recovered).Msg("tracefixd is ready")
	return d, nil
}

// Run serves until ctx is done. Then it finishes the requests in flight, sends what it can, and closes the store.
func (d *Daemon) Run(ctx context.Context) error {
	sending, stopSending := context.WithCancel(context.WithoutCancel(ctx))
	var forwarding sync.WaitGroup
	if d.forwarder != nil {
		forwarding.Go(func() { d.forwarder.Run(sending) })
	}
	servers, serving := errgroup.WithContext(ctx)
	servers.Go(d.receiver.Serve)
	servers.Go(d.admin.Serve)
	var intake sync.WaitGroup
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
	const requestGrace = 5 * time.Second
	grace, cancel := context.WithTimeout(sending, requestGrace)
	defer cancel()
	_ = d.receiver.Shutdown(grace) // requests that are cut off were not acknowledged
	intake.Wait()
	err := d.pipeline.Flush(sending)
	d.drain()
	stopSending()
	forwarding.Wait()
	return errors.Join(err, d.finish(), servers.Wait())
}

func (d *Daemon) tick(ctx context.Context) {
	ticker := time.NewTicker(min(max(d.config.Splice.Hold/4, 10*time.Millisecond), 250*time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := d.pipeline.Tick(ctx)
		if d.trees != nil {
			err = errors.Join(err, d.trees.Print())
		}
		if err != nil && ctx.Err() == nil {
			d.noisyLog.Warn().Err(err).Msg("upkeep failed, and will be tried again")
		}
	}
}

func (d *Daemon) drain() {
	deadline := time.Now().Add(d.config.OTLP.DrainTimeout)
	for d.pipeline.Snapshot().Waiting[metrics.Queued] > 0 && time.Now().Before(deadline) {
		time.Sleep(10 * time.Millisecond)
	}
}

// finish records how far delivery got, and closes everything.
func (d *Daemon) finish() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = d.admin.Shutdown(ctx) // a page that is cut off loses nothing
	err := d.pipeline.Flush(context.Background())
	totals := d.Snapshot()
	if d.trees != nil {
		err = errors.Join(err, d.trees.Finish(&totals))
	}
	if queued := totals.Waiting[metrics.Queued]; queued > 0 {
		d.log.Warn().Int64("spans", queued).Msg("not everything was delivered within otlp.drain_timeout; the rest is on disk for the next start")
	}
	d.log.Info().Int64("received", totals.TotalReceived()).Int64("forwarded", totals.Forwarded).Msg("stopped")
	return errors.Join(err, d.close())
}

func (d *Daemon) close() (err error) {
	for _, closer := range slices.Backward(d.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

func (d *Daemon) ready() error {
	if d.stopping.Load() {
		return errors.New("the daemon is stopping")
	}
	return d.pipeline.Ready()
}

func (d *Daemon) countRefusal(reason string) {
	d.refusalsMu.Lock()
	defer d.refusalsMu.Unlock()
	d.refusals[reason]++
}

// Snapshot returns the daemon's figures.
func (d *Daemon) Snapshot() metrics.Snapshot {
	s := d.pipeline.Snapshot()
	d.refusalsMu.Lock()
	s.Refusals = maps.Clone(d.refusals)
	d.refusalsMu.Unlock()
	if d.forwarder != nil {
		health := d.forwarder.Health()
		s.ExportFailures, s.FailingSince, s.LastError, s.LastErrorAt = health.Failures, health.FailingSince, health.LastError, health.LastErrorAt
		s.StoreMaxBytes, s.StoreDamage = d.store.MaxSize(), d.store.Damaged()
	}
	return s
}
