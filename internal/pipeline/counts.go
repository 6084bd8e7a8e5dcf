package pipeline

import (
	"cmp"
	"slices"
	"strings"

	"tracefixd/internal/status/metrics"
	"tracefixd/span"
	"tracefixd/splice"
)

// counts are the pipeline's figures, or what one transaction adds to them.
// Every change takes a span from one figure and gives it to another, so they always balance.
type counts struct {
	received   []sourceCount
	rejections tally
	// waiting[metrics.Queued] counts all that was ever queued. Snapshot takes off what has left.
	waiting             [len(metrics.PlaceNames)]int64
	dropped             [len(metrics.ReasonNames)]int64
	recovered, recalled int64
	intake              [span.SignalCount]metrics.Intake // of logs and metrics

	rules         []metrics.Rule // by position; only what they removed
	repairedSpans int64
	repairs       [len(span.RepairNames)]int64
	kept          [len(span.KeptNames)]int64
}

type sourceCount struct {
	metrics.Source
	count int64
}

// tally counts a few names.
type tally []namedCount

type namedCount struct {
	name  string
	count int64
}

func (t *tally) add(name string, count int64) {
	at := slices.IndexFunc(*t, func(n namedCount) bool { return n.name == name })
	if at < 0 {
		at, *t = len(*t), append(*t, namedCount{name: name})
	}
	(*t)[at].count += count
}

// unread is the dialect of a span that was rejected or sampled out before it was mapped.
const unread = "unread"

func (c *counts) addReceived(source metrics.Source, count int64) {
	at := slices.IndexFunc(c.received, func(s sourceCount) bool { return s.Source == source })
	if at < 0 {
		source = metrics.Source{Format: strings.Clone(source.Format), Dialect: strings.Clone(source.Dialect)}
		at, c.received = len(c.received), append(c.received, sourceCount{Source: source})
	}
	c.received[at].count += count
}

func (c *counts) receive(format, dialect string, place metrics.Place) {
	c.addReceived(metrics.Source{Format: format, Dialect: cmp.Or(dialect, unread)}, 1)
	c.waiting[place]++
}

func (c *counts) reject(format, kind string, count int64) {
	c.addReceived(metrics.Source{Format: format, Dialect: unread}, count)
	c.rejections.add(kind, count)
	c.dropped[metrics.Rejected] += count
}

func (c *counts) move(from, to metrics.Place) {
	c.waiting[from]--
	c.waiting[to]++
}

func (c *counts) drop(from metrics.Place, reason metrics.Reason, count int64) {
	c.waiting[from] -= count
	c.dropped[reason] += count
}

func (c *counts) rule(position int) *metrics.Rule {
	if missing := position + 1 - len(c.rules); missing > 0 {
		c.rules = append(c.rules, make([]metrics.Rule, missing)...)
	}
	return &c.rules[position]
}

func (c *counts) countOutcome(o *splice.Outcome) {
	switch o.Fate {
	case splice.Duplicate:
		c.drop(metrics.Holding, metrics.Duplicate, 1)
		return
	case splice.Spliced:
		c.drop(metrics.Holding, metrics.Spliced, 1)
		c.rule(int(o.Rule)-1).Spliced++
	case splice.Pruned:
		c.drop(metrics.Holding, metrics.Pruned, 1)
		c.rule(int(o.Rule)-1).Pruned++
	case splice.Sent:
		c.move(metrics.Holding, metrics.Queued)
	}
	if o.Edit.Kept != span.NotKept {
		c.kept[o.Edit.Kept]++
	}
	if repairs := o.Repairs | o.Edit.Repairs; repairs != 0 {
		c.repairedSpans++
		for kind := range repairs.Positions() {
			c.repairs[kind]++
		}
	}
}

func (c *counts) add(delta *counts) {
	for _, source := range delta.received {
		if source.count != 0 {
			c.addReceived(source.Source, source.count)
		}
	}
	for _, rejected := range delta.rejections {
		c.rejections.add(rejected.name, rejected.count)
	}
	for i, rule := range delta.rules {
		c.rule(i).Spliced += rule.Spliced
		c.rule(i).Pruned += rule.Pruned
	}
	addEach(c.waiting[:], delta.waiting[:])
	addEach(c.dropped[:], delta.dropped[:])
	addEach(c.repairs[:], delta.repairs[:])
	addEach(c.kept[:], delta.kept[:])
	c.addIntake(&delta.intake)
	c.recovered += delta.recovered
	c.recalled += delta.recalled
	c.repairedSpans += delta.repairedSpans
}

func (c *counts) addIntake(delta *[span.SignalCount]metrics.Intake) {
	for signal := span.Logs; signal < span.SignalCount; signal++ {
		sum, term := &c.intake[signal], &delta[signal]
		sum.Received += term.Received
		sum.Recalled += term.Recalled
		sum.Queued += term.Queued
		addEach(sum.Dropped[:], term.Dropped[:])
	}
}

func addEach(sums, terms []int64) {
	for i, term := range terms {
		sums[i] += term
	}
}

// reset keeps the sources, which the next transaction most likely has too.
func (c *counts) reset() {
	for i := range c.received {
		c.received[i].count = 0
	}
	*c = counts{received: c.received, rejections: c.rejections[:0], rules: c.rules[:0]}
}

// countRecovered starts the figures with the spans that the store held.
func (p *Pipeline) countRecovered() {
	c, traces, parked := &p.counts, p.traces.Stats(), p.parked.Stats()
	c.waiting[metrics.Parked] = parked.Waiting[0] + parked.Lost[0]
	c.waiting[metrics.Assembling] = traces.Waiting[countAssembling] + traces.Lost[countAssembling]
	c.waiting[metrics.Holding] = traces.Waiting[countHolding] + traces.Lost[countHolding]
	output := p.options.Output.status()
	c.waiting[metrics.Queued] = output.deliveries[output.main].Items
	for _, count := range c.waiting {
		c.recovered += count
	}
}

// Snapshot returns the pipeline's figures. Those of the receiver and the forwarder are left to the caller.
func (p *Pipeline) Snapshot() metrics.Snapshot {
	// These come first, since they take off spans that the counts must have put on.
	output, traces, parked := p.options.Output.status(), p.traces.Stats(), p.parked.Stats()
	s := p.countsSnapshot()
	lose := func(from metrics.Place, reason metrics.Reason, count int64) {
		s.Waiting[from] -= count
		s.Dropped[reason] += count
	}
	lose(metrics.Parked, metrics.Damaged, parked.Lost[0])
	lose(metrics.Assembling, metrics.Damaged, traces.Lost[countAssembling])
	lose(metrics.Holding, metrics.Damaged, traces.Lost[countHolding])

	s.Deliveries, s.Main = output.deliveries, output.deliveries[output.main]
	receipts := output.carried
	receipts.Add(s.Main.Receipts)
	lose(metrics.Queued, metrics.Damaged, int64(receipts.Unreadable))
	lose(metrics.Queued, metrics.BackendRejected, int64(receipts.Rejected))
	lose(metrics.Queued, metrics.BackendRefused, int64(receipts.Refused))
	lose(metrics.Queued, metrics.GivenUp, int64(receipts.Dropped))
	s.Forwarded = int64(receipts.Forwarded)
	s.Recovered += output.recovered
	s.Abandoned = output.abandoned
	s.Waiting[metrics.Queued] += output.recovered - s.Forwarded

	s.Traces, s.SpliceBytes, s.Evictions = traces.Traces, traces.Memory, traces.Forgotten
	s.StoreBytes = p.traces.DiskSize() + p.parked.DiskSize() + p.options.Store.RingsSize()
	s.StoreDamage = p.options.Store.Damaged()

	stages := p.stages.Load()
	s.StrippedKeys = stages.mapper.StrippedKeys()
	s.Rules = append(s.Rules, make([]metrics.Rule, max(len(stages.rules)-len(s.Rules), 0))...)
	for i := range stages.rules {
		s.Rules[i].Text, s.Rules[i].Hits = stages.ruleTexts[i], stages.hits[i].Load()
	}
	return s
}

func (p *Pipeline) countsSnapshot() metrics.Snapshot {
	p.countsMu.Lock()
	defer p.countsMu.Unlock()
	c := &p.counts
	s := metrics.Snapshot{
		Received: map[metrics.Source]int64{}, Rejections: map[string]int64{}, Recovered: c.recovered,
		Waiting: c.waiting, Dropped: c.dropped, Rules: slices.Clone(c.rules), Recalled: c.recalled,
		RepairedSpans: c.repairedSpans, Repairs: c.repairs, Kept: c.kept, Intake: c.intake,
	}
	for _, source := range c.received {
		s.Received[source.Source] = source.count
	}
	for _, rejected := range c.rejections {
		s.Rejections[rejected.name] = rejected.count
	}
	return s
}
