package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"tracefixd/bench/rig"
	"tracefixd/bench/workload"
)

const (
	// idleTime is how long an idle program is watched, and how long a drained store has to shrink.
	idleTime = 10 * time.Second
	// Silence for this long means that nothing more will arrive. Without sampling the
	// count says when to stop, and the wait only has to outlast splice.hold and a retry.
	sampledSilence = 4 * time.Second
	stalledSilence = time.Minute
)

// result is one program's run of one load.
type result struct {
	rig.Usage
	elapsed time.Duration
	ackP99  time.Duration
	restart time.Duration
	disk    int64
	// course has the resident memory and the disk, second by second, while a timed load is sent.
	course   []sample
	findings workload.Findings
}

type sample struct{ resident, disk int64 }

// trial is a run in progress.
type trial struct {
	options
	load
	subject
	work  *workload.Workload
	audit *workload.Audit
	sink  string
	// secondAudit is that of the second destination, or nil.
	secondAudit *workload.Audit
	// launch starts the program on the trial's store.
	launch func() (subject, error)
}

// measure runs a load through a fresh process with an empty store.
func (o options) measure(ctx context.Context, start starter, l load, work *workload.Workload) (result, error) {
	dir, err := os.MkdirTemp(o.dir, "tracefixd-bench-")
	if err != nil {
		return result{}, err
	}
	defer os.RemoveAll(dir)
	free, err := rig.FreeAddresses(2)
	if err != nil {
		return result{}, err
	}
	t := trial{options: o, load: l, work: work, audit: work.NewAudit(), sink: free[0]}
	if !l.outage {
		stop, err := t.audit.Serve(t.sink)
		if err != nil {
			return result{}, err
		}
		defer stop()
	}
	if l.second {
		t.secondAudit = work.NewAudit()
		stop, err := t.secondAudit.Serve(free[1])
		if err != nil {
			return result{}, err
		}
		defer stop()
	}
	t.launch = func() (subject, error) { return start(l, dir, free) }
	if t.subject, err = t.launch(); err != nil {
		return result{}, err
	}
	defer func() { t.Kill() }()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if exited := t.Exited(); !l.crash {
		go func() {
			<-exited
			cancel(errors.New("exited under load"))
		}()
	}
	run := t.underLoad
	if l.idle() {
		run = t.atRest
	}
	r, err := run(ctx)
	if err != nil {
		return r, t.Explain(cmp.Or(context.Cause(ctx), err))
	}
	err = t.Stop() // first, so that whatever it sends on the way out is audited too
	r.findings = t.audit.Findings()
	if l.second {
		l.content = ""
		err = errors.Join(err, l.checkPromises(t.secondAudit.Findings()))
	}
	return r, err
}

func (t *trial) atRest(ctx context.Context) (r result, err error) {
	if err := sleep(ctx, time.Second); err != nil { // start-up is not idling
		return r, err
	}
	r.elapsed = t.scaled(idleTime)
	r.Usage, err = t.usageOf(func() error { return sleep(ctx, r.elapsed) })
	return r, err
}

func (t *trial) underLoad(ctx context.Context) (r result, err error) {
	if t.pprof != "" {
		saved := profile(ctx, t.pprof, filepath.Join(t.profiles, t.name), t.profileTime)
		defer func() { err = errors.Join(err, saved()) }()
	}
	r.Usage, err = t.usageOf(func() error { return t.pass(ctx, &r) })
	if err != nil || !t.outage {
		return r, err
	}
	if err := sleep(ctx, t.scaled(idleTime)); err != nil {
		return r, err
	}
	r.disk, err = rig.DiskUsage(t.store)
	return r, err
}

func (t *trial) target() workload.Target {
	target := workload.Target{Address: t.grpc, Senders: cmp.Or(t.senders, 1), HTTP: t.overHTTP, Gzip: t.gzipIn, Rate: t.rate}
	if t.overHTTP {
		target.Address = t.http
	}
	return target
}

// pass sends the workload and waits for it to come out.
func (t *trial) pass(ctx context.Context, r *result) error {
	start := time.Now()
	stopWatching := t.watch(ctx, &r.course)
	waits, err := t.work.Send(ctx, t.target())
	stopWatching()
	if err != nil {
		return err
	}
	r.ackP99 = waits[len(waits)*99/100]
	if t.crash {
		t.Kill()
		killed := time.Now()
		restarted, err := t.launch()
		if err != nil {
			return err
		}
		t.subject, r.restart = restarted, time.Since(killed)
	}
	if t.outage {
		stop, err := t.audit.Serve(t.sink)
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, stop)
	}
	end, err := t.awaitDelivery(ctx, t.audit)
	if t.second && err == nil {
		end, err = t.awaitDelivery(ctx, t.secondAudit)
	}
	r.elapsed = end.Sub(start)
	return err
}

// watch samples a timed load until stop is called.
func (t *trial) watch(ctx context.Context, course *[]sample) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for t.timed() && sleep(ctx, time.Second) == nil {
			usage, _ := t.Usage() // a program that has gone fails the run
			disk, _ := rig.DiskUsage(t.store)
			*course = append(*course, sample{usage.Resident, disk})
		}
	})
	return func() {
		cancel()
		watching.Wait()
	}
}

// awaitDelivery returns the time of the last arrival, or that of its own start if later.
func (t *trial) awaitDelivery(ctx context.Context, audit interface{ Progress() (bool, time.Time) }) (time.Time, error) {
	silence, end := stalledSilence, time.Now()
	if t.sampled() {
		silence = sampledSilence
	}
	for {
		complete, last := audit.Progress()
		if last.After(end) {
			end = last
		}
		if complete || time.Since(end) > silence {
			return end, nil
		}
		if err := sleep(ctx, 10*time.Millisecond); err != nil {
			return end, err
		}
	}
}

// usageOf returns the CPU that the process used during work, and its memory afterwards.
func (t *trial) usageOf(work func() error) (rig.Usage, error) {
	before, err := t.Usage()
	if err != nil {
		return before, err
	}
	if err := work(); err != nil {
		return before, err
	}
	after, err := t.Usage()
	after.CPU -= before.CPU
	return after, err
}

// scaled shortens a wait for a short run.
func (o options) scaled(d time.Duration) time.Duration {
	return time.Duration(float64(d) * min(1, o.length))
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
