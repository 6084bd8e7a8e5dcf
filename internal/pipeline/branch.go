package pipeline

import (
	"cmp"
	"math"
	"time"

	"tracefixd/internal/status/account"
	"tracefixd/internal/status/metrics"
	"tracefixd/receiver/assemble"
	"tracefixd/receiver/decode"
	"tracefixd/sampler"
	"tracefixd/semconv"
	"tracefixd/setting"
	"tracefixd/span"
	"tracefixd/span/view"
	"tracefixd/splice"
)

// branchWorker runs the assembler and the splicer on one branch of its worker's trace.
// The sampled branch sends its spans, counts them and writes their account. The other only works out tokens.
type branchWorker struct {
	*worker
	route     route // sampled or metered
	assembler *assemble.Assembler
	splicer   *splice.Splicer

	labeller
	mapping  semconv.Scratch
	record   []byte
	origin   *span.Origin // the latest that was packed, as packedAs
	packedAs span.PackedOrigin
	// isReported says that the span that is being added has met its fate.
	isReported bool
}

func newBranchWorker(w *worker, to route) *branchWorker {
	b := &branchWorker{worker: w, route: to, labeller: labeller{isOn: w.options.Usage != nil}}
	b.assembler = assemble.New(w.assemble, b)
	b.splicer = splice.New(w.splice, b.decided)
	b.splicer.Recent = &w.recentCalls
	b.splicer.OnOneCall = func(tool uint64) { w.withdrawMeasure(tool) }
	b.splicer.OnExecution = w.measureExecution
	return b
}

// state returns where the branch is in the trace at hand.
func (b *branchWorker) state() **branch {
	if b.route == sampled {
		return &b.trace.sampled
	}
	return &b.trace.unsampled
}

// add gives the branch an item of a request.
func (b *branchWorker) add(it *item, record span.Borrowed) {
	b.trace.active, b.trace.began = b.now, cmp.Or(b.trace.began, b.now)
	if !it.isPart {
		b.addToTree(&splice.Arrival{Span: record, Verdict: it.verdict, Labels: it.labels}, b.now)
		return
	}
	b.trace.ensure(b.state()).parts.Add(record, b.now)
	if it.isSpan && b.route == sampled {
		b.delta.move(metrics.Holding, metrics.Assembling)
	}
}

func (b *branchWorker) addToTree(a *splice.Arrival, arrived time.Duration) {
	const large = 64
	tree := &b.trace.ensure(b.state()).tree
	if by := b.options.KeepStartedBy; by > 0 && b.now < b.splice.Remember && a.Span.Outline().Start <= by {
		a.Verdict = splice.Verdict{Action: splice.Keep, DemotedAction: splice.Keep}
	}
	if b.route != sampled {
		a.Span = a.Span.OnlyOutline()
		if a.Labels == "" && a.Span.Outline().Role == span.RoleUnknown {
			a.Verdict.Action = splice.Splice // only its place in the tree matters
		}
	}
	b.trace.isGrowing = b.trace.isGrowing || tree.Spans() > large && tree.IsWhole() && tree.Waiting() == 0

	waiting := tree.Waiting()
	b.isReported = false
	ok := b.Survives(func() { b.splicer.Add(tree, a, arrived) })
	if ok || b.isReported || tree.Waiting() > waiting {
		return
	}
	// A bug has kept the span out of the tree.
	outline := a.Span.Outline()
	asItCame := span.Edit{ID: outline.ID, Parent: outline.Parent, Counted: a.Span.Tokens().Usage}
	b.decided(&splice.Outcome{Outline: outline, Span: a.Span, Labels: a.Labels, Edit: asItCame})
}

func (b *branchWorker) expireParts() {
	if state := *b.state(); state != nil {
		b.assembler.Expire(&state.parts, b.now)
	}
}

func (b *branchWorker) mendParts(v *visit) {
	state := *b.state()
	if state == nil {
		return
	}
	b.assembler.Release(&state.parts, b.now)
	for _, wait := range v.hurry {
		b.assembler.Hurry(&state.parts, b.now, wait)
	}
	if v.flushesParts(b.route) {
		b.assembler.Flush(&state.parts, b.now, v.isFinal)
	}
}

// releaseSpans decides the spans that can go, and reports whether there are more of those.
func (b *branchWorker) releaseSpans(isComplete bool, v *visit) (more bool) {
	state := *b.state()
	if state == nil || state.tree.Waiting() == 0 {
		return false
	}
	tree := &state.tree
	if tree.IsOversized() && !tree.IsWhole() {
		b.noisyLog.Warn().Stringer("trace", b.id).Stringer("limit", setting.Size(splice.MaxWaiting)).
			Msg("too many of one trace's spans wait, so some go before splice.hold is over; a lower one avoids that")
	}
	b.splicer.IsStopping = v.flushesParts(b.route)
	switch {
	case v.flush&b.route != 0:
		more = b.splicer.FlushAtStop(tree)
	case isComplete && (b.route == sampled && b.trace.isSettling || state.parts.ExpectsMore(tree.Has)):
		more = b.splicer.ReleaseOverdue(tree, b.now)
	case isComplete:
		more = b.splicer.Release(tree, b.now)
	case tree.IsOversized():
		b.splicer.Flush(tree)
	}
	return more
}

// bypass sends all that waits in the branch as it came.
func (b *branchWorker) bypass() {
	if state := *b.state(); state != nil {
		b.assembler.Bypass(&state.parts, b.now)
		b.splicer.Bypass(&state.tree)
	}
}

// Mended takes a span from the assembler.
func (b *branchWorker) Mended(was, s *span.Span, arrived time.Duration) {
	if b.route == sampled {
		b.delta.move(metrics.Assembling, metrics.Holding)
	}
	if s.Origin != b.origin {
		b.origin, b.packedAs = s.Origin, s.Origin.Pack()
	}
	stages := b.stages.Load()
	stages.mapper.Complete(s, b.splice.Inherit, &b.mapping)
	service := s.Origin.Service()
	b.noteCall(s, service)
	b.record = s.Append(b.record[:0])
	a := splice.Arrival{Span: span.Borrowed{Origin: b.packedAs, Record: view.String(b.record)}}
	a.Verdict, a.HasWaited = stages.judge(s, b.route), decode.IsUnfinished(s)
	if isRecalled := s.Attrs.Get(sampler.KeyReason) != nil; !isRecalled { // that was metered while it was parked
		a.Labels = b.labelsOf(s, service, b.route)
	}
	if b.options.Account != nil {
		var arrival account.Arrival
		stages.describeArrival(&arrival, s, service, a.Verdict)
		b.noteMended(was, &arrival)
	}
	b.addToTree(&a, arrived)
}

// Merged takes a part that has gone into another span.
func (b *branchWorker) Merged(was *span.Span) {
	if b.route == sampled {
		b.delta.drop(metrics.Assembling, metrics.Merged, 1)
	}
	if b.writesAccount() {
		b.events.Decided(account.RefOf(was), account.Merged, 0, nil)
	}
}

func (b *branchWorker) writesAccount() bool { return b.route == sampled && b.options.Account != nil }

// Rejected counts records of which a Mender could make no span.
func (b *branchWorker) Rejected(mender string, count int) {
	b.delta.reject(mender, "unreadable", int64(count))
}

// Overflowed logs that the assembler has had to hurry.
func (b *branchWorker) Overflowed() {
	b.noisyLog.Warn().Stringer("trace", b.id).
		Msg("too many records wait for the rest of their run, so the oldest are mended with what has come")
}

// decided takes a span from the splicer.
func (b *branchWorker) decided(o *splice.Outcome) {
	b.trace.active = b.now
	if b.route == sampled {
		b.send(o)
	} else {
		b.watchCost(o)
	}
	b.isReported = true
	if b.options.Usage != nil {
		b.meter(o, b.options.Usage)
	}
}

func (b *branchWorker) meter(o *splice.Outcome, usage *metrics.Usage) {
	if o.Refund != nil {
		usage.Observe(o.Labels, o.Agent, o.Refund, 0, true)
	}
	if o.Labels == "" {
		return
	}
	isUnmeasured := o.IsUnmeasured
	switch {
	case o.IsCutOff:
		b.holdMeasure(o)
		isUnmeasured = true
	case o.Key != 0:
		isUnmeasured = !b.withdrawMeasure(o.Key) || isUnmeasured
	}
	usage.ObserveSpan(o.Labels, o.Agent, o.Span, o.Edit.Counted, isUnmeasured)
}

var fates = [...]account.Fate{
	splice.Sent: account.Sent, splice.Spliced: account.Spliced,
	splice.Pruned: account.Pruned, splice.Duplicate: account.Duplicate,
}

func (b *branchWorker) send(o *splice.Outcome) {
	if o.Fate == splice.Sent {
		if b.outgoing.IsEmpty() {
			b.outgoingPolicy = b.trace.policy
		} else if b.outgoingPolicy != b.trace.policy {
			b.outgoingPolicy = 0
		}
		b.outgoing.Add(o.Span, &o.Edit)
		b.hasSent = true
	}
	b.delta.countOutcome(o)
	switch {
	case !b.writesAccount():
	case o.IsImmediate:
		b.events.Removed(fates[o.Fate])
	default:
		ref := account.Ref{ID: o.ID, Start: o.Start, End: o.End}
		if o.IsDemoted {
			var demoted span.Span
			demoted.Decode(o.Span.Record)
			b.events.Mended(ref, &account.Arrival{Span: &demoted})
		}
		b.events.Decided(ref, fates[o.Fate], o.Rule, &o.Edit)
	}
}

// watchCost notes an unsampled run that passes sampler.keep.tokens_over or cost_over.
func (b *branchWorker) watchCost(o *splice.Outcome) {
	if o.Spent == nil || o.Spent.Reported == 0 {
		return
	}
	state := b.trace.unsampled
	for _, c := range [...]span.Counter{span.Input, span.Output} {
		state.tokens += min(o.Spent.Get(c), math.MaxInt64-state.tokens)
	}
	state.cost += min(o.Spent.Get(span.Cost), math.MaxInt64-state.cost)
	isNoted := len(b.costly) > 0 && b.costly[len(b.costly)-1] == b.id
	reason := b.Sampler().Keep.JudgeUsage(state.tokens, span.USD(state.cost))
	if !isNoted && reason != sampler.NoReason {
		b.costly, b.costlyFor = append(b.costly, b.id), append(b.costlyFor, reason)
	}
}
