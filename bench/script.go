package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"tracefixd/bench/rig"
	"tracefixd/bench/workload"
)

// compareScript is compare for a load that has a script.
func (o options) compareScript(ctx context.Context, l load) (row, error) {
	work, err := l.script(int(float64(l.shape.Spans) * o.length))
	if err != nil {
		return row{}, err
	}
	r := row{load: l, spans: work.Items}
	for range o.pairs {
		ours, err := o.measureScript(ctx, l, work)
		if err := cmp.Or(err, l.checkPromises(ours.findings)); err != nil {
			return r, err
		}
		r.daemon = append(r.daemon, ours)
	}
	return r, nil
}

func (o options) measureScript(ctx context.Context, l load, work *workload.Script) (r result, err error) {
	dir, err := os.MkdirTemp(o.dir, "tracefixd-bench-")
	if err != nil {
		return r, err
	}
	defer os.RemoveAll(dir)
	sinks, err := rig.FreeAddresses(1)
	if err != nil {
		return r, err
	}
	t, audit := trial{options: o, load: l}, work.NewAudit()
	stop, err := audit.Serve(sinks[0])
	if err != nil {
		return r, err
	}
	defer stop()
	if t.subject, err = o.startDaemon(l, dir, sinks); err != nil {
		return r, err
	}
	defer t.Kill()
	if t.pprof != "" {
		saved := profile(ctx, t.pprof, filepath.Join(t.profiles, t.name), t.profileTime)
		defer func() { err = errors.Join(err, saved()) }()
	}
	r.Usage, err = t.usageOf(func() error {
		start := time.Now()
		waits, err := work.Send(ctx, t.grpc)
		if err != nil {
			return err
		}
		r.ackP99, r.elapsed = waits[len(waits)*99/100], time.Since(start) // without the silence that ends the last runs
		_, err = t.awaitDelivery(ctx, audit)
		return err
	})
	if err != nil {
		return r, t.Explain(err)
	}
	r.findings = audit.Findings()
	return r, nil
}
