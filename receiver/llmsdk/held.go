package llmsdk

import (
	"encoding/binary"
	"slices"

	"tracefixd/span"
)

// Exports are cumulative, so a span that one cannot stitch yet comes again in
// the next. It is held in its own trace meanwhile, and the export that stitches
// it withdraws that copy. If none does, the copy leaves when it is due.

// The hints of held spans.
const (
	// hintHeld has the span's fingerprint.
	hintHeld = "held"
	// hintStitched says that a held span needs no mending.
	hintStitched = "placed"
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

// withdrawals are the memos that drop the copies which earlier exports may have left. Their facts are fingerprints.
type withdrawals struct {
	memos   []*span.Memo
	byTrace map[span.TraceID]*span.Memo
}

func (w *withdrawals) add(r *record, from traceName) {
	m := w.byTrace[from.id]
	if m == nil {
		if w.byTrace == nil {
			w.byTrace = map[span.TraceID]*span.Memo{}
		}
		m = &span.Memo{
			TraceID: from.id, TraceText: from.text, Mender: formatName,
			Wait: span.WaitHold, Trigger: true, Kind: kindWithdrawal,
		}
		w.byTrace[from.id], w.memos = m, append(w.memos, m)
	}
	m.Facts.Add("withdrawn", span.Int(r.fingerprint))
}

func isHeld(s *span.Span) bool { return s.Part.Hints.Get(hintHeld) != nil }

// mendTrace sorts out the held spans of a trace, and leaves the rest to mendRun.
func mendTrace(parts []*span.Span, memos []*span.Memo) span.Mended {
	var withdrawn, others []*span.Memo
	for _, m := range memos {
		if m.Kind == kindWithdrawal {
			withdrawn = append(withdrawn, m)
		} else {
			others = append(others, m)
		}
	}
	if len(withdrawn) > 0 || slices.ContainsFunc(parts, isHeld) {
		parts = dropSuperseded(parts, withdrawn)
	}
	anyDue := slices.ContainsFunc(parts, func(s *span.Span) bool { return s.Part.Due && isHeld(s) })
	rest := make([]*span.Span, 0, len(parts))
	var stitched, held []*span.Span
	for _, s := range parts {
		leaves := s.Part.Due || anyDue && s.Part.Wait == span.WaitHold
		switch {
		case isHeld(s) && !leaves:
			held = append(held, s)
		case s.Part.Hints.Get(hintStitched) != nil:
			stitched = append(stitched, s)
		default:
			rest = append(rest, s)
		}
	}
	mended := mendRun(rest, others)
	mended.Ready = append(mended.Ready, stitched...)
	mended.Waiting = append(mended.Waiting, held...)
	if len(withdrawn) > 0 { // for an older export that this one has overtaken
		mended.Memos = append(mended.Memos, withdrawn[len(withdrawn)-1])
	}
	return mended
}

// dropSuperseded drops the copies that a withdrawal or a later copy makes needless.
func dropSuperseded(parts []*span.Span, withdrawn []*span.Memo) []*span.Span {
	kept := slices.Clone(parts)
	copies, isWithdrawn := map[int64][]int{}, map[int64]bool{}
	for _, m := range withdrawn {
		for _, fact := range m.Facts {
			isWithdrawn[fact.Int()] = true
		}
	}
	for at, s := range parts {
		if s.Part.Fragment {
			continue
		}
		name := fingerprint(s)
		if hint := s.Part.Hints.Get(hintHeld); hint != nil {
			name = hint.Int()
		}
		if isWithdrawn[name] {
			kept[at] = nil
			continue
		}
		if earlier := copies[name]; len(earlier) > 0 {
			if first := parts[earlier[0]]; repeats(s, first) {
				kept[at] = nil // the first stays, or a timer would renew its wait for ever
				continue
			} else if isHeld(s) || isHeld(first) {
				for _, at := range earlier {
					kept[at] = nil
				}
				delete(copies, name)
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
