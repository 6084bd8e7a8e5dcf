package workload

import (
	"encoding/binary"
	"math/rand/v2"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
)

type role uint8

const (
	server role = iota
	agent
	step
	model
	tool
	call // outgoing HTTP
)

// span is the outline of one span. Its times count from the start of the lap.
type span struct {
	run        *run
	role       role
	id         pcommon.SpanID // the last byte is its position in the run
	parent     *span
	start, end time.Duration
	tokens     int64
	failed     bool
}

func (s *span) removed() bool { return s.role == step || s.role == call }

// survivingParent is the parent id that s must have once steps and calls are spliced out.
func (s *span) survivingParent() pcommon.SpanID {
	for p := s.parent; p != nil; p = p.parent {
		if !p.removed() {
			return p.id
		}
	}
	return pcommon.SpanID{}
}

// run is one trace: server > agent > steps > a model call and 0-2 tools, each over an HTTP call.
type run struct {
	index  int
	spans  []*span
	kept   uint64 // a bit for each span that survives the job
	failed bool
}

// planner draws runs along a clock.
type planner struct {
	*rand.Rand
	run   *run
	clock time.Duration
}

func planRun(random *rand.Rand, index int, start time.Duration, planSteps func(*planner, *span)) *run {
	p := &planner{random, &run{index: index}, start}
	p.within(nil, server, func(root *span) {
		p.within(root, agent, func(agent *span) { planSteps(p, agent) })
	})
	return p.run
}

func (p *planner) planQuickSteps(agent *span) {
	for range 2 + p.IntN(4) {
		p.within(agent, step, p.planStep)
	}
}

// planLongSteps plans eight steps of about 30 s to 2 minutes. The calls of each come at its start, and so wait longest.
func (p *planner) planLongSteps(agent *span) {
	for range 8 {
		p.within(agent, step, func(step *span) {
			p.planStep(step)
			p.clock += 27*time.Second + time.Duration(p.Int64N(int64(90*time.Second)))
		})
	}
}

func (p *planner) planStep(step *span) {
	p.within(step, model, func(s *span) {
		s.tokens = 200 + p.Int64N(4000)
		p.within(s, call, func(*span) { p.pass(2 * time.Second) })
	})
	for range p.IntN(3) {
		p.within(step, tool, func(s *span) {
			s.failed = p.IntN(200) == 0
			p.run.failed = p.run.failed || s.failed
			p.within(s, call, func(*span) { p.pass(400 * time.Millisecond) })
		})
	}
}

// within adds a span that lasts while body runs.
func (p *planner) within(parent *span, role role, body func(*span)) {
	position := len(p.run.spans)
	s := &span{run: p.run, role: role, parent: parent, start: p.clock}
	binary.BigEndian.PutUint64(s.id[:], p.Uint64()<<8|uint64(position))
	p.run.spans = append(p.run.spans, s)
	if !s.removed() {
		p.run.kept |= 1 << position
	}
	p.pass(time.Millisecond)
	body(s)
	p.pass(time.Millisecond)
	s.end = p.clock
}

func (p *planner) pass(about time.Duration) {
	p.clock += about/2 + time.Duration(p.Int64N(int64(about)))
}

// traceID looks random to samplers and stores, yet runNumber recovers n from it.
func traceID(n int) (id pcommon.TraceID) {
	low := scramble(uint64(n))
	binary.BigEndian.PutUint64(id[:8], scramble(low)^uint64(n))
	binary.BigEndian.PutUint64(id[8:], low)
	return id
}

func runNumber(id pcommon.TraceID) uint64 {
	return binary.BigEndian.Uint64(id[:8]) ^ scramble(binary.BigEndian.Uint64(id[8:]))
}

func scramble(n uint64) uint64 {
	const odd = 0x9E3779B97F4A7C15
	for range 3 {
		n = (n + 1) * odd
		n ^= n >> 32
	}
	return n
}
