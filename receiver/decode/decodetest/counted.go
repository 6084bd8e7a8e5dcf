package decodetest

import (
	"fmt"

	"tracefixd/span"
	"tracefixd/splice"
)

// Counted sums the tokens that splice has the spans count, as "input/output", then
// " r", " w" and " t" with cache reads, cache writes and reasoning unless they are 0.
func Counted(spans []*span.Span) string {
	var sum span.Usage
	splicer := splice.New(splice.DefaultConfig(), func(o *splice.Outcome) { sum.AddAll(&o.Edit.Counted) })
	traces := map[span.TraceID]*splice.Trace{}
	for _, s := range spans {
		if traces[s.TraceID] == nil {
			traces[s.TraceID] = &splice.Trace{}
		}
		splicer.Add(traces[s.TraceID], &splice.Arrival{Span: span.Borrowed(pack(s))}, 0)
	}
	for _, trace := range traces {
		for trace.Waiting() > 0 {
			splicer.Flush(trace)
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
