package decodetest

import (
	"bytes"
	"slices"

	"tracefixd/span"
)

type groupKey struct {
	trace span.TraceID
	group span.ID
}

type group struct {
	trace span.TraceID
	parts []*span.Span
}

func (d *Daemon) assemble(spans []*span.Span) {
	d.t.Helper()
	var triggered []*group
	seen := map[*group]bool{}
	for _, s := range spans {
		if s.Part == nil {
			d.Sent = append(d.Sent, s)
			continue
		}
		if s.Part.Mender != d.Format.Name {
			d.t.Fatalf("a part names the mender %q", s.Part.Mender)
		}
		key := groupKey{s.TraceID, s.Part.Group}
		g := d.byKey[key]
		if g == nil {
			g = &group{trace: s.TraceID}
			d.byKey[key], d.groups = g, append(d.groups, g)
		}
		g.parts = append(g.parts, s)
		if s.Part.Trigger && !seen[g] {
			seen[g], triggered = true, append(triggered, g)
		}
	}
	for _, g := range triggered {
		d.mend(g, nil)
	}
}

// Expire makes the parts with one of the given waits due.
func (d *Daemon) Expire(waits ...span.Wait) *Daemon {
	d.t.Helper()
	for _, g := range d.groups {
		if slices.ContainsFunc(g.parts, func(s *span.Span) bool { return slices.Contains(waits, s.Part.Wait) }) {
			d.mend(g, waits)
		}
	}
	return d
}

// Waiting counts the parts that wait.
func (d *Daemon) Waiting() (spans, memos int) {
	for _, g := range d.groups {
		n := countSpans(g.parts)
		spans, memos = spans+n, memos+len(g.parts)-n
	}
	return spans, memos
}

func countSpans(parts []*span.Span) (n int) {
	for _, s := range parts {
		if s.Part == nil || !s.Part.Memo {
			n++
		}
	}
	return n
}

func (d *Daemon) mend(g *group, due []span.Wait) {
	d.t.Helper()
	stored := map[*span.Span][]byte{}
	for _, s := range g.parts {
		s.Part.Due = slices.Contains(due, s.Part.Wait)
		stored[s] = s.Append(nil)
	}
	given := countSpans(g.parts)
	ready, waiting := d.Format.Mend(g.parts)
	if made := countSpans(ready) + countSpans(waiting); made > given {
		d.t.Fatalf("the mender made %d spans of %d", made, given)
	}
	g.parts = nil
	for _, s := range waiting {
		before, old := stored[s]
		switch {
		case s.Part == nil || !old && !s.Part.Memo:
			d.t.Fatalf("the mender made a waiting span %s that is no memo", s.ID)
		case old && !bytes.Equal(before, s.Append(nil)):
			d.t.Fatalf("the mender changed the waiting part %s", s.ID)
		case s.Part.Due:
			ready = append(ready, s)
		default:
			g.parts = append(g.parts, s.Clone())
		}
	}
	for _, s := range ready {
		if s.Part != nil && s.Part.Memo {
			continue
		}
		if s.TraceID != g.trace {
			d.t.Fatalf("the mender moved span %s to another trace", s.ID)
		}
		s.Part = nil
		d.Sent = append(d.Sent, s)
	}
}
