package account

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/span/view"
)

// Book puts events together into traces. Its zero value is ready.
type Book struct {
	traces map[span.TraceID]*Trace
	events int
}

// Read applies entries, and keeps nothing of them.
func (b *Book) Read(entries []Entry) {
	if b.traces == nil {
		b.traces = map[span.TraceID]*Trace{}
	}
	for i := range entries {
		e := &entries[i]
		if e.Run != nil && e.Run.Is(Provisional) {
			continue
		}
		if b.traces[e.ID] == nil {
			b.traces[e.ID] = newTrace(e.ID)
		}
		b.events++
		b.traces[e.ID].recent = b.events
		b.traces[e.ID].readEntry(view.String(e.Events))
	}
}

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

// readEntry applies the fields of an entry, and keeps no view into them.
func (t *Trace) readEntry(entry string) {
	var position uint64
	var received, arrivals int64
	var latest decision // as it would be for the span of the latest event
	for r := tagged.Read(strings.Clone(entry)); r.Next(); {
		switch r.Number() {
		case entryPosition:
			position = r.Uint()
		case entryReceived:
			received = int64(r.Uint())
		case eventReceived:
			s, _ := t.readArrival(r.Text())
			if s.Recalled == "" && s.Fate != Rejected {
				arrivals++
			}
			latest = s.removal()
			t.receive(s)
		case eventMended:
			s, was := t.readArrival(r.Text())
			latest = s.removal()
			t.mend(s, was)
		case eventRemoved:
			latest.fate = Fate(r.Uint())
			t.decide(latest, position)
		case eventDecided:
			t.decide(readDecision(r.Text()), position)
		case eventLoss:
			t.readLoss(r.Text())
		case eventJournalEnd:
			t.cutOffAt(r.Uint())
		case eventGap:
			t.gaps = append(t.gaps, readGap(r.Text()))
		}
	}
	if received > 0 {
		t.Forgotten += max(received-arrivals-t.received, 0)
		t.received = received
	}
}

// readArrival returns the span in an event, and the part that it was mended from.
func (t *Trace) readArrival(event string) (s *Span, was Ref) {
	ref, rest := readRef(event)
	s = &Span{
		ID: ref.ID, Start: ref.Start, End: ref.End, Parent: span.ID(view.Bytes(rest[arrivalParent:])),
		Type: span.Type(rest[arrivalType]), Fate: Fate(rest[arrivalFate]),
		Failed: rest[arrivalFlags]&flagFailed != 0, ParentElsewhere: rest[arrivalFlags]&flagParentElsewhere != 0,
	}
	for r := tagged.Read(rest[arrivalFields:]); r.Next(); {
		switch r.Number() {
		case spanName:
			s.Name = r.Text()
		case spanService:
			s.Service = r.Text()
		case spanRepairs:
			s.Repairs = span.Repairs(r.Uint())
		case spanDialect:
			s.Dialect = r.Text()
		case spanStripped:
			s.Stripped = append(s.Stripped, r.Text())
		case spanRule:
			s.matched = append(s.matched, Rule{Number: int(r.Uint())})
		case spanRuleText:
			t.noteRule(&s.matched[len(s.matched)-1], r.Text())
		case spanReason:
			s.Recalled = r.Text()
		case spanWas:
			was, _ = readRef(r.Text())
		}
	}
	if s.Fate == Rejected {
		s.Rejection, s.Recalled = s.Recalled, ""
	}
	return s, was
}

func (t *Trace) noteRule(rule *Rule, text string) {
	if t.ruleTexts == nil {
		t.ruleTexts = map[int]string{}
	}
	rule.Text, t.ruleTexts[rule.Number] = text, text
}

// ruleOf returns the rule with a number as it was when it matched s, or else the ancestor that s is pruned with.
func (t *Trace) ruleOf(s *Span, number int) Rule {
	for _, rule := range s.matched {
		if rule.Number == number {
			return rule
		}
	}
	return Rule{number, t.ruleTexts[number]}
}

func (t *Trace) receive(s *Span) {
	known, fate := t.byRef[s.ref()], s.Fate
	switch {
	case fate == Rejected: // it may lack what tells it from others
		t.Spans = append(t.Spans, s)
	case known == nil:
		known = s
		t.byRef[s.ref()], t.Spans = s, append(t.Spans, s)
	case known.Fate == Parked && s.Recalled != "":
		known.Fate, known.Recalled, known.matched = fate, s.Recalled, s.matched
	}
	if fate == Waiting {
		t.waiting++
		known.waiting++
	}
}

// mend moves one waiting copy of a part to the Ref that it has from now on. The old one stays, for other copies.
func (t *Trace) mend(to *Span, was Ref) {
	part, ref := t.byRef[was], to.ref()
	if part == nil { // it came before the history began
		return
	}
	s := t.byRef[ref]
	part.waiting = max(part.waiting-1, 0)
	isLastCopy := part.Fate == Waiting && part.waiting == 0
	switch exists := s != nil && s.ref() == ref; {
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
	t.byRef[ref], s.ID, s.Start, s.End = s, ref.ID, ref.Start, ref.End
	s.waiting++
	if s.Fate == Waiting {
		s.Name, s.Type, s.Failed, s.ParentElsewhere = to.Name, to.Type, to.Failed, to.ParentElsewhere
		s.Repairs, s.matched = to.Repairs, append(to.matched, s.matched...)
	}
}

// decision is a decided event.
type decision struct {
	Ref
	fate Fate
	rule int
	edit span.Edit
}

func (s *Span) removal() (d decision) {
	d.Ref = s.ref()
	if len(s.matched) > 0 {
		d.rule = s.matched[0].Number
	}
	return d
}

func readDecision(event string) (d decision) {
	d.Ref, event = readRef(event)
	d.fate = Fate(event[0])
	for r := tagged.Read(event[1:]); r.Next(); {
		switch r.Number() {
		case spanRule:
			d.rule = int(r.Uint())
		case sentID:
			d.edit.ID = span.ReadID(r)
		case sentParent:
			d.edit.Parent = span.ReadID(r)
		case sentKept:
			d.edit.Kept = span.Kept(r.Uint())
		case spanRepairs:
			d.edit.Repairs = span.Repairs(r.Uint())
		case sentUsage:
			var usage span.Usage
			usage.Read(r.Text())
			d.edit.Counted.AddAll(&usage)
		}
	}
	return d
}

func (t *Trace) decide(d decision, position uint64) {
	s, fate := t.byRef[d.Ref], d.fate
	if s == nil { // it came before the history began
		return
	}
	t.waiting, s.waiting = max(t.waiting-1, 0), max(s.waiting-1, 0)
	isRepeat := fate == Duplicate || fate == Merged
	if part := s.absorbed; isRepeat && part != nil {
		s.absorbed = nil
		if fate == Duplicate {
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
	s.Fate, s.Rule = fate, t.ruleOf(s, d.rule)
	if fate == Sent {
		s.SentID, s.SentParent, s.Position = cmp.Or(d.edit.ID, s.ID), d.edit.Parent, position
		s.Kept, s.Usage, s.isCutOff = d.edit.Kept, d.edit.Counted, false
		s.Repairs |= d.edit.Repairs
	}
}
