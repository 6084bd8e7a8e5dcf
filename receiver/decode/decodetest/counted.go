package decodetest

import (
	"fmt"

	"tracefixd/span"
)

// Counted sums the tokens that the distinct spans count, as "input/output", then
// " r", " w" and " t" with cache reads, cache writes and reasoning unless they are 0.
// Wrappers count nothing, and a total counts what its children do not.
func Counted(spans []*span.Span) string {
	spans = Distinct(spans)
	var sum span.Usage
	below := map[spanKey]span.Usage{}
	for _, s := range spans {
		if s.Tokens.Role == span.RoleCall || s.Tokens.Role == span.RoleSettled {
			siblings := below[spanKey{s.TraceID, s.Parent}]
			siblings.AddAll(&s.Tokens.Usage)
			below[spanKey{s.TraceID, s.Parent}] = siblings
			sum.AddAll(&s.Tokens.Usage)
		}
	}
	for _, s := range spans {
		if s.Tokens.Role == span.RoleTotal {
			children := below[spanKey{s.TraceID, s.ID}]
			for c, n := range s.Tokens.All() {
				sum.Add(c, max(n-children.Get(c), 0))
			}
		}
	}
	if sum.Reported == 0 {
		return ""
	}
	text := fmt.Appendf(nil, "%d/%d", sum.Get(span.Input), sum.Get(span.Output))
	for i, c := range [...]span.Counter{span.CacheRead, span.CacheWrite, span.Reasoning} {
		if n := sum.Get(c); n > 0 {
			text = fmt.Appendf(text, " %c%d", "rwt"[i], n)
		}
	}
	return string(text)
}
