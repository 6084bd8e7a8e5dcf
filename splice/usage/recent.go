package usage

import (
	"encoding/binary"
	"sync"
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
	// turned is when Age last found the generations changed.
	turned    time.Duration
	hasTurned bool
	// unsaved counts the latest calls that AppendUnsaved has not had.
	unsaved int
}

// The calls of a generation, without and with clients.
const fewCalls, manyCalls = 4096, 65_536

// generation is a hash table of calls by their input.
type generation struct {
	calls []recentCall
	// latest has, for each bucket, the position of its latest call plus 1.
	latest    [1024]int32
	hasClient bool
}

type recentCall struct {
	period
	counts   [2]int64
	response uint32
	// earlier is the position of the call before it in its bucket, plus 1.
	earlier  int32
	isClient bool
}

func recentCallOf(start, end uint64, tokens *span.Tokens) recentCall {
	counts := [2]int64{tokens.Get(span.Input), tokens.Get(span.Output)}
	return recentCall{period: period{start, end}, counts: counts, response: tokens.Response, isClient: tokens.IsExact}
}

// Note remembers a mapped span, if it is a model call.
func (r *Recent) Note(s *span.Span) {
	if s.Type != span.TypeLLM || !s.Tokens.Has(span.Input) || s.Tokens.IsExact && !s.Parent.IsZero() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.add(recentCallOf(s.Start, s.End, &s.Tokens))
	r.unsaved++
}

func (r *Recent) add(call recentCall) {
	if len(r.newer.calls) >= manyCalls || len(r.newer.calls) >= fewCalls && !r.hasClient() {
		r.turn()
	}
	g := &r.newer
	g.hasClient = g.hasClient || call.isClient
	if call.isClient { // it is nobody's twin, and stays out of the buckets
		g.calls = append(g.calls, call)
		return
	}
	bucket := g.bucketOf(&call)
	call.earlier = *bucket
	g.calls = append(g.calls, call)
	*bucket = int32(len(g.calls))
}

func (g *generation) bucketOf(call *recentCall) *int32 {
	return &g.latest[uint64(call.counts[span.Input])%uint64(len(g.latest))]
}

func (r *Recent) turn() {
	room := r.older.calls[:0]
	if cap(room) > 2*len(r.newer.calls) {
		room = nil
	}
	r.older, r.newer, r.hasTurned = r.newer, generation{calls: room}, true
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

func (r *Recent) hasClient() bool { return r.older.hasClient || r.newer.hasClient }

// HasTwinOf reports whether a framework has a span around the call that a provider's client reports.
func (r *Recent) HasTwinOf(start, end uint64, tokens *span.Tokens) bool {
	if r == nil || !tokens.IsExact {
		return false
	}
	call := recentCallOf(start, end, tokens)
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.newer.hasAround(&call) || r.older.hasAround(&call)
}

// hasAround looks at fewCalls at most, which only a flood of calls with one input fills.
func (g *generation) hasAround(call *recentCall) bool {
	at := *g.bucketOf(call)
	for range fewCalls {
		if at == 0 {
			break
		}
		if g.calls[at-1].isAround(call) {
			return true
		}
		at = g.calls[at-1].earlier
	}
	return false
}

// isAround goes by the response's id where both have one, and else by the output.
func (c *recentCall) isAround(inner *recentCall) bool {
	if c.counts[span.Input] != inner.counts[span.Input] {
		return false
	}
	if c.response != 0 && inner.response != 0 {
		return c.response == inner.response && c.overlaps(inner.period)
	}
	return c.counts == inner.counts && c.contains(inner.period)
}

// A call is saved as five words. The last has its response, and this bit.
const savedCall, savedIsClient = 5 * 8, 1 << 32

// AppendUnsaved encodes the calls that were noted since it was last called.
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

func (c *recentCall) append(b []byte) []byte {
	last := uint64(c.response)
	if c.isClient {
		last |= savedIsClient
	}
	for _, word := range [...]uint64{c.start, c.end, uint64(c.counts[span.Input]), uint64(c.counts[span.Output]), last} {
		b = binary.LittleEndian.AppendUint64(b, word)
	}
	return b
}

// Apply adds what AppendUnsaved wrote.
func (r *Recent) Apply(encoded []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for ; len(encoded) >= savedCall; encoded = encoded[savedCall:] {
		word := func(i int) uint64 { return binary.LittleEndian.Uint64(encoded[8*i:]) }
		r.add(recentCall{
			period: period{word(0), word(1)}, counts: [2]int64{int64(word(2)), int64(word(3))},
			response: uint32(word(4)), isClient: word(4)&savedIsClient != 0,
		})
	}
}
