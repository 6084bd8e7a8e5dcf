package account

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/span/wire"
)

// Book puts events together into traces. Its zero value is ready.
type Book struct {
	traces map[span.TraceID]*Trace
	events int
}

func (e Events) sizeAt(offset int) int { return 4 + int(binary.LittleEndian.Uint32(e[offset:])) }

// each calls visit for the events in a buffer.
func (e Events) each(visit func(trace span.TraceID, event []byte)) {
	for len(e) > 0 {
		end := e.sizeAt(0)
		visit(span.TraceID(e[5:]), e[4:end])
		e = e[end:]
	}
}

// Read applies events, and keeps nothing of the buffer.
func (b *Book) Read(events Events) { events.each(b.apply) }

// Take removes and returns the traces that take selects, in the order of their last events.
func (b *Book) Take(take func(*Trace) bool) []*Trace {
	var taken []*Trace
	maps.DeleteFunc(b.traces, func(_ span.TraceID, t *Trace) bool {
		goes := take(t)
		if goes && len(t.Spans) > 0 {
			taken = append(taken, t)
		}
		return goes
	})
	slices.SortFunc(taken, func(a, b *Trace) int { return cmp.Compare(a.recent, b.recent) })
	return taken
}

func (b *Book) apply(id span.TraceID, event []byte) {
	t := b.traces[id]
	if t == nil {
		if t = (&Trace{ID: id, byKey: map[key]*Span{}}); b.traces == nil {
			b.traces = map[span.TraceID]*Trace{}
		}
		b.traces[id] = t
	}
	b.events++
	t.recent = b.events
	r := wire.NewReader(string(event[1+len(id):]))
	k := readKey(&r)
	switch s := t.byKey[k]; {
	case event[0] == received:
		t.receive(s, k, &r)
	case s == nil: // it came before the history began
	case event[0] == mended:
		t.mend(s, &r)
	default:
		t.decide(s, &r)
	}
}

func readKey(r *wire.Reader) (k key) {
	r.Fill(k.id[:])
	k.start, k.end = r.Fixed64(), r.Fixed64()
	return k
}

func readLooks(r *wire.Reader, s *Span) {
	s.Type = span.Type(r.Uint())
	r.Bools(&s.Failed, &s.ParentElsewhere)
	s.Repairs, s.Name = span.Repairs(r.Uint()), r.String()
}

func (t *Trace) receive(known *Span, k key, r *wire.Reader) {
	s := &Span{ID: k.id, Start: k.start, End: k.end}
	r.Fill(s.Parent[:])
	readLooks(r, s)
	fate := Fate(r.Uint())
	s.Service, s.Dialect, s.Recalled = r.String(), r.String(), r.String()
	for r.More() {
		s.Stripped = append(s.Stripped, r.String())
	}
	switch {
	case known == nil:
		s.Fate, known = fate, s
		t.byKey[k], t.Spans = s, append(t.Spans, s)
	case known.Fate == Parked && s.Recalled != "":
		known.Fate, known.Recalled = fate, s.Recalled
	}
	if fate == Waiting {
		t.waiting++
		known.waiting++
	}
}

// mend moves one waiting copy of part to the key that it has from now on. The old key stays, for other copies.
func (t *Trace) mend(part *Span, r *wire.Reader) {
	k := readKey(r)
	s := t.byKey[k]
	part.waiting = max(part.waiting-1, 0)
	isLastCopy := part.Fate == Waiting && part.waiting == 0
	switch exists := s != nil && s.key() == k; {
	case !exists && isLastCopy:
		s = part
	case !exists:
		s = &Span{Parent: part.Parent, Service: part.Service, Dialect: part.Dialect, Stripped: part.Stripped, Recalled: part.Recalled}
		t.Spans = append(t.Spans, s)
	case s == part || !isLastCopy:
	case s.Fate == Merged: // the part takes the place of the one that went into it
		part.Fate, s.Fate = Merged, Waiting
	default:
		part.Fate, s.absorbed = Merged, part
	}
	t.byKey[k], s.ID, s.Start, s.End = s, k.id, k.start, k.end
	if s.waiting++; s.Fate == Waiting {
		readLooks(r, s)
	}
}

func (t *Trace) decide(s *Span, r *wire.Reader) {
	t.waiting, s.waiting = max(t.waiting-1, 0), max(s.waiting-1, 0)
	fate, rule := Fate(r.Uint()), int(r.Uint())
	isRepeat := fate == Duplicate || fate == Merged
	if part := s.absorbed; isRepeat && part != nil {
		if s.absorbed = nil; fate == Duplicate {
			part.Fate, part.Copies = Duplicate, part.Copies+1
		}
		return
	}
	if fate == Duplicate {
		s.Copies++
	}
	if isRepeat && (s.Fate != Waiting || s.waiting > 0) { // the span's fate is that of another copy
		if fate == Merged {
			s.MergedCopies++
		}
		return
	}
	if s.Fate, s.Rule = fate, rule; fate != Sent {
		return
	}
	r.Fill(s.SentID[:])
	r.Fill(s.SentParent[:])
	s.Kept = span.Kept(r.Uint())
	s.Repairs |= span.Repairs(r.Uint())
	s.Position = r.Uint()
	s.Usage = span.Usage{}
	for fields := tagged.Read(r.Rest()); fields.Next(); { // what it counted, and what it inherited
		var usage span.Usage
		usage.Read(fields.Text())
		s.Usage.AddAll(&usage)
	}
}
