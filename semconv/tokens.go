package semconv

import (
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"tracefixd/span"
)

// moveTokens moves the counts to the span's Tokens, and says what they are to its trace.
func (r *reading) moveTokens() {
	s, tokens := r.span, &r.span.Tokens
	var read span.Usage
	for rest := r.found & (1<<totalTokens - 1); rest != 0; rest &= rest - 1 {
		f := field(bits.TrailingZeros64(rest))
		n := r.count(f)
		if n > 0 || f < textInput || r.isSecondPass() { // providers fill unused modalities with 0
			read.Set(span.Counter(f), n)
		}
	}
	if read.Reported != 0 {
		if !r.isSecondPass() {
			r.includeParts(&read)
		}
		for c, n := range read.All() {
			if !tokens.Has(c) {
				tokens.Set(c, n)
			}
		}
	}
	if len(r.config.Drop) > 0 {
		for c := range tokens.All() {
			if r.config.Drop.Match(fields[c].key) {
				tokens.Unset(c)
			}
		}
	}
	if tokens.Role == span.RoleUnknown {
		tokens.Role = r.role()
	}
	if tokens.Reported == 0 {
		return
	}
	tokens.Source = uint32(xxhash.Sum64String(s.Origin.Scope)*31 + xxhash.Sum64String(s.Name))
	if r.has(responseID) {
		tokens.Response = max(1, uint32(xxhash.Sum64String(r.text(responseID))))
	}
}

// includeParts adds the cache to the input and reasoning to the output, where they were left out.
func (r *reading) includeParts(u *span.Usage) {
	var parts span.Usage // adds without overflow
	parts.Add(span.Input, u.Get(span.CacheRead))
	parts.Add(span.Input, u.Get(span.CacheWrite))
	cache, reasoning := parts.Get(span.Input), u.Get(span.Reasoning)

	// What the producer's own total has beyond input and output shows what those lack.
	beyond := r.count(totalTokens) - u.Get(span.Input) - u.Get(span.Output)
	lacks := func(part int64) bool { return r.has(totalTokens) && (beyond == part || beyond == cache+reasoning) }

	if u.Has(span.Input) && (r.cacheLeftOut || cache > u.Get(span.Input) || lacks(cache)) {
		u.Add(span.Input, cache)
	}
	if u.Has(span.Output) && (reasoning > u.Get(span.Output) || lacks(reasoning) && beyond != cache) {
		u.Add(span.Output, reasoning)
	}
}

func (r *reading) role() span.Role {
	switch {
	case r.isSecondPass():
		return span.RoleFinal
	case r.isModelCall() || r.operation == nil && r.span.Type == span.TypeLLM:
		return span.RoleCall
	case !r.callsRemoteAgent():
		return span.RoleWrapper
	case r.signs&signServer != 0:
		return span.RoleCall
	default:
		// Older conventions gave agents in process the client kind too. A total is right for both.
		return span.RoleTotal
	}
}
