package admin

import (
	"fmt"

	"tracefixd/internal/status/account"
	"tracefixd/internal/status/report"
	"tracefixd/receiver/decode"
	"tracefixd/sampler"
	"tracefixd/span"
)

// reading is a trace id that some text may stand for.
type reading struct {
	ID span.TraceID
	// Hashed says that ID is derived from the text, not spelled out in it.
	Hashed bool
}

// readID returns the likelier reading first. Some producers hash even an id that looks like hex or a UUID.
func readID(text string) []reading {
	derived := reading{span.DeriveTraceID(text), true}
	if id := decode.TraceID(text); id != derived.ID {
		return []reading{{ID: id}, derived}
	}
	return []reading{derived}
}

// guess is the sampler's verdict on an id alone.
type guess struct {
	reading
	Verdict report.Note
}

// guessVerdicts returns the verdicts under the present settings, and what could have made them otherwise.
func guessVerdicts(sa *sampler.Sampler, text string, readings []reading) (guesses []guess, caveats []string) {
	if len(text) == len(readings[0].ID.String()) {
		readings = readings[:1] // what looks like a trace id in hex is one
	}
	anyOut := false
	for _, r := range readings {
		verdict := report.Note{Label: "sampled"}
		if !sa.Samples(&span.Span{TraceID: r.ID, TraceText: text}) {
			verdict, anyOut = report.Note{Tone: report.Removed, Label: "sampled out"}, true
		}
		if sa.Algorithm == sampler.LLMSDK && !r.Hashed && sa.Rate > 0 && sa.Rate < 1 {
			verdict = report.Note{Tone: report.Warning, Label: "undecided", Detail: verdict.Label + " if it came with this very id"}
			caveats = append(caveats, "The llm-sdk algorithm decides by the readable id, which hex does not reveal. Look the trace up by that id.")
		}
		guesses = append(guesses, guess{r, verdict})
	}
	if sa.Algorithm == sampler.W3C && sa.Rate > 0 && sa.Rate < 1 {
		caveats = append(caveats, "If its tracestate had an rv value, that decided in place of the id.")
	}
	if anyOut && sa.Keep.Any() {
		caveats = append(caveats, "sampler.keep may have kept the run all the same.")
	}
	return guesses, caveats
}

// verdictOn tells what the sampler did to a remembered trace, whatever its settings are now.
func verdictOn(t *account.Trace) report.Note {
	var out, parked int
	for _, s := range t.Spans {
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
	case unsampled == 0:
		return report.Note{Label: "sampled"}
	case unsampled < len(t.Spans):
		return report.Note{Tone: report.Warning, Label: "partly sampled", Detail: fmt.Sprintf("%d of its %d spans were not", unsampled, len(t.Spans))}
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
