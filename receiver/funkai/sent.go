package funkai

import (
	"bytes"
	"maps"
	"slices"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// sentRun is what is remembered of a run that has left, so that its
// repeats are known, and so that late model calls join its trace.
type sentRun struct {
	// envelope has the root's times.
	envelope
	trace     span.TraceID
	traceText string
	// seed and spans, the number of spans below the root, give the span ids.
	seed  span.TraceID
	spans int
	// digests are those of its result, hooks and usage records.
	digests []span.ID
	// sizes are those of its calls and its agents, by which a late report of them is recognised.
	sizes []*size
	// result is kept if the run left with nothing else.
	result *result
	// covered says that its calls had all the tokens of its agents, so that any other call is a new one.
	covered bool

	stored *span.Memo
}

func (s *sentRun) memo() *span.Memo { return decode.NewMemo(kindSent, span.WaitRemember, s.facts) }

// dropUseless drops what came late and can give no span, and returns how many model calls may be lost by that.
// A run that left with its result alone takes everything; any other takes only calls that it cannot have counted.
func (r *run) dropUseless() (lost int) {
	if r.result != nil {
		return 0
	}
	// A hook and a usage record with one size are the same call.
	sizes := map[size]bool{}
	for _, s := range r.sent.sizes {
		sizes[*s] = true
	}
	r.usage = slices.DeleteFunc(r.usage, func(c *call) bool { return sizes[sizeOf(&c.usage)] })
	r.hooks = slices.DeleteFunc(r.hooks, func(h *hook) bool { return h.call == nil || sizes[sizeOf(&h.call.usage)] })
	if !r.sent.covered {
		lost = len(r.hooks) + len(r.usage)
		r.hooks, r.usage = nil, nil
	}
	return lost
}

// remember completes s, which has the ids that r was written with.
func (r *run) remember(s *sentRun) *sentRun {
	s.envelope = r.envelope
	s.start, s.end = r.root.start, r.root.end
	s.covered = r.sent == nil || r.sent.covered || r.result != nil
	if r.sent != nil {
		s.sizes = r.sent.sizes
	}
	for _, n := range r.nodes {
		if n.usage.Reported != 0 && n.kind != stepNode {
			s.sizes = append(s.sizes, new(sizeOf(&n.usage)))
		}
		s.covered = s.covered && (n.kind != agentNode || n.uncounted().fits(size{}))
	}
	if len(r.hooks)+len(r.usage) == 0 {
		s.result = r.result
	}
	// Nothing tells the repeat of a lone result without times from another run.
	if r.result != nil && (r.result.isTimed() || s.result == nil) {
		r.seen[r.result.digest] = true
	}
	s.digests = slices.SortedFunc(maps.Keys(r.seen), func(a, b span.ID) int { return bytes.Compare(a[:], b[:]) })
	return s
}
