// Command bench runs tracefixd and the OpenTelemetry Collector in turn on the
// same workloads, checks what they deliver, and prints a Markdown table of what
// it cost. It needs Linux. From the repository:
//
//	go run -C bench . -loads 'grpc-*,idle'
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"tracefixd/bench/rig"
	"tracefixd/bench/workload"
)

type options struct {
	tracefixd, collector string
	patterns             string
	pairs                int
	length               float64
	alone, floor         bool
	floorBinary          string
	dir                  string
	profiles             string
	profileTime          time.Duration
	settings             rig.Settings
}

func main() {
	o := options{settings: rig.Settings{}}
	flag.Func("set", "a `key=value` of tracefixd's config, such as admin.history_size=0; may be repeated", func(text string) error {
		key, value, _ := strings.Cut(text, "=")
		o.settings[key] = value
		return nil
	})
	flag.StringVar(&o.tracefixd, "tracefixd", "", "a prebuilt tracefixd `binary` (default: build it)")
	flag.StringVar(&o.collector, "collector", "", "a prebuilt `binary` of bench/collector (default: build it)")
	flag.StringVar(&o.patterns, "loads", "*", "comma-separated `globs` over: "+strings.Join(loadNames(), " "))
	flag.IntVar(&o.pairs, "pairs", 3, "runs of each program on each load")
	flag.Float64Var(&o.length, "length", 1, "multiplies the number of spans")
	flag.BoolVar(&o.alone, "alone", false, "leave out the Collector")
	flag.BoolVar(&o.floor, "floor", false, "also measure a program that only receives and syncs")
	flag.StringVar(&o.dir, "dir", os.TempDir(), "`folder` for the stores; on a RAM disk, syncing is free")
	flag.StringVar(&o.profiles, "profile", "", "save tracefixd's LOAD.cpu.prof and LOAD.heap.prof in this `folder`")
	flag.DurationVar(&o.profileTime, "profile-time", 5*time.Second, "length of a CPU profile")
	flag.Parse()

	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func (o options) run(ctx context.Context) error {
	if o.pairs < 1 || o.length <= 0 || flag.NArg() > 0 {
		return errors.New("-pairs and -length must be positive, and loads are chosen with -loads")
	}
	chosen, err := choose(strings.Split(o.patterns, ","))
	if err != nil {
		return err
	}
	if err := o.prepare(); err != nil {
		return err
	}
	fmt.Println(header)
	var failures []error
	for _, l := range chosen {
		row, err := o.compare(ctx, l)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", l.name, err))
			fmt.Printf("| %s | | | | | | | failed |\n", l.name)
			continue
		}
		fmt.Println(row)
	}
	return errors.Join(failures...)
}

func (o *options) prepare() (err error) {
	if o.dir, err = filepath.Abs(o.dir); err != nil {
		return err
	}
	if o.profiles != "" {
		if err := os.MkdirAll(o.profiles, 0o755); err != nil {
			return err
		}
	}
	if o.floor {
		o.floorBinary, err = rig.Floor.Binary("")
	}
	if err != nil {
		return err
	}
	if o.tracefixd, err = rig.Tracefixd.Binary(o.tracefixd); err != nil || o.alone {
		return err
	}
	if o.collector == "" {
		log.Print("building the Collector, which takes minutes the first time")
	}
	o.collector, err = rig.Collector.Binary(o.collector)
	return err
}

func (o options) compare(ctx context.Context, l load) (row, error) {
	if l.script != nil {
		return o.compareScript(ctx, l)
	}
	const fastestClock = 50 // so that a short run is short, and yet a hiccup is not taken for minutes
	l.shape.Speed = min(l.shape.Speed/min(o.length, 1), fastestClock)
	shape := l.shape
	shape.Spans, shape.PerRequest = int(float64(shape.Spans)*o.length), cmp.Or(shape.PerRequest, perRequest)
	work, err := workload.New(shape)
	if err != nil {
		return row{}, err
	}
	r := row{load: l, spans: work.Spans}
	for range o.pairs {
		ours, err := o.measure(ctx, o.startDaemon, l, work)
		if err := cmp.Or(err, l.checkPromises(ours.findings)); err != nil {
			return r, err
		}
		r.daemon = append(r.daemon, ours)
		if o.floor && !l.idle() {
			least, err := o.measureFloor(ctx, l, work)
			if err != nil {
				return r, err
			}
			r.floor = append(r.floor, least.Seconds())
		}
		if l.peer == "" || o.alone {
			continue
		}
		theirs, err := o.measure(ctx, o.startCollector, l, work)
		if err := cmp.Or(err, l.checkDelivery(theirs.findings)); err != nil {
			return r, fmt.Errorf("the Collector's run: %w", err)
		}
		r.peer = append(r.peer, theirs)
	}
	return r, nil
}

func choose(patterns []string) (chosen []load, err error) {
	for _, pattern := range patterns {
		matching := slices.DeleteFunc(loads(), func(l load) bool {
			match, _ := path.Match(strings.TrimSpace(pattern), l.name) // a bad pattern matches nothing
			return !match
		})
		if len(matching) == 0 {
			return nil, fmt.Errorf("no load matches %q; there are: %s", pattern, strings.Join(loadNames(), " "))
		}
		chosen = append(chosen, matching...)
	}
	return chosen, nil
}

func loadNames() (names []string) {
	for _, l := range loads() {
		names = append(names, l.name)
	}
	return names
}
