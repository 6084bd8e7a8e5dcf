package admin

import (
	"fmt"

	"tracefixd/internal/status/account"
	"tracefixd/internal/status/report"
	"tracefixd/sampler"
	"tracefixd/span"
)

// guessVerdict returns the verdict on an id alone under the present settings, and what could have made it otherwise.
func guessVerdict(sa *sampler.Sampler, r reading) (verdict report.Note, caveats []string) {
	verdict = report.Note{Label: "sampled"}
	isOut, isPartial := !sa.Samples(&span.Span{TraceID: r.ID, TraceText: r.text}), sa.Rate > 0 && sa.Rate < 1
	if isOut {
		verdict = report.Note{Tone: report.Removed, Label: "sampled out"}
	}
	if isPartial && sa.Algorithm == sampler.LLMSDK && !r.IsHashed {
		verdict = report.Note{Tone: report.Warning, Label: "undecided", Detail: verdict.Label + " if it came with this very id"}
		caveats = append(caveats, "The llm-sdk algorithm decides by the readable id, which hex does not reveal. Look the trace up by that id.")
	}
	if isPartial && sa.Algorithm == sampler.W3C {
		caveats = append(caveats, "If its tracestate had an rv value, that decided in place of the id.")
	}
	if isOut && sa.Keep.Any() {
		caveats = append(caveats, "sampler.keep may have kept the run all the same.")
	}
	return verdict, caveats
}

// verdictOn tells what the sampler did to a remembered trace, whatever its settings are now.
func verdictOn(t *account.Trace) report.Note {
	var out, parked, all int
	for _, s := range t.Spans {
		if s.Fate != account.Rejected {
			all++
		}
		switch {
		case s.Recalled != "":
			return report.Note{Tone: report.Changed, Label: "recalled", Detail: "unsampled, and kept by sampler.keep." + report.Escape(s.Recalled)}
		case s.Fate == account.SampledOut:
			out++
		case s.Fate == account.Parked:
			parked++
		}
	}
	switch unsampled := out + parked; {
	case all == 0:
		return report.Note{}
	case unsampled == 0:
		return report.Note{Label: "sampled"}
	case unsampled < all:
		return report.Note{Tone: report.Warning, Label: "partly sampled", Detail: fmt.Sprintf("%d of its %d spans were not", unsampled, all)}
	case parked > 0:
		return report.Note{Tone: report.Warning, Label: "parked", Detail: "unsampled, in case sampler.keep wants the run"}
	}
	return report.Note{Tone: report.Removed, Label: "sampled out"}
}

func describeSampler(sa *sampler.Sampler) string {
	if sa.Rate == 1 {
		return "rate 1: every trace is kept"
	}
	return fmt.Sprintf("rate %g, algorithm %s", sa.Rate, sa.Algorithm)
}
