package daemon

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"tracefixd/internal/fix"
	"tracefixd/internal/pipeline"
	"tracefixd/internal/spool"
	"tracefixd/internal/status/account"
	"tracefixd/otlp"
	"tracefixd/receiver/agentmcp"
	"tracefixd/receiver/decode"
	"tracefixd/sampler/park"
	"tracefixd/store"
)

// attachBackend has the pipeline's spans go through the store to the endpoint.
func (d *Daemon) attachBackend(ctx context.Context, options *pipeline.Options) (err error) {
	if d.store, err = store.Open(d.config.Store, d.log); err != nil {
		return err
	}
	d.closers = append(d.closers, d.store.Close)
	if options.Spool, err = openWithRoom(ctx, d, spool.Open); err != nil {
		return err
	}
	d.closers = append(d.closers, options.Spool.Close)
	if options.Lot, err = openWithRoom(ctx, d, park.Open); err != nil {
		return err
	}
	d.closers = append(d.closers, options.Lot.Close)
	client, err := otlp.NewClient(d.config.OTLP)
	if err == nil {
		d.forwarder = otlp.NewForwarder(client, options.Spool, d.store.SetAside, d.log)
	}
	return err
}

// openWithRoom waits while the disk is too full to recover from a crash.
func openWithRoom[Log any](ctx context.Context, d *Daemon, open func(*store.Store) (Log, error)) (Log, error) {
	for {
		log, err := open(d.store)
		if !errors.Is(err, store.ErrDiskFull) {
			return log, err
		}
		d.noisyLog.Error().Err(err).Msg("waiting for room to recover the store")
		select {
		case <-ctx.Done():
			return log, err
		case <-time.After(time.Second):
		}
	}
}

// attachPrinter has the pipeline's traces printed.
func (d *Daemon) attachPrinter(options *pipeline.Options, stdout io.Writer) error {
	d.trees = fix.NewTrees(stdout, stdout, nil, false)
	history := options.Account
	options.Account = func(events account.Events) {
		if d.trees.Read(events); history != nil {
			history(events)
		}
	}
	remove, err := fix.AttachLot(options, &d.config)
	if err == nil {
		d.closers = append(d.closers, func() error { remove(); return nil })
	}
	return err
}

const cursorFile = "agent-mcp.cursor"

// follow feeds the pipeline from agent-mcp's database. Without a store, it starts from the beginning each time.
func (d *Daemon) follow(ctx context.Context) error {
	dir := d.config.Store.Dir
	if d.store == nil {
		var err error
		if dir, err = os.MkdirTemp("", "tracefixd-"); err != nil {
			return err
		}
		defer os.RemoveAll(dir)
	}
	config := d.config.Receiver
	options := config.Options()
	options.Service = config.AgentMCP.Service
	return agentmcp.Follow(ctx, config.AgentMCP, filepath.Join(dir, cursorFile), d.log, func(ctx context.Context, body []byte) error {
		outcome, err := d.pipeline.Ingest(ctx, &agentmcp.Format, body, options)
		if _, passes := errors.AsType[*decode.UnavailableError](err); passes {
			return err
		}
		// Rows that cannot be read now never will be, and must not hold up the rest.
		if err != nil || outcome.Rejected > 0 {
			d.log.Warn().Err(err).Str("rejected", outcome.Message()).Msg("some rows of receiver.agent_mcp.database cannot be read")
		}
		return nil
	})
}
