package usage

import (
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
	mu sync.Mutex
	// The older generation is forgotten whole when the newer is full.
	older, newer generation
	hasClient    atomic.Bool
	// turned is when Age last found the generations changed.
	turned    time.Duration
	hasTurned bool
	// unsaved counts the latest calls that AppendUnsaved has not had.
	unsaved int
}

// The calls of a generation, without and with clients.
const fewCalls, manyCalls = 4096, 65_536

// generation is a hash table of calls. A call that changes is added again, and hides its earlier form.
type generation struct {
	calls []recentCall
	// latest has, for each side, key and bucket, the position of its latest call plus 1.
	latest    [sides][keyCount][buckets]int32
	hasClient bool
}

const buckets = 1024

// Note remembers a mapped span, if it is a model call that another trace may have too.
func (r *Recent) Note(s *span.Span) {
	failed := s.Status == span.StatusError
	if s.Type != span.TypeLLM || !s.Tokens.Has(span.Input) && !failed || s.Tokens.IsExact && !s.Parent.IsZero() {
		return
	}
	call := recentCallOf(s.Start, s.End, failed, &s.Tokens)
	r.mu.Lock()
	defer r.mu.Unlock()
	if call.side == byFramework || r.find(byClient, &call, call.isSame) == nil { // a resend must not undo its fate
		r.add(&call)
	}
}

// HasClient reports whether one of the calls is in a client's own trace. r may be nil.
func (r *Recent) HasClient() bool { return r != nil && r.hasClient.Load() }

// add copies call, which must not be one that find has returned.
func (r *Recent) add(call *recentCall) {
	if len(r.newer.calls) >= manyCalls || len(r.newer.calls) >= fewCalls && !r.HasClient() {
		r.turn()
	}
	g := &r.newer
	for k, key := range call.keys() {
		if key != noKey {
			latest := &g.latest[call.side][k][key%buckets]
			call.earlier[k], *latest = *latest, int32(len(g.calls)+1)
		}
	}
	g.calls = append(g.calls, *call)
	r.unsaved++
	if call.side == byClient {
		g.hasClient = true
		r.hasClient.Store(true)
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

// Age forgets calls that have been held for the given time, while there are many. Call it often.
func (r *Recent) Age(now, hold time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.hasTurned && len(r.newer.calls) >= fewCalls && now-r.turned >= hold {
		r.turn()
	}
	if r.hasTurned {
		r.turned, r.hasTurned = now, false
	}
}

// find returns the latest call of a side that shares a key with like and fits, or nil. It is valid until the next add.
// It looks at fewCalls of a bucket at most, which only a flood of calls with one output fills.
func (r *Recent) find(of side, like *recentCall, fits func(*recentCall) bool) *recentCall {
	for _, g := range [...]*generation{&r.newer, &r.older} {
		for k, key := range like.keys() {
			at := g.latest[of][k][key%buckets]
			for tried := 0; key != noKey && at != 0 && tried < fewCalls; tried++ {
				call := &g.calls[at-1]
				if fits(call) {
					return call
				}
				at = call.earlier[k]
			}
		}
	}
	return nil
}

// AppendUnsaved encodes the calls that were added since it was last called.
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
	r.unsaved = 0
	return b
}

// Apply adds what AppendUnsaved wrote. It must come before any other call.
func (r *Recent) Apply(encoded []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for ; len(encoded) >= savedSize; encoded = encoded[savedSize:] {
		r.add(new(readRecentCall(encoded)))
	}
	r.unsaved = 0
}
