package splice

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"tracefixd/setting"
	"tracefixd/span"
)

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

// Rules by the first letter of a span's name: x is spliced, p is pruned, k is kept.
var letterRules = Rules{
	{Action: Keep, Name: setting.Globs{setting.MustGlob("k*")}},
	{Action: Splice, Name: setting.Globs{setting.MustGlob("x*")}},
	{Action: Prune, Name: setting.Globs{setting.MustGlob("p*")}},
}

var testOrigin = span.NewOrigin("shop", "test")

func testID(n int) (id span.ID) {
	binary.BigEndian.PutUint64(id[:], uint64(n))
	return id
}

func testSpan(trace, id, parent int, name string) *span.Span {
	start := uint64(epoch.UnixNano())
	s := &span.Span{Origin: testOrigin, ID: testID(id), Parent: testID(parent), Name: name, Start: start, End: start + uint64(time.Second)}
	binary.BigEndian.PutUint64(s.TraceID[8:], uint64(trace))
	return s
}

// rig drives a Splicer as the pipeline does, and keeps each trace's entries as the store would.
type rig struct {
	*Splicer
	config           Config
	now, lastRestart time.Duration
	traces           []*storedTrace
	sent             []*span.Span
	fates            [Duplicate + 1]int
	// evicts, if set, says before each step whether a trace is read back from its entries.
	evicts func() bool
}

type storedTrace struct {
	*Trace
	id      span.TraceID
	entries []string
}

func newRig(config Config) *rig {
	r := &rig{config: config}
	r.Splicer = New(config, r.decided)
	return r
}

func (r *rig) decided(o *Outcome) {
	r.fates[o.Fate]++
	if o.Fate == Sent {
		s := &span.Span{}
		s.Decode(o.Span.Own().Record)
		for _, attr := range o.Edit.Context {
			s.Attrs = append(s.Attrs, attr.Decode())
		}
		o.Edit.Apply(s)
		r.sent = append(r.sent, s)
	}
}

func (r *rig) trace(id span.TraceID) *storedTrace {
	for _, t := range r.traces {
		if t.id == id {
			return t
		}
	}
	r.traces = append(r.traces, &storedTrace{Trace: &Trace{}, id: id})
	return r.traces[len(r.traces)-1]
}

func (r *rig) request(spans ...*span.Span) {
	for _, s := range spans {
		packed := span.Borrowed{Origin: span.NoOrigin, Record: string(s.Append(nil))}
		r.Add(r.trace(s.TraceID).Trace, &Arrival{Span: packed, Verdict: letterRules.Match(s)}, r.now)
	}
	r.pass(0)
}

func (r *rig) pass(d time.Duration) {
	r.now += d
	r.each(func(t *Trace) bool { return r.Release(t, r.now) })
}

func (r *rig) flush() { r.each(r.Flush) }

func (r *rig) each(release func(*Trace) bool) {
	for _, t := range r.traces {
		for more := true; more; {
			more = release(t.Trace)
			t.entries = append(t.entries, string(t.Append(nil, false, noShare)))
		}
		if r.evicts != nil && r.evicts() {
			t.entries = []string{string(t.Append(nil, true, noShare))}
		}
		if r.evicts != nil && r.evicts() {
			r.reload(t)
		}
	}
}

func noShare(span.Shared) uint64 { return 0 }

func (r *rig) reload(t *storedTrace) {
	t.Trace = &Trace{}
	for _, entry := range t.entries {
		t.Apply(entry, nil, r.lastRestart)
	}
}

func (r *rig) restart() {
	r.lastRestart = r.now
	for _, t := range r.traces {
		r.reload(t)
	}
}

// parseTree reads "a(b c(d))" into spans by name. A name that ends in ? is a parent that is never sent.
func parseTree(text string) map[string]*span.Span {
	spans := map[string]*span.Span{}
	parents := []int{0}
	for token := range strings.FieldsSeq(strings.NewReplacer("(", " ( ", ")", " ) ").Replace(text)) {
		switch token {
		case "(":
			parents = append(parents, len(spans))
		case ")":
			parents = parents[:len(parents)-1]
		default:
			spans[token] = testSpan(1, len(spans)+1, parents[len(parents)-1], token)
		}
	}
	return spans
}

// printTree writes what was sent as parseTree reads it, with the reason after each span that was kept against a rule.
func printTree(sent []*span.Span) string {
	known := map[span.ID]bool{{}: true}
	for _, s := range sent {
		known[s.ID] = true
	}
	var below func(parent span.ID) string
	below = func(parent span.ID) string {
		var parts []string
		for _, s := range sent {
			if s.Parent != parent && (known[s.Parent] || !parent.IsZero()) {
				continue
			}
			part := s.Name
			if !known[s.Parent] {
				part = "?>" + part
			}
			if kept := s.Attrs.Str(span.KeyKept); kept != "" {
				part += ":" + kept
			}
			if tokens := s.Attrs.Get(span.UsagePrefix + "input_tokens"); tokens != nil {
				part += fmt.Sprintf("=%d", tokens.Int())
			}
			for _, e := range s.Events {
				if e.Name == span.EventRemovedFailure {
					part += "!"
				}
			}
			if children := below(s.ID); children != "" {
				part += "(" + children + ")"
			}
			parts = append(parts, part)
		}
		slices.Sort(parts)
		return strings.Join(parts, " ")
	}
	return below(span.ID{})
}

// play sends the spans of a script. Requests are separated by spaces, and the spans of one by commas.
// T lets the hold run out, F lets the skeleton be forgotten, and R restarts.
func play(spans map[string]*span.Span, script string) *rig {
	r := newRig(DefaultConfig())
	for step := range strings.FieldsSeq(script) {
		switch step {
		case "T":
			r.pass(r.config.Hold)
		case "F":
			r.traces = nil
		case "R":
			r.restart()
		default:
			var request []*span.Span
			for name := range strings.SplitSeq(step, ",") {
				request = append(request, spans[name])
			}
			r.request(request...)
		}
	}
	return r
}
