package usage

import (
	"sync"

	"tracefixd/span"
)

// Recent holds the latest model calls of all traces. Its zero value is ready, and it is safe for concurrent use.
//
// A provider's client traces itself unasked. Where a framework's tracer sets no current span,
// the client starts a trace of its own for a call that the framework's trace has too.
type Recent struct {
	mu    sync.Mutex
	calls []recentCall
	next  int // the position to fill, once there are mostRecent
}

const mostRecent = 4096

type recentCall struct {
	period
	counts   [2]int64
	response uint32
}

func recentCallOf(start, end uint64, tokens *span.Tokens) recentCall {
	return recentCall{period{start, end}, [2]int64{tokens.Get(span.Input), tokens.Get(span.Output)}, tokens.Response}
}

// Note takes a mapped span, in place of the oldest.
func (r *Recent) Note(s *span.Span) {
	if s.Type != span.TypeLLM || !s.Tokens.Has(span.Input) || s.Tokens.IsExact {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.calls) < mostRecent {
		r.calls = append(r.calls, recentCall{})
	}
	r.calls[r.next] = recentCallOf(s.Start, s.End, &s.Tokens)
	r.next = (r.next + 1) % mostRecent
}

// HasTwinOf reports whether a framework has a span around the call that a provider's client reports.
func (r *Recent) HasTwinOf(start, end uint64, tokens *span.Tokens) bool {
	if r == nil || !tokens.IsExact {
		return false
	}
	call := recentCallOf(start, end, tokens)
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range r.calls {
		other := &r.calls[i]
		if other.counts[span.Input] == call.counts[span.Input] && other.isAround(&call) {
			return true
		}
	}
	return false
}

// isAround goes by the response's id where both have one, and else by the output.
func (c *recentCall) isAround(inner *recentCall) bool {
	if c.response != 0 && inner.response != 0 {
		return c.response == inner.response && c.overlaps(inner.period)
	}
	return c.counts == inner.counts && c.contains(inner.period)
}
