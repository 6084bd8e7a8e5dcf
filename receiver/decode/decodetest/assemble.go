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
	memos []*span.Memo
}

// assemble takes memos whose After counts spans.
func (d *Daemon) assemble(spans []*span.Span, memos []*span.Memo) {
	d.t.Helper()
	var triggered []*group
	seen := map[*group]bool{}
	find := func(key groupKey, mender string, trigger bool) *group {
		if mender != d.Format.Name {
			d.t.Fatalf("a part or memo names the mender %q", mender)
		}
		g := d.byKey[key]
		if g == nil {
			g = &group{trace: key.trace}
			d.byKey[key], d.groups = g, append(d.groups, g)
		}
		if trigger && !seen[g] {
			seen[g], triggered = true, append(triggered, g)
		}
		return g
	}
	for i := 0; i < len(spans) || len(memos) > 0; {
		if len(memos) > 0 && (memos[0].After <= i || i == len(spans)) {
			m := cloneMemo(memos[0])
			g := find(groupKey{m.TraceID, m.Group}, m.Mender, m.Trigger)
			m.After = len(g.parts)
			g.memos, memos = append(g.memos, m), memos[1:]
			continue
		}
		if s := spans[i]; s.Part == nil {
			d.Sent = append(d.Sent, s)
		} else {
			g := find(groupKey{s.TraceID, s.Part.Group}, s.Part.Mender, s.Part.Trigger)
			g.parts = append(g.parts, s)
		}
		i++
	}
	for _, g := range triggered {
		d.mend(g, nil)
	}
}

// Expire makes the parts and memos with one of the given waits due.
func (d *Daemon) Expire(waits ...span.Wait) *Daemon {
	d.t.Helper()
	for _, g := range d.groups {
		if slices.ContainsFunc(g.parts, func(s *span.Span) bool { return slices.Contains(waits, s.Part.Wait) }) ||
			slices.ContainsFunc(g.memos, func(m *span.Memo) bool { return slices.Contains(waits, m.Wait) }) {
			d.mend(g, waits)
		}
	}
	return d
}

// Waiting counts the spans that wait, and the memos and fragments.
func (d *Daemon) Waiting() (spans, memos int) {
	for _, g := range d.groups {
		memos += len(g.memos)
		for _, s := range g.parts {
			if s.Part.Fragment {
				memos++
			} else {
				spans++
			}
		}
	}
	return spans, memos
}

func (d *Daemon) mend(g *group, due []span.Wait) {
	d.t.Helper()
	stored := map[*span.Span][]byte{}
	for _, s := range g.parts {
		s.Part.Due = slices.Contains(due, s.Part.Wait)
		stored[s] = s.Append(nil)
	}
	for _, m := range g.memos {
		m.Due = slices.Contains(due, m.Wait)
	}
	mended := d.Format.Mend(slices.Clone(g.parts), slices.Clone(g.memos))
	stays := map[*span.Span]bool{}
	for _, s := range mended.Waiting {
		switch {
		case !bytes.Equal(stored[s], s.Append(nil)):
			d.t.Fatalf("the mender made or changed the waiting part %s", s.ID)
		case !s.Part.Due:
			stays[s] = true
		case !s.Part.Fragment:
			mended.Ready = append(mended.Ready, s)
		}
	}
	d.keep(g, stays, mended.Memos)
	for _, s := range mended.Ready {
		if stored[s] == nil || s.Part.Fragment || s.TraceID != g.trace {
			d.t.Fatalf("the ready span %s is new, a fragment, or in another trace", s.ID)
		}
		s.Part = nil
		d.Sent = append(d.Sent, s)
	}
	made := Sink{Map: d.Map}
	for _, s := range mended.Made {
		made.Span(0, s)
	}
	if len(made.Rejected) > 0 {
		d.t.Fatalf("the mender made invalid spans: %v", made.Rejected)
	}
	d.Rejected = append(d.Rejected, make([]Rejection, mended.Rejected)...)
	d.assemble(made.Spans, mended.Forwarded)
}

// keep leaves in g the parts that stay and the memos that are not due, in order of arrival.
func (d *Daemon) keep(g *group, stays map[*span.Span]bool, memos []*span.Memo) {
	var parts []*span.Span
	keptBefore := make([]int, len(g.parts)+1)
	for i, s := range g.parts {
		if stays[s] {
			parts = append(parts, s.Clone())
		}
		keptBefore[i+1] = len(parts)
	}
	isNew := map[*span.Memo]bool{}
	for _, m := range memos {
		isNew[m] = true
	}
	var kept []*span.Memo
	for _, m := range g.memos {
		if isNew[m] && !m.Due {
			m.After = keptBefore[m.After]
			kept = append(kept, m)
		}
		delete(isNew, m)
	}
	for _, m := range memos {
		if isNew[m] {
			m = cloneMemo(m)
			m.After = len(parts)
			kept = append(kept, m)
		}
	}
	g.parts, g.memos = parts, kept
}
