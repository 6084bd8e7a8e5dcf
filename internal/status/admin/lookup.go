package admin

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"tracefixd/internal/status/account"
	"tracefixd/internal/status/report"
	"tracefixd/receiver/decode"
	"tracefixd/receiver/otlpin"
	"tracefixd/span"
)

// reading is the trace id that some text stands for.
type reading struct {
	ID span.TraceID
	// IsHashed says that ID is derived from the text, not spelled out in it.
	IsHashed bool
	// Doubt, if set, says why the text is more likely a mistake.
	Doubt string
	text  string
}

// readID reads an id as the receiver does, or else a traceparent.
func readID(text string) reading {
	header := strings.TrimLeft(strings.TrimPrefix(strings.ToLower(text), "traceparent"), `:= "'`)
	if id, _, ok := decode.Traceparent(header); ok {
		return reading{ID: id, text: id.String()}
	}
	id, isSpelled := otlpin.SpelledTraceID(text)
	r := reading{ID: id, IsHashed: !isSpelled, text: text}
	if r.IsHashed {
		r.ID = span.DeriveTraceID(text)
	}
	const full, short, shortestDashed = 32, 16, 28
	dashed := strings.Trim(strings.TrimPrefix(strings.TrimPrefix(header, "0x"), "urn:uuid:"), "{}")
	digits := strings.ReplaceAll(dashed, "-", "")
	switch {
	case r.ID.IsZero():
		r.Doubt = "No trace has this id: it stands for none."
	case strings.Trim(digits, "0123456789abcdef") != "":
	case digits != dashed && r.IsHashed && len(digits) >= shortestDashed:
		r.Doubt = "It looks like a UUID or a traceparent, with a character too few or too many."
	case digits == dashed && len(digits) != full && len(digits) != short:
		r.Doubt = fmt.Sprintf("It has %s, and a trace id has %d. If only zeros are missing in front, add them.",
			report.Plural(len(digits), "hex digit"), full)
	}
	return r
}

type unknownPage struct {
	frame
	reading
	HasHistory bool
	Sampling   string
	Verdict    report.Note
	Caveats    []string
}

// trace serves the page of whatever was pasted: a trace, the runs of a conversation, or what the id alone tells.
func (s *site) trace(w http.ResponseWriter, r *http.Request) {
	// The search box uses the query, which also takes ids that a path cannot hold, such as "a//b".
	text := r.PathValue("id")
	if text == "" {
		text = r.URL.Query().Get("id")
	}
	text = strings.Trim(strings.TrimSpace(text), `"'`)
	if text == "" {
		http.Redirect(w, r, "/", http.StatusSeeOther)
		return
	}
	top, read := s.frame("Trace "+text), readID(text)
	top.Query = text
	if s.History != nil {
		// Some producers hash even an id that looks like hex or a UUID.
		for _, id := range slices.Compact([]span.TraceID{read.ID, span.DeriveTraceID(text)}) {
			if !id.IsZero() && s.serveTrace(w, r, top, id) {
				return
			}
		}
		if s.History.List(account.Query{Key: runFilter{Conversation: text}.key}).Total > 0 {
			http.Redirect(w, r, "/runs?conversation="+url.QueryEscape(text), http.StatusSeeOther)
			return
		}
	}
	sampler := s.Sampler()
	page := unknownPage{frame: top, reading: read, HasHistory: s.History != nil, Sampling: describeSampler(sampler)}
	page.Verdict, page.Caveats = guessVerdict(sampler, read)
	s.render(w, http.StatusNotFound, "unknown.html", &page)
}
