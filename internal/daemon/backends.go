package daemon

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"tracefixd/internal/config"
	"tracefixd/internal/migrate"
	"tracefixd/internal/pipeline"
	"tracefixd/internal/status/account"
	"tracefixd/internal/status/metrics"
	"tracefixd/otlp"
	"tracefixd/span"
	"tracefixd/store"
)

// backends sends records through the store to OTLP endpoints. Each signal of each has a forwarder of its own.
type backends struct {
	store    *store.Store
	pipeline *pipeline.Pipeline
	output   *pipeline.Queued
	history  *account.History // may be nil
	log      zerolog.Logger

	mu         sync.Mutex
	forwarders map[store.QueueID]*forwarder
	isStopped  bool
}

// forwarder is an otlp.Forwarder that runs until stop is called.
type forwarder struct {
	*otlp.Forwarder
	config otlp.Config
	stop   func()
}

// startBackends builds a durable pipeline.
func (d *Daemon) startBackends(ctx context.Context, options pipeline.Options) (err error) {
	d.store, err = migrate.Open(ctx, d.config.Store, d.config.DaemonPipeline(), d.log)
	if err != nil {
		return err
	}
	b := &backends{store: d.store, output: &pipeline.Queued{}, log: d.log, forwarders: map[store.QueueID]*forwarder{}}
	d.openHistory(&options)
	if d.history != nil {
		b.history, b.output.OnGap = d.history, d.history.NoteGap
	}
	options.Store, options.Output = d.store, b.output
	options.KeepStartedBy = migrate.KeepStartedBy(d.store)
	d.pipeline, err = pipeline.New(d.config.DaemonPipeline(), options)
	if err != nil {
		return err
	}
	if d.history != nil {
		d.history.NoteStart(d.pipeline.JournalEnd())
	}
	b.pipeline, d.outlet = d.pipeline, b
	clients, err := b.connect(&d.config)
	b.use(clients)
	return err
}

// connect makes a client for each signal of each backend, or on an error none.
func (b *backends) connect(c *config.Config) (map[store.QueueID]*otlp.Client, error) {
	clients := map[store.QueueID]*otlp.Client{}
	for _, backend := range c.Backends() {
		for _, signal := range backend.Signals {
			id := store.QueueID{Destination: backend.Name, Signal: signal}
			if clients[id] != nil {
				continue
			}
			target := otlp.Target{Config: backend.Config, Section: backend.Section(), Signal: signal, Form: b.pipeline.Form(id)}
			if b.history != nil && signal == span.Traces {
				target.OnLoss = func(receipt otlp.Receipt, request []byte) { b.history.NoteLoss(id.Destination, receipt, request) }
			}
			client, err := otlp.NewClient(target)
			if err != nil {
				for _, made := range clients {
					made.Close()
				}
				return nil, err
			}
			clients[id] = client
		}
	}
	return clients, nil
}

// use gives each client to its forwarder, which it starts if there is none. The caller holds b.mu, or is alone.
func (b *backends) use(clients map[store.QueueID]*otlp.Client) {
	for id, client := range clients {
		if f := b.forwarders[id]; f != nil {
			f.config = client.Config
			f.SetClient(client)
			continue
		}
		log := b.log.With().Str("destination", id.Destination).Stringer("signal", id.Signal).Logger()
		f := &forwarder{Forwarder: otlp.NewForwarder(client, b.output.Queue(id), b.store.SetAside, log), config: client.Config}
		ctx, cancel := context.WithCancel(context.Background())
		var running sync.WaitGroup
		running.Go(func() { f.Run(ctx) })
		f.stop = func() {
			cancel()
			running.Wait()
		}
		b.forwarders[id] = f
	}
}

func (b *backends) reload(next *config.Config) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.isStopped {
		return errStopping
	}
	clients, err := b.connect(next)
	if err != nil {
		return err
	}
	for id, f := range b.forwarders {
		if clients[id] == nil {
			f.stop()
			delete(b.forwarders, id)
		}
	}
	for id := range clients {
		if b.forwarders[id] == nil {
			b.log.Info().Str("destination", id.Destination).Stringer("signal", id.Signal).
				Msg("a destination is added for a signal; it gets what is queued from now on, and no backlog")
		}
	}
	b.pipeline.Reload(next.DaemonPipeline())
	b.use(clients)
	return nil
}

func (b *backends) describe(s *metrics.Snapshot) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i := range s.Deliveries {
		d := &s.Deliveries[i]
		if f := b.forwarders[d.QueueID]; f != nil {
			d.Endpoint, d.Health = f.config.Endpoint.String(), f.Health()
		}
		if d.QueueID == s.Main.QueueID {
			s.Main = *d
		}
	}
	s.StoreMaxBytes = b.store.MaxSize()
}

func (b *backends) drainTimeout() (longest time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, f := range b.forwarders {
		longest = max(longest, f.config.DrainTimeout)
	}
	return longest
}

// finish queues what waits, gives each backend its drain_timeout, and records how far delivery got.
func (b *backends) finish(ctx context.Context) error {
	err := b.pipeline.Flush(ctx)
	for began := time.Now(); err == nil && b.isDraining(time.Since(began)); {
		time.Sleep(10 * time.Millisecond)
	}
	b.stop()
	for _, d := range b.pipeline.Snapshot().Deliveries {
		if d.Items > 0 {
			b.log.Warn().Str("destination", d.Destination).Stringer("signal", d.Signal).Int64("backlog", d.Items).
				Msg("not everything was delivered within drain_timeout; the rest is on disk for the next start")
		}
	}
	return errors.Join(err, b.pipeline.Checkpoint(ctx))
}

func (b *backends) isDraining(elapsed time.Duration) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for id, f := range b.forwarders {
		if elapsed < f.config.DrainTimeout && b.output.Queue(id).Status().Items > 0 {
			return true
		}
	}
	return false
}

func (b *backends) stop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.isStopped = true
	for _, f := range b.forwarders {
		f.stop()
	}
}
