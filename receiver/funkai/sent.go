package funkai

import (
	"bytes"
	"maps"
	"slices"
	"strconv"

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
	// digests are those of its result, hooks and usage records, and of the sizes of its calls and agents, sorted.
	digests []span.ID
	// result is kept if the run left with nothing else.
	result    *result
	hadResult bool
	// covered says that its calls had all the tokens of its agents, so that any other call is a new one.
	covered bool

	stored *span.Memo
}

func (s *sentRun) memo() *span.Memo { return decode.NewMemo(kindSent, span.WaitRemember, s.facts) }

// has reports whether s, which may be nil, had a record or a size with this digest.
func (s *sentRun) has(digest span.ID) bool {
	if s == nil {
		return false
	}
	_, found := slices.BinarySearchFunc(s.digests, digest, compareIDs)
	return found
}

func compareIDs(a, b span.ID) int { return bytes.Compare(a[:], b[:]) }

// sizeDigest is the same for a hook and a usage record of one call.
func sizeDigest(usage *span.Usage) span.ID {
	s := sizeOf(usage)
	return decode.HashID(strconv.FormatInt(s.in, 10), strconv.FormatInt(s.out, 10))
}

// dropUseless drops what came late and can give no span, and returns how many records may be lost by that.
// A run that left with its result alone takes everything; any other takes only calls that it cannot have counted.
func (r *run) dropUseless() (lost int) {
	if r.result != nil {
		return 0
	}
	isCounted := func(c *call) bool { return c == nil || r.sent.has(sizeDigest(&c.usage)) }
	r.usage = slices.DeleteFunc(r.usage, isCounted)
	r.hooks = slices.DeleteFunc(r.hooks, func(h *hook) bool { return isCounted(h.call) })
	if !r.sent.covered {
		lost = len(r.hooks) + len(r.usage)
		r.hooks, r.usage = nil, nil
	}
	if r.hasLateResult {
		lost++
	}
	return lost
}

// remember completes s, which has the ids that r was written with.
func (r *run) remember(s *sentRun) *sentRun {
	s.envelope = r.envelope
	s.start, s.end = r.root.start, r.root.end
	s.hadResult = r.result != nil || r.hasLateResult || r.sent != nil && r.sent.hadResult
	s.covered = r.sent == nil || r.sent.covered || r.result != nil
	s.digests = slices.Collect(maps.Keys(r.seen))
	if r.sent != nil {
		s.digests = append(s.digests, r.sent.digests...)
	}
	for _, n := range r.nodes {
		if n.usage.Reported != 0 && n.kind != stepNode {
			s.digests = append(s.digests, sizeDigest(&n.usage))
		}
		s.covered = s.covered && (n.kind != agentNode || n.uncounted().fits(size{}))
	}
	if len(r.hooks)+len(r.usage) == 0 {
		s.result = r.result
	}
	// Nothing tells the repeat of a lone result without times from another run.
	if r.result != nil && (r.result.isTimed() || s.result == nil) {
		s.digests = append(s.digests, r.result.digest)
	}
	slices.SortFunc(s.digests, compareIDs)
	return s
}
