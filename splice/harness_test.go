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

// rig drives a Splicer as the pipeline does, with a journal that it can restart from.
type rig struct {
	*Splicer
	config  Config
	now     time.Time
	journal []string
	floor   uint64
	sent    []*span.Span
	fates   [Duplicate + 1]int
}

func newRig(config Config) *rig {
	r := &rig{config: config, now: epoch}
	r.Splicer = New(config, true, r.settled)
	return r
}

func (r *rig) settled(o *Outcome) {
	if r.fates[o.Fate]++; o.Fate != Sent {
		return
	}
	s := &span.Span{}
	if s.Decode(o.Packed.Body) != nil || o.Edit.Apply(s) != nil {
		panic("unreadable span")
	}
	r.sent = append(r.sent, s)
}

func (r *rig) request(spans ...*span.Span) {
	origin := testOrigin.Pack()
	for _, s := range spans {
		a := Describe(s)
		a.Verdict, a.Packed = letterRules.Match(s), span.Packed{Origin: origin, Body: string(s.Append(nil))}
		r.Add(&a, r.now)
	}
	r.pass(0)
}

func (r *rig) pass(d time.Duration) {
	r.now = r.now.Add(d)
	r.Release(r.now)
	r.commit()
}

func (r *rig) commit() {
	position := uint64(len(r.journal))
	r.journal = append(r.journal, string(r.Journal(nil, position)))
	floor, _ := r.Floor()
	r.floor = min(floor, position+1)
}

func (r *rig) flush() {
	r.Flush(r.now)
	r.commit()
}

func (r *rig) restart() {
	r.Splicer = New(r.config, true, r.settled)
	for position := r.floor; position < uint64(len(r.journal)); position++ {
		if record := r.journal[position]; record != "" && r.Replay(record, position, r.now) != nil {
			panic("unreadable journal")
		}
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
			r.pass(r.config.Remember)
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
