package langsmith

import (
	"cmp"
	"slices"
	"strings"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// An update need not name its trace, so each run is put together in a provisional group of its own.
// A run that names only its parent asks the parent's group for the trace.
const (
	// kindQuestion has the id of the child that asks.
	kindQuestion = "question"
	// kindAnswer has the trace.
	kindAnswer = "answer"
	// kindSent has a sentRun.
	kindSent = "sent"
	// kindHeadStart is the timer that a root's own timer follows.
	kindHeadStart = "head start"
)

func groupOf(run span.ID) decode.Group { return decode.Group{Mender: formatName, Key: run} }

func note(kind string, o outline) *span.Memo { return decode.NewMemo(kind, span.WaitHold, o.facts) }

// hold makes s a fragment in its run's group.
func (d *decoder) hold(s *span.Span, r *run) {
	wait := span.WaitHold
	switch {
	case r.end == 0:
		wait = span.WaitRemember
	case !r.isCreate && r.hasType && r.start != 0 && !r.trace.IsZero():
		wait = span.WaitMoment // its create would add only the inputs
		if r.parent.IsZero() {
			wait = span.WaitBatch // it must outlast the root's timers
		}
	}
	at := cmp.Or(r.end, r.start, 1)
	s.ID, s.Parent, s.Start, s.End = r.id, r.parent, at, at
	groupOf(r.id).Enter(s, wait, decode.WriteFacts(r.facts))
	s.Part.Trigger = true
	if r.trace.IsZero() && !r.parent.IsZero() {
		d.sink.Memo(groupOf(r.parent).Address(note(kindQuestion, outline{id: r.id}), true))
	}
}

// fragment is a create or an update, mapped and stripped.
type fragment struct {
	outline
	span *span.Span
}

// mend makes one span of a run's fragments, once it has ended, its trace is known, and an update has had time to come.
func mend(parts []*span.Span, memos []*span.Memo) (mended span.Mended) {
	fragments := readFragments(parts)
	var whole outline
	for i := range fragments {
		whole.update(&fragments[i].outline)
	}
	for _, m := range memos {
		var o outline
		decode.ReadFacts(m.Facts, o.facts)
		whole.trace = cmp.Or(whole.trace, o.trace)
	}
	isDue := slices.ContainsFunc(parts, func(s *span.Span) bool { return s.Part.Due })
	if whole.isCreate && whole.parent.IsZero() || isDue {
		whole.trace = cmp.Or(whole.trace, whole.above, whole.self)
	}
	answer(&mended, memos, whole.trace)

	isOver := slices.ContainsFunc(memos, func(m *span.Memo) bool { return m.Kind == decode.KindTimer && m.Due })
	sent := slices.IndexFunc(memos, func(m *span.Memo) bool { return m.Kind == kindSent })
	switch {
	case len(parts) == 0:
	case sent >= 0:
		var run sentRun
		decode.ReadFacts(memos[sent].Facts, run.facts)
		whole.trace = run.trace
		late := merge(fragments, &whole)
		if run.amend(late) {
			mended.Made, mended.Memos = []*span.Span{late}, []*span.Memo{run.memo()}
		}
	case !isDue && !isOver:
		mended.Waiting = parts
		if whole.isCreate && whole.end != 0 && !whole.trace.IsZero() {
			awaitUpdate(&mended, fragments, whole.parent.IsZero())
		}
	case !whole.hasType && !whole.isCreate, whole.start == 0 && whole.end == 0:
		mended.Rejected = 1
	default:
		s := merge(fragments, &whole)
		mended.Made, mended.Memos = []*span.Span{s}, []*span.Memo{remember(s).memo()}
	}
	return mended
}

// awaitUpdate starts the timer of a whole run, since an update may follow even a create that has its end.
// A root's children get a head start, because its totals cannot count what comes after it.
func awaitUpdate(mended *span.Mended, fragments []fragment, isRoot bool) {
	timer := decode.NewTimer(span.WaitMoment)
	switch {
	case len(fragments) == 1 && fragments[0].span.Type == span.TypeLLM && !fragments[0].hasResult:
		timer.Wait = span.WaitBatch
	case isRoot && !slices.ContainsFunc(mended.Memos, func(m *span.Memo) bool { return m.Kind == kindHeadStart }):
		timer.Kind = kindHeadStart
	}
	if !slices.ContainsFunc(mended.Memos, func(m *span.Memo) bool { return m.Wait == timer.Wait && !m.Due }) {
		mended.Memos = append(mended.Memos, timer)
	}
}

// readFragments returns the first create, and then the updates in order of arrival.
func readFragments(parts []*span.Span) (fragments []fragment) {
	for _, s := range parts {
		f := fragment{span: s}
		decode.ReadFacts(s.Part.Hints, f.facts)
		switch {
		case !f.isCreate:
			fragments = append(fragments, f)
		case len(fragments) == 0 || !fragments[0].isCreate:
			fragments = slices.Insert(fragments, 0, f)
		case f.end != 0: // a repeat, with its update
			fragments[0] = f
		}
	}
	return fragments
}

// answer tells the children that have asked, if the trace is known, and keeps the other memos.
func answer(mended *span.Mended, memos []*span.Memo, trace span.TraceID) {
	for _, m := range memos {
		if m.Kind != kindQuestion || trace.IsZero() {
			mended.Memos = append(mended.Memos, m)
			continue
		}
		var child outline
		decode.ReadFacts(m.Facts, child.facts)
		reply := note(kindAnswer, outline{trace: trace})
		reply.Wait = span.WaitRemember // the child may run for long
		mended.Forwarded = append(mended.Forwarded, groupOf(child.id).Address(reply, true))
	}
}

// merge starts from the latest fragment that was mapped with the run's type, and adds what the others have.
func merge(fragments []fragment, whole *outline) *span.Span {
	base := 0
	for i := range fragments {
		if fragments[i].hasType {
			base = i
		}
	}
	s := fragments[base].span.Clone()
	s.Origin, s.Part = fragments[0].span.Origin, nil
	whole.place(s)
	if whole.end == 0 {
		s.End = s.Start
		decode.MarkUnfinished(s)
	}
	isModelCall, hasTokens := s.Type == span.TypeLLM, false
	for i, f := range slices.Backward(fragments) {
		if isModelCall && !hasTokens && f.span.Tokens.Reported != 0 {
			s.Tokens, hasTokens = f.span.Tokens, true
		}
		if i == base {
			continue
		}
		// What the fragment was taken for must not retype the run.
		f.span.Attrs = slices.DeleteFunc(f.span.Attrs, func(a span.Attr) bool {
			return a.Key == span.OwnPrefix+"type" || !isModelCall && !f.hasType && strings.HasPrefix(a.Key, "gen_ai.")
		})
		decode.Merge(s, f.span)
	}
	return s
}
