// Package pipeline takes a span through the stages. The daemon, its endpoint stdout, and `fix` all run it.
//
// A span's way has two halves, and each is listed in one function. Request.Span has the stages that need only
// the span. worker.advance has those that need its trace, which the store hands to one goroutine at a time.
// Between the two, unsampled spans are parked. A slow trace holds up only the others in its transaction.
package pipeline

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/rs/zerolog"

	"tracefixd/internal/status/account"
	"tracefixd/internal/status/metrics"
	"tracefixd/receiver/assemble"
	"tracefixd/receiver/decode"
	"tracefixd/sampler"
	"tracefixd/semconv"
	"tracefixd/span"
	"tracefixd/span/wire"
	"tracefixd/splice"
	"tracefixd/splice/usage"
	"tracefixd/store"
)

// Config is the stages' configuration.
type Config struct {
	Sampler sampler.Config
	Semconv semconv.Config
	Splice  splice.Config
	// Destinations have policies of their own, in place of Semconv's Content and MaxValueSize. One must take traces.
	Destinations []Destination
}

// Options connect a Pipeline.
type Options struct {
	Formats []*decode.Format
	// Store holds what does not fit in memory and, with a Queued output, all that was acknowledged.
	Store  *store.Store
	Output Output
	// Account, if set, is told what happens to each span. It is called concurrently, and must copy what it keeps.
	Account func([]account.Entry)
	// Usage, if set, counts tokens and calls before sampling.
	Usage *metrics.Usage
	// KeepStartedBy is for a store that was migrated without all its pins. During the store's first
	// splice.remember, no rule removes a span that started by then, in Unix nanoseconds.
	KeepStartedBy uint64
	// Settle is how long a trace that comes in small requests waits for one that was overtaken.
	Settle time.Duration
	// Now is the clock. Only the differences between its times are used, so with time.Now they are monotonic.
	Now func() time.Time
	Log zerolog.Logger
}

// stages are what a reload replaces. They are safe for concurrent use.
type stages struct {
	sampler   *sampler.Sampler
	mapper    *semconv.Mapper // the widest for traces
	rules     splice.Rules
	hits      []atomic.Int64 // by rule
	ruleTexts []string
	// encodedRules go by a rule's number, so the first is empty.
	encodedRules []account.EncodedRule

	deliveries []delivery
	forms      [span.SignalCount]storedForms
	key        []byte // the store's
	log        zerolog.Logger
}

func newStages(config Config, options *Options) *stages {
	mapper := semconv.New(config.Semconv)
	mapper.HashKey = xxhash.Sum64(options.Store.Key())
	s := &stages{
		sampler: sampler.New(config.Sampler), rules: config.Splice.Rules, hits: make([]atomic.Int64, len(config.Splice.Rules)),
		deliveries: deliveriesTo(config.Destinations, mapper), key: options.Store.Key(), log: options.Log,
	}
	s.encodedRules = []account.EncodedRule{""}
	for i := range s.rules {
		s.ruleTexts = append(s.ruleTexts, s.rules[i].String())
		s.encodedRules = append(s.encodedRules, account.Rule{Number: i + 1, Text: s.ruleTexts[i]}.Encode())
	}
	for signal := range span.SignalCount {
		s.forms[signal] = storedFormsOf(signal, s.deliveries)
	}
	s.mapper = s.forms[span.Traces].widest
	return s
}

// Pipeline is safe for concurrent use.
type Pipeline struct {
	options Options
	// noisyLog is for what a sender can cause at will, and shedLog for a state that lasts.
	noisyLog, shedLog zerolog.Logger
	stages            atomic.Pointer[stages]
	splice            splice.Config
	assemble          assemble.Config

	// The store's clock was at restart when Options.Now said started.
	restart time.Duration
	started time.Time

	// traces holds each trace's parts and tree, and parked the spans of unsampled runs.
	traces  *store.Table[*trace]
	parked  *store.Table[*parkedRun]
	closers []func() error

	requests wire.Pool[Request]
	workers  wire.Pool[worker]
	// ticker is Tick's own, so that its large batches do not grow the buffers of every other.
	ticker *worker
	// spareTraces are emptied, and keep their room.
	spareTraces sync.Pool
	// admitting is what the requests in progress will add to the store.
	admitting atomic.Int64
	// handingOff has the ids of the traces whose handoff some goroutine is passing on.
	handingOff sync.Map

	recentCalls usage.Recent
	openRuns    openRuns

	countsMu sync.Mutex
	counts   counts
}

// The names of the journals in the store.
const (
	TracesJournal = "traces"
	ParkedJournal = "unsampled"
)

// New returns a Pipeline with all that its store held.
func New(config Config, options Options) (*Pipeline, error) {
	p := &Pipeline{
		options: options, splice: config.Splice, started: options.Now(),
		noisyLog: options.Log.Sample(&zerolog.BurstSampler{Burst: 5, Period: time.Minute}),
		shedLog:  options.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute}),
		assemble: assemble.Config{Hold: config.Splice.Hold, Remember: config.Splice.Remember},
	}
	p.assemble.Menders = map[string]span.Mender{}
	for _, format := range options.Formats {
		p.assemble.Menders[format.Name] = format.Mend
	}
	p.requests.New = func() *Request { return &Request{pipeline: p} }
	p.workers.New = func() *worker { return newWorker(p) }
	p.ticker = newWorker(p)
	p.spareTraces.New = func() any { return &trace{pipeline: p} }
	p.stages.Store(newStages(config, &options))
	if err := p.open(); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	p.countRecovered()
	return p, nil
}

func (p *Pipeline) open() error {
	disk := p.options.Store
	traces, err := disk.OpenJournal(TracesJournal, disk.MaxSize())
	if err != nil {
		return err
	}
	p.closers = append(p.closers, traces.Close)
	parked, err := disk.OpenJournal(ParkedJournal, p.parkedShare())
	if err != nil {
		return err
	}
	p.closers = append(p.closers, parked.Close)
	if err := p.keepRecentCalls(traces); err != nil {
		return err
	}
	p.restart = max(traces.Clock(), parked.Clock()) + 1
	p.configure(p.stages.Load(), traces, parked)

	maxMemory := int(p.splice.MaxMemory)
	p.traces, err = store.OpenTable(traces, store.TableConfig[*trace]{
		New: func() *trace { return p.spareTraces.Get().(*trace) }, Recycle: (*trace).recycle,
		Now: p.now, MaxMemory: maxMemory, Remember: p.splice.Remember,
	})
	if err != nil {
		return err
	}
	p.closers = append(p.closers, p.traces.Close)
	p.parked, err = store.OpenTable(parked, store.TableConfig[*parkedRun]{
		New: func() *parkedRun { return &parkedRun{pipeline: p} }, Now: p.now, MaxMemory: maxMemory / 2,
	})
	if err == nil {
		p.closers = append(p.closers, p.parked.Close)
	}
	return err
}

// configure prepares the journals for what the stages will give them.
func (p *Pipeline) configure(next *stages, traces, parked *store.Journal) {
	if slices.ContainsFunc(next.deliveries, delivery.wantsContent) {
		traces.ExpectContent()
		parked.ExpectContent()
	}
	p.options.Output.configure(traces, next)
}

// Close closes the pipeline's files, but not its Store.
func (p *Pipeline) Close() (err error) {
	for _, closer := range slices.Backward(p.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

// now returns the time on the store's clock, which stands still while no daemon runs. It is always above 0.
func (p *Pipeline) now() time.Duration { return p.restart + p.options.Now().Sub(p.started) }

// Reload replaces the rules, the sampler, the content policy and the destinations. A request is prepared under all the old or all the new.
// What is mended or queued afterwards takes the new.
func (p *Pipeline) Reload(config Config) {
	next := newStages(config, &p.options)
	p.configure(next, p.traces.Journal, p.parked.Journal)
	old := p.stages.Swap(next)
	for i := range min(len(next.rules), len(old.rules)) {
		if next.ruleTexts[i] == old.ruleTexts[i] {
			next.hits[i].Add(old.hits[i].Load())
		}
	}
}

// JournalEnd returns the position after the latest commit.
func (p *Pipeline) JournalEnd() uint64 { return p.traces.End() }

// Sampler returns the current sampler.
func (p *Pipeline) Sampler() *sampler.Sampler { return p.stages.Load().sampler }

// Ready returns why the pipeline cannot take spans at the moment, or nil.
func (p *Pipeline) Ready() error { return cmp.Or(p.parked.Failure(), p.traces.CheckRoom()) }
