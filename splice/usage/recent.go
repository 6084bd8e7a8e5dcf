package usage

import (
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"tracefixd/span"
)

// Recent holds the latest model calls of all traces. Its zero value is ready, and it is safe for concurrent use.
//
// A provider's client traces itself unasked. Where a framework's tracer sets no current span,
// the client starts a trace of its own for a call that the framework's trace has too.
// Most senders have no such client, so the calls are many only while one of them is a client's.
type Recent struct {
	// IsSaved says that AppendUnsaved will be called. Set it first.
	IsSaved bool

	mu sync.Mutex
	// The older generation is forgotten whole when the newer is full.
	older, newer generation
	hasClient    atomic.Bool
	trials       trials
	hasTrial     atomic.Bool
	// turned is when Age last found the generations changed.
	turned    time.Duration
	hasTurned bool
	// unsaved counts the latest calls that AppendUnsaved has not had, and replaced lists the new forms of others.
	unsaved  int
	replaced []recentCall
}

// The calls of a generation, without and with clients.
const fewCalls, manyCalls = 4096, 65_536

// Note remembers a completed span, if it is a model call that another trace may have too.
// For a client's span, it returns the trace of any twin that has come with other figures.
func (r *Recent) Note(s *span.Span, service string) (toCorrect span.TraceID) {
	failed := s.Status == span.StatusError
	if s.Type != span.TypeLLM || !failed && !s.Tokens.Has(span.Input) {
		return toCorrect
	}
	outline := span.Outline{ID: s.ID, Parent: s.Parent, Start: s.Start, End: s.End, Failed: failed}
	call := recentCallOf(sideOf(s), s.TraceID, &outline, &s.Tokens)
	call.caller = callerOf(s, service)
	if s.Attrs.Get("gen_ai.response.id") == nil {
		call.response = 0 // a decoder's stand-in means nothing in another trace
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.HasClient() || r.same(&call) == nil { // a resend must not undo a pair
		r.add(&call)
	}
	switch {
	case call.side == byClient:
		if twin := r.twinOf(&call, false); twin != nil && twin.counts != call.counts {
			toCorrect = twin.run
		}
	case failed && !s.Parent.IsZero() && (call.side == byClientInside || call.isWrapped):
		r.replace(clientInside(s.TraceID))
	case call.side == byClientInside:
		r.trials.end(call.caller)
	}
	return toCorrect
}

// sideOf takes an instrumentation's span for a framework's, as it is to the client's own.
func sideOf(s *span.Span) side {
	switch {
	case !s.Tokens.IsExact:
		return byFramework
	case s.Parent.IsZero():
		return byClient
	}
	return byClientInside
}

// HasClient reports whether one of the calls is in a client's own trace. r may be nil.
func (r *Recent) HasClient() bool { return r != nil && r.hasClient.Load() }

func (r *Recent) add(call *recentCall) {
	if len(r.newer.calls) >= manyCalls || len(r.newer.calls) >= fewCalls && !r.HasClient() {
		r.turn()
	}
	r.newer.calls = append(r.newer.calls, *call)
	r.unsaved++
	if call.side == byClient {
		r.newer.hasClient = true
		r.hasClient.Store(true)
	}
}

// replace puts a call in the place of its earlier form, or else adds it.
func (r *Recent) replace(call recentCall) {
	earlier := r.same(&call)
	switch {
	case earlier == nil:
		r.add(&call)
	case earlier.run != call.run: // a client's call has been paired, and needs other keys
		earlier.isPaired = true
		r.add(&call)
	case *earlier != call:
		*earlier = call
		if r.IsSaved {
			r.replaced = append(r.replaced, call)
		}
	}
	if call.isPaired && call.side == byClient {
		r.newer.addTwinned(habit{call.caller, call.isWrapped})
	}
}

func (r *Recent) turn() {
	room := r.older.calls[:0]
	if cap(room) > 2*len(r.newer.calls) {
		room = nil
	}
	r.older, r.newer, r.hasTurned = r.newer, generation{calls: room}, true
	r.hasClient.Store(r.older.hasClient)
}

// Age ends the trials that have lasted the given time, and while calls are many, forgets those held so long. Call it often.
func (r *Recent) Age(now, hold time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trials.age(now, hold)
	r.hasTrial.Store(len(r.trials.open) > 0)
	if !r.hasTurned && len(r.newer.calls) >= fewCalls && now-r.turned >= hold {
		r.turn()
	}
	if r.hasTurned {
		r.turned, r.hasTurned = now, false
	}
}

// under yields the calls that may have a key, the latest first. They are valid until the next add.
func (r *Recent) under(k key) iter.Seq[*recentCall] {
	return func(yield func(*recentCall) bool) {
		if k.kind != noKey && r.newer.under(k, yield) {
			r.older.under(k, yield)
		}
	}
}

// same returns the remembered form of a call, or nil.
func (r *Recent) same(call *recentCall) *recentCall {
	for other := range r.under(call.spanKey()) {
		if other.id == call.id && other.period == call.period {
			return other
		}
	}
	return nil
}

// AppendUnsaved encodes the calls that were added or replaced since it was last called.
func (r *Recent) AppendUnsaved(b []byte) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	saved := max(len(r.older.calls)+len(r.newer.calls)-r.unsaved, 0)
	for _, calls := range [...][]recentCall{r.older.calls, r.newer.calls} {
		for i := saved; i < len(calls); i++ {
			b = calls[i].append(b)
		}
		saved = max(saved-len(calls), 0)
	}
	for i := range r.replaced {
		b = r.replaced[i].append(b)
	}
	r.unsaved, r.replaced = 0, r.replaced[:0]
	return b
}

// Apply adds what AppendUnsaved wrote. It must come before any other call.
func (r *Recent) Apply(encoded []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for ; len(encoded) >= savedSize; encoded = encoded[savedSize:] {
		r.replace(readRecentCall(encoded))
	}
	r.unsaved, r.replaced = 0, nil
}
