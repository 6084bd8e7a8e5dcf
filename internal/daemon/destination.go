package daemon

import (
	"context"
	"io"
	"time"

	"github.com/rs/zerolog"

	"tracefixd/internal/fix"
	"tracefixd/internal/migrate"
	"tracefixd/internal/pipeline"
	"tracefixd/internal/status/account"
	"tracefixd/internal/status/metrics"
	"tracefixd/otlp"
	"tracefixd/store"
)

// destination is where the daemon's spans go: a backend, or a printer.
type destination interface {
	// deliver passes spans on until ctx is done.
	deliver(ctx context.Context)
	reload(next otlp.Config) error
	// describe adds its own figures.
	describe(s *metrics.Snapshot)
	// finish is called once the pipeline has been flushed.
	finish(totals *metrics.Snapshot) error
}

// backend sends spans through the store to an OTLP endpoint.
type backend struct {
	store     *store.Store
	forwarder *otlp.Forwarder
}

// startBackend builds a durable pipeline.
func (d *Daemon) startBackend(options pipeline.Options) (err error) {
	client, err := otlp.NewClient(d.config.OTLP)
	if err != nil {
		return err
	}
	if d.store, err = migrate.Open(d.config.Store, d.config.Pipeline(), d.log); err != nil {
		client.Close()
		return err
	}
	output := &pipeline.Queued{}
	options.Store, options.Output = d.store, output
	options.KeepStartedBy = migrate.KeepStartedBy(d.store)
	if d.pipeline, err = pipeline.New(d.config.Pipeline(), options); err != nil {
		client.Close()
		return err
	}
	d.destination = &backend{d.store, otlp.NewForwarder(client, output.Queue, d.store.SetAside, d.log)}
	return nil
}

func (b *backend) deliver(ctx context.Context)    { b.forwarder.Run(ctx) }
func (b *backend) finish(*metrics.Snapshot) error { return nil }

func (b *backend) reload(next otlp.Config) error {
	client, err := otlp.NewClient(next)
	if err == nil {
		b.forwarder.SetClient(client)
	}
	return err
}

func (b *backend) describe(s *metrics.Snapshot) {
	health := b.forwarder.Health()
	s.ExportFailures, s.FailingSince = health.Failures, health.FailingSince
	s.LastError, s.LastErrorAt = health.LastError, health.LastErrorAt
	s.LastRejection, s.LastRejectionAt = health.LastRejection, health.LastRejectionAt
	s.StoreMaxBytes = b.store.MaxSize()
}

// printer prints each trace once nothing of it waits.
type printer struct {
	trees    *fix.Trees
	noisyLog zerolog.Logger
}

// startPrinter builds a pipeline that keeps nothing past its end.
func (d *Daemon) startPrinter(options pipeline.Options, stdout io.Writer) (err error) {
	trees := fix.NewTrees(stdout, stdout, nil, false)
	history := options.Account
	options.Account = func(events account.Events) {
		trees.Read(events)
		if history != nil {
			history(events)
		}
	}
	d.store = store.Temporary(d.config.Store.MaxSize, d.log)
	options.Store, options.Output = d.store, &pipeline.Direct{}
	d.destination = &printer{trees, d.noisyLog}
	d.pipeline, err = pipeline.New(d.config.Pipeline(), options)
	return err
}

func (p *printer) deliver(ctx context.Context) {
	every(ctx, 100*time.Millisecond, func() {
		if err := p.trees.Print(); err != nil {
			p.noisyLog.Warn().Err(err).Msg("cannot print traces")
		}
	})
}

func (p *printer) reload(otlp.Config) error              { return nil }
func (p *printer) describe(*metrics.Snapshot)            {}
func (p *printer) finish(totals *metrics.Snapshot) error { return p.trees.Finish(totals) }
