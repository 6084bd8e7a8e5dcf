package pipeline

import (
	"time"

	"tracefixd/internal/status/account"
	"tracefixd/receiver/assemble"
	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/splice"
	"tracefixd/store"
)

// trace is all that the stages remember under one trace id. It is a store.State.
type trace struct {
	pipeline *Pipeline
	traceState
	// first is the room for one branch, which is all that most traces have.
	first branch
}

type traceState struct {
	// sampled leads to the backend. unsampled only works out which spans count tokens. Either may be nil.
	sampled, unsampled *branch
	// active is when a span last came or went, and savedActive its value in the store.
	active, savedActive time.Duration
	// began is when its first span came.
	began time.Duration
	// policy is the id of the content policy that all that waits has been through, or 0.
	policy uint64
	// heading is for the account. hasNewTitle says that the store lacks its title.
	heading     account.Heading
	hasNewTitle bool
	handle      account.Handle
	// isGrowing says that a large trace still gets spans although it is whole. It is not stored.
	isGrowing bool
	// isSettling says that it does not leave before settledAt, although it may look whole.
	isSettling bool
	// wholeSince is when a request first found it whole with spans waiting, or 0.
	wholeSince time.Duration
	cutOff     cutOffCalls
}

// branch is the state of the stages that hold spans across requests.
type branch struct {
	parts assemble.Run
	tree  splice.Trace
	// tokens adds up the input and output that the spans have counted, and cost their cost.
	tokens, cost int64
}

// ensure returns *b, one of the trace's branches, which it makes if need be.
func (t *trace) ensure(b **branch) *branch {
	switch {
	case *b != nil:
	case t.sampled != nil || t.unsampled != nil:
		*b = &branch{}
	default:
		*b = &t.first
	}
	return *b
}

// recycle empties a trace to which nothing refers any more, for another to use.
func (t *trace) recycle() {
	t.first.tree.Reset()
	t.first.parts, t.first.tokens, t.first.cost = assemble.Run{}, 0, 0
	t.traceState = traceState{}
	t.pipeline.spareTraces.Put(t)
}

// holdsRecords reports whether anything waits that may be sent.
func (t *trace) holdsRecords() bool {
	if t.sampled == nil {
		return false
	}
	parts, _ := t.sampled.parts.Size()
	return parts > 0 || t.sampled.tree.Waiting() > 0
}

// notePolicy must be called before the trace is given records that have been through a policy.
func (t *trace) notePolicy(policy uint64) {
	if t.policy != policy && t.holdsRecords() {
		policy = 0
	}
	t.policy = policy
}

// The positions of the places in store.Counts.
const (
	countAssembling = iota
	countHolding
)

// Summary says when the trace next needs a worker, and how large it is.
func (t *trace) Summary() store.Summary {
	summary := store.Summary{Due: t.nextDeadline(), Memory: len(t.heading.Title) + len(t.heading.Service)}
	summary.Stored += t.cutOff.size()
	summary.Memory += t.cutOff.size()
	for _, b := range [...]*branch{t.sampled, t.unsampled} {
		if b == nil {
			continue
		}
		const branchMemory = 640
		partsStored, partsMemory := b.parts.Size()
		treeStored, treeMemory := b.tree.Size()
		summary.Stored += partsStored + treeStored
		summary.Memory += partsMemory + treeMemory + branchMemory
	}
	summary.Run = t.openRun()
	if summary.Run.IsOpen && summary.Due == store.Never { // the gauges do not see the archive
		summary.Due = t.active + t.pipeline.splice.Remember
	}
	if t.sampled == nil {
		return summary
	}
	tree, config := &t.sampled.tree, &t.pipeline.splice
	summary.Waiting[countAssembling], summary.Waiting[countHolding] = int64(t.sampled.parts.Waiting()), int64(tree.Waiting())
	switch {
	case summary.Due != store.Never:
	case tree.Spans() > 0 && !tree.IsWhole(): // it stays open, since a full archive could forget its pins
		summary.Due = t.active + config.Remember
	case t.isGrowing: // the archive would take a whole copy after each span
		summary.Due = t.active + min(config.Hold, config.Remember)
	}
	return summary
}

// nextDeadline returns when something that waits in the trace is overdue, or store.Never.
func (t *trace) nextDeadline() time.Duration {
	due := t.cutOff.due()
	if t.isSettling && t.sampled.tree.IsWhole() && t.sampled.tree.Waiting() > 0 {
		due = min(due, t.settledAt())
	}
	for _, b := range [...]*branch{t.sampled, t.unsampled} {
		if b == nil {
			continue
		}
		if b.tree.Waiting() > 0 {
			due = min(due, t.pipeline.splice.Due(&b.tree))
		}
		if partsDue, ok := t.pipeline.assemble.Due(&b.parts); ok {
			due = min(due, partsDue)
		}
	}
	return due
}

// isExpired reports whether the trace is to be forgotten. It does not matter where the store has kept it.
func (t *trace) isExpired(now time.Duration) bool {
	return t.active != 0 && now-t.active >= t.pipeline.splice.Remember && t.nextDeadline() == store.Never
}

// The fields of a trace, and of a branch.
const (
	traceSampled    = 1
	traceUnsampled  = 2
	traceActive     = 3
	tracePolicy     = 4
	traceBegan      = 5
	traceSettling   = 6
	traceWholeSince = 7
	traceCutOff     = 8
	traceHeading    = 15

	branchParts  = 1
	branchTree   = 2
	branchTokens = 3
	branchCost   = 4
)

// Append encodes the whole trace, or else what has changed since the last call.
func (t *trace) Append(b []byte, snapshot bool, share span.Share) []byte {
	start := len(b)
	b = t.sampled.append(b, traceSampled, snapshot, share)
	b = t.unsampled.append(b, traceUnsampled, snapshot, share)
	b = t.cutOff.append(b, traceCutOff, snapshot)
	if len(b) > start && t.holdsRecords() {
		b = tagged.Fixed64(b, tracePolicy, t.policy)
	}
	if len(b) > start || !snapshot && t.active != t.savedActive {
		b = tagged.Uint(b, traceActive, t.active)
		b = tagged.Uint(b, traceBegan, t.began)
		b = tagged.Flag(b, traceSettling, t.isSettling)
		b = tagged.Uint(b, traceWholeSince, t.wholeSince)
		var heading int
		b, heading = tagged.Begin(b, traceHeading)
		b = tagged.EndUnlessEmpty(t.heading.Append(b, snapshot || t.hasNewTitle), traceHeading, heading)
		t.hasNewTitle = false
	}
	t.savedActive = t.active
	return b
}

func (br *branch) append(b []byte, number tagged.Number, snapshot bool, share span.Share) []byte {
	if br == nil || !snapshot && !br.parts.HasChanges() && !br.tree.HasChanges() {
		return b
	}
	b, start := tagged.BeginLong(b, number)
	b, parts := tagged.Begin(b, branchParts)
	b = tagged.EndUnlessEmpty(br.parts.Append(b, snapshot, share), branchParts, parts)
	b, tree := tagged.BeginLong(b, branchTree)
	b = tagged.EndUnlessEmpty(br.tree.Append(b, snapshot, share), branchTree, tree)
	b = tagged.Uint(b, branchTokens, br.tokens)
	b = tagged.Uint(b, branchCost, br.cost)
	return tagged.EndUnlessEmpty(b, number, start)
}

// Apply adds what Append wrote.
func (t *trace) Apply(encoded string, resolve span.Resolve) {
	for r := tagged.Read(encoded); r.Next(); {
		switch r.Number() {
		case traceSampled:
			t.ensure(&t.sampled).apply(r.Text(), resolve, t.pipeline.restart)
		case traceUnsampled:
			t.ensure(&t.unsampled).apply(r.Text(), resolve, t.pipeline.restart)
		case traceHeading:
			t.heading.Apply(r.Text())
		case traceCutOff:
			t.cutOff.apply(r.Text())
		case traceBegan:
			t.began = time.Duration(r.Uint())
		case tracePolicy:
			t.policy = r.Fixed64()
		case traceActive:
			t.active, t.savedActive = time.Duration(r.Uint()), time.Duration(r.Uint())
			t.isSettling, t.wholeSince = false, 0 // unless their fields follow
		case traceWholeSince:
			t.wholeSince = time.Duration(r.Uint())
		case traceSettling:
			t.isSettling = t.sampled != nil
		}
	}
}

func (br *branch) apply(encoded string, resolve span.Resolve, restart time.Duration) {
	for r := tagged.Read(encoded); r.Next(); {
		switch r.Number() {
		case branchParts:
			br.parts.Apply(r.Text(), resolve, restart)
		case branchTree:
			br.tree.Apply(r.Text(), resolve, restart)
		case branchTokens:
			br.tokens = int64(r.Uint())
		case branchCost:
			br.cost = int64(r.Uint())
		}
	}
}
