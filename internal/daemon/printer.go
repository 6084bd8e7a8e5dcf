package daemon

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"tracefixd/internal/config"
	"tracefixd/internal/fix"
	"tracefixd/internal/pipeline"
	"tracefixd/internal/status/account"
	"tracefixd/internal/status/metrics"
	"tracefixd/store"
)

// printer prints each trace once nothing of it waits.
type printer struct {
	pipeline *pipeline.Pipeline
	trees    *fix.Trees
	cancel   context.CancelFunc
	running  sync.WaitGroup
}

// startPrinter builds a pipeline that keeps nothing past its end.
func (d *Daemon) startPrinter(options pipeline.Options, stdout io.Writer) (err error) {
	if len(d.config.Destinations) > 0 {
		d.log.Warn().Msg("with the endpoint stdout, nothing is sent to the destinations")
	}
	p := &printer{trees: fix.NewTrees(stdout, stdout, false)}
	d.store = store.Temporary(d.config.Store.MaxSize, d.log)
	d.openHistory(&options)
	options.Account = func(entries []account.Entry) {
		p.trees.Read(entries)
		if d.history != nil {
			d.history.Write(entries)
		}
	}
	options.Store, options.Output = d.store, &pipeline.Direct{}
	d.pipeline, err = pipeline.New(d.config.Pipeline(), options)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	p.pipeline, p.cancel, d.outlet = d.pipeline, cancel, p
	p.running.Go(func() {
		every(ctx, 100*time.Millisecond, func() {
			if err := p.trees.Print(); err != nil {
				d.noisyLog.Warn().Err(err).Msg("cannot print traces")
			}
		})
	})
	return nil
}

func (p *printer) reload(next *config.Config) error {
	p.pipeline.Reload(next.Pipeline())
	return nil
}

func (p *printer) describe(*metrics.Snapshot)  {}
func (p *printer) drainTimeout() time.Duration { return 0 }

func (p *printer) finish(ctx context.Context) error {
	err := p.pipeline.Finish(ctx)
	p.stop()
	return errors.Join(err, p.trees.Finish(new(p.pipeline.Snapshot())))
}

func (p *printer) stop() {
	p.cancel()
	p.running.Wait()
}
