package pipeline

import (
	"math"
	"time"

	"tracefixd/internal/status/account"
	"tracefixd/internal/status/metrics"
	"tracefixd/receiver/assemble"
	"tracefixd/receiver/decode"
	"tracefixd/sampler"
	"tracefixd/span"
	"tracefixd/span/view"
	"tracefixd/splice"
)

// stagesOfBranch runs the assembler and the splicer on one branch of its worker's trace.
type stagesOfBranch struct {
	*worker
	route     route // sampled or metered
	assembler *assemble.Assembler
	splicer   *splice.Splicer
	observer  observer

	labeller
	record     []byte
	origin     *span.Origin // the latest that was packed, as packedAs
	packedAs   span.PackedOrigin
	isReported bool
}

// observer is told what happens to the spans of a branch.
type observer interface {
	assembling()
	mended(was, s *span.Span)
	merged(was *span.Span)
	decided(o *splice.Outcome)
}

func newStagesOfBranch(w *worker, to route) *stagesOfBranch {
	b := &stagesOfBranch{worker: w, route: to, observer: sender{w}, labeller: labeller{isOn: w.options.Usage != nil}}
	if to != sampled {
		b.observer = meter{w}
	}
	b.assembler = assemble.New(w.assemble, b)
	b.splicer = splice.New(w.splice, b.decided)
	return b
}

// state returns where the branch is in the trace at hand.
func (b *stagesOfBranch) state() **branch {
	if b.route == sampled {
		return &b.trace.sampled
	}
	return &b.trace.unsampled
}

// add gives the branch an item of a request.
func (b *stagesOfBranch) add(it *item, record span.Borrowed) {
	b.trace.active = b.now
	if !it.isPart {
		b.addToTree(splice.Arrival{Span: record, Verdict: it.verdict, Labels: it.labels}, b.now)
		return
	}
	ensure(b.state()).parts.Add(record, b.now)
	if it.isSpan {
		b.observer.assembling()
	}
}

func (b *stagesOfBranch) addToTree(a splice.Arrival, arrived time.Duration) {
	const large = 64
	tree := &ensure(b.state()).tree
	if b.route != sampled {
		a.Span = a.Span.OnlyOutline()
		if a.Labels == "" && a.Span.Outline().Role == span.RoleUnknown {
			a.Verdict.Action = splice.Splice // only its place in the tree matters
		}
	}
	b.trace.isGrowing = b.trace.isGrowing || tree.Spans() > large && tree.IsWhole() && tree.Waiting() == 0

	waiting := tree.Waiting()
	b.isReported = false
	if b.guard(func() { b.splicer.Add(tree, &a, arrived) }) || b.isReported || tree.Waiting() > waiting {
		return
	}
	outline := a.Span.Outline()
	asItCame := span.Edit{ID: outline.ID, Parent: outline.Parent, Counted: a.Span.Tokens().Usage}
	b.decided(&splice.Outcome{Outline: outline, Span: a.Span, Labels: a.Labels, Edit: asItCame})
}

func (b *stagesOfBranch) expireParts() {
	if state := *b.state(); state != nil {
		b.assembler.Expire(&state.parts, b.now)
	}
}

func (b *stagesOfBranch) mendParts(v *visit) {
	state := *b.state()
	if state == nil {
		return
	}
	b.assembler.Release(&state.parts, b.now)
	for _, wait := range v.hurry {
		b.assembler.Hurry(&state.parts, b.now, wait)
	}
	if (v.flush|v.flushParts)&b.route != 0 {
		b.assembler.Flush(&state.parts, b.now, !b.options.Output.outlastsFlush())
	}
}

// releaseSpans decides the spans that can go, and reports whether there are more of those.
func (b *stagesOfBranch) releaseSpans(isComplete bool, flush route) (more bool) {
	state := *b.state()
	if state == nil || state.tree.Waiting() == 0 {
		return false
	}
	tree := &state.tree
	if tree.IsOversized() && !tree.IsWhole() {
		b.noisyLog.Warn().Stringer("trace", b.id).
			Msg("more than 32MiB of one trace's spans wait, so some go before splice.hold is over; a lower one avoids that")
	}
	ok := b.guard(func() {
		switch {
		case flush&b.route != 0:
			more = b.splicer.Flush(tree)
		case isComplete:
			more = b.splicer.Release(tree, b.now)
		case tree.IsOversized():
			b.splicer.Flush(tree)
		}
	})
	if !ok {
		b.splicer.Bypass(tree)
	}
	return more
}

// guard reports false if a bug made f panic. That must cost no other trace anything.
func (b *stagesOfBranch) guard(f func()) (ok bool) {
	defer func() {
		if cause := recover(); cause != nil {
			b.Panicked(cause)
		}
	}()
	f()
	return true
}

// Panicked logs a bug.
func (b *stagesOfBranch) Panicked(cause any) {
	decode.LogPanic(b.noisyLog.Error(), cause).Stringer("trace", b.id).
		Msg("a run met a bug in tracefixd, and its spans are sent without being mended")
}

// Ready takes a span from the assembler.
func (b *stagesOfBranch) Ready(was, s *span.Span, arrived time.Duration) {
	b.observer.mended(was, s)
	if s.Origin != b.origin {
		b.origin, b.packedAs = s.Origin, s.Origin.Pack()
	}
	b.record = s.Append(b.record[:0])
	a := splice.Arrival{Span: span.Borrowed{Origin: b.packedAs, Record: view.String(b.record)}}
	a.Verdict = b.stages.Load().judge(s, b.route)
	if isRecalled := s.Attrs.Get(sampler.KeyReason) != nil; !isRecalled { // that was metered while it was parked
		a.Labels = b.labelsOf(s, s.Origin.Service(), b.route)
	}
	b.addToTree(a, arrived)
}

// Merged takes a part that has gone into another span.
func (b *stagesOfBranch) Merged(was *span.Span) { b.observer.merged(was) }

// Rejected counts records of which a Mender could make no span.
func (b *stagesOfBranch) Rejected(mender string, count int) {
	b.delta.reject(mender, "unreadable", int64(count))
}

// decided takes a span from the splicer.
func (b *stagesOfBranch) decided(o *splice.Outcome) {
	b.trace.active = b.now
	b.observer.decided(o)
	b.isReported = true
	if o.Labels != "" && b.options.Usage != nil {
		b.options.Usage.Observe(o.Labels, &o.Edit.Counted, time.Duration(o.End-o.Start), o.Twin)
	}
}

// sender observes the sampled branch: it sends the spans, counts them, and writes their account.
type sender struct{ *worker }

func (s sender) assembling() { s.delta.move(metrics.Holding, metrics.Assembling) }

func (s sender) mended(was, mended *span.Span) {
	s.delta.move(metrics.Assembling, metrics.Holding)
	if s.options.Account != nil {
		s.events.Mended(account.RefOf(was), mended)
	}
}

func (s sender) merged(was *span.Span) {
	s.delta.drop(metrics.Assembling, metrics.Merged, 1)
	if s.options.Account != nil {
		s.events.Decided(account.RefOf(was), account.Merged, 0, nil, 0)
	}
}

var fates = [...]account.Fate{
	splice.Sent: account.Sent, splice.Spliced: account.Spliced,
	splice.Pruned: account.Pruned, splice.Duplicate: account.Duplicate,
}

func (s sender) decided(o *splice.Outcome) {
	if o.Fate == splice.Sent {
		s.outgoing.Add(o.Span, &o.Edit)
	}
	s.delta.countOutcome(o)
	if s.options.Account != nil {
		ref := account.Ref{TraceID: s.id, ID: o.ID, Start: o.Start, End: o.End}
		s.events.Decided(ref, fates[o.Fate], o.Rule, &o.Edit, s.position)
	}
}

// meter observes the unsampled branch, whose spans were counted when they came. It watches for costly runs.
type meter struct{ *worker }

func (meter) assembling()            {}
func (meter) mended(_, _ *span.Span) {}
func (meter) merged(*span.Span)      {}

func (m meter) decided(o *splice.Outcome) {
	if o.Edit.Counted.Reported == 0 {
		return
	}
	state := m.trace.unsampled
	for _, c := range [...]span.Counter{span.Input, span.Output} {
		state.tokens += min(o.Edit.Counted.Get(c), math.MaxInt64-state.tokens)
	}
	if last := len(m.costly) - 1; m.Sampler().Keep.IsCostly(state.tokens) && (last < 0 || m.costly[last] != m.id) {
		m.costly = append(m.costly, m.id)
	}
}
