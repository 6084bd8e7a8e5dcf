package llmsdk

import (
	"encoding/binary"
	"slices"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// Exports are cumulative, so a span that one cannot stitch yet comes again in
// the next. It is held in its own trace meanwhile, and the export that places
// it withdraws that copy. If none does, the copy leaves when it is due.

// The hints of held spans and of withdrawals.
const (
	// hintHeld has the span's fingerprint.
	hintHeld = "held"
	// hintPlaced says that a held span needs no mending.
	hintPlaced = "placed"
	// hintWithdrawn is repeated, with a fingerprint each.
	hintWithdrawn = "withdrawn"
)

// maxNesting bounds the traces that one span is withdrawn from, which keeps deep chains linear.
const maxNesting = 16

// fingerprint names a span in any trace. Take it before a shared id is replaced.
func fingerprint(s *span.Span) int64 {
	const odd = 0x9E3779B97F4A7C15
	return int64((binary.LittleEndian.Uint64(s.ID[:])*odd+s.Start)*odd + s.End)
}

// hold makes r wait for a later export. It triggers only so that its repeats are dropped.
func (r *record) hold(wait span.Wait, hints span.Attrs) {
	hints.Add(hintHeld, span.Int(r.fingerprint))
	r.part = span.Part{Mender: formatName, Wait: wait, Trigger: true, Hints: hints}
	r.Part = &r.part
}

// withdrawals has a memo for each trace that an earlier export may have left copies in.
type withdrawals struct {
	memos   []*span.Span
	byTrace map[span.TraceID]*span.Span
}

func (w *withdrawals) add(r *record, from traceName) {
	memo := w.byTrace[from.id]
	if memo == nil {
		memo = newMemo(r.Span, nil)
		memo.TraceID, memo.TraceText, memo.ID, memo.Start, memo.End = from.id, from.text, r.ID, r.Start, r.End
		memo.Part.Wait, memo.Part.Trigger = span.WaitMoment, true
		if w.byTrace == nil {
			w.byTrace = map[span.TraceID]*span.Span{}
		}
		w.byTrace[from.id], w.memos = memo, append(w.memos, memo)
	}
	memo.Part.Hints.Add(hintWithdrawn, span.Int(r.fingerprint))
}

// send gives the memos position 0, as they are no records of the request.
func (w *withdrawals) send(sink decode.Sink) {
	for _, memo := range w.memos {
		sink.Span(0, memo)
	}
}

func isHeld(s *span.Span) bool { return s.Part.Hints.Get(hintHeld) != nil }

func isWithdrawal(s *span.Span) bool { return s.Part.Memo && s.Part.Hints.Get(hintWithdrawn) != nil }

// mend settles the held spans of a trace, and leaves the rest to mendRun.
func mend(parts []*span.Span) (ready, waiting []*span.Span) {
	if slices.ContainsFunc(parts, func(s *span.Span) bool { return isHeld(s) || isWithdrawal(s) }) {
		parts = dropSuperseded(parts)
	}
	anyDue := slices.ContainsFunc(parts, func(s *span.Span) bool { return s.Part.Due && isHeld(s) })
	rest := make([]*span.Span, 0, len(parts))
	var placed, held []*span.Span
	for _, s := range parts {
		switch leaves := s.Part.Due || anyDue && s.Part.Wait != span.WaitRemember; {
		case isHeld(s) && !leaves:
			held = append(held, s)
		case s.Part.Hints.Get(hintPlaced) != nil:
			placed = append(placed, s)
		default:
			rest = append(rest, s)
		}
	}
	if len(rest) > 0 {
		ready, waiting = mendRun(rest)
	}
	return append(ready, placed...), append(waiting, held...)
}

// dropSuperseded drops withdrawals, and the copies that they or a later copy make needless.
// Only what came later supersedes, so the last export's copy is never lost.
func dropSuperseded(parts []*span.Span) []*span.Span {
	kept := slices.Clone(parts)
	copies := map[int64][]int{}
	drop := func(name int64) {
		for _, at := range copies[name] {
			kept[at] = nil
		}
		delete(copies, name)
	}
	for at, s := range parts {
		if isWithdrawal(s) {
			for _, hint := range s.Part.Hints {
				drop(hint.Int())
			}
			kept[at] = nil
		}
		if s.Part.Memo {
			continue
		}
		name := fingerprint(s)
		if hint := s.Part.Hints.Get(hintHeld); hint != nil {
			name = hint.Int()
		}
		if earlier := copies[name]; len(earlier) > 0 {
			if first := parts[earlier[0]]; repeats(s, first) {
				kept[at] = nil // the first stays, or a timer would renew its wait for ever
				continue
			} else if isHeld(s) || isHeld(first) {
				drop(name)
			}
		}
		copies[name] = append(copies[name], at)
	}
	return slices.DeleteFunc(kept, func(s *span.Span) bool { return s == nil })
}

// repeats reports a held copy that tells nothing new.
func repeats(s, first *span.Span) bool {
	return isHeld(s) && isHeld(first) && s.ID == first.ID && s.Parent == first.Parent && s.Part.Wait == first.Part.Wait &&
		s.Tokens.Reported&^first.Tokens.Reported == 0
}
