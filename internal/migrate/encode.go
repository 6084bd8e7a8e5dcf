package migrate

import (
	"cmp"
	"slices"

	"tracefixd/internal/status/metrics"
	"tracefixd/sampler"
	"tracefixd/semconv"
	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/splice/usage"
)

// The fields that splice.Trace.Apply reads. Their numbers are part of format 2, and never change.
const (
	traceHasTop, traceRoot, traceNode, traceWaiting, traceLedger         = 1, 2, 3, 4, 5
	nodeID, nodeFlags, nodeStamp, nodeParent, nodeReplacement, nodePrune = 1, 2, 3, 4, 5, 6
	waitingID, waitingInherited, waitingAdopted, waitingAction           = 1, 2, 3, 4
	waitingRule, waitingRepairs, waitingLabels, waitingPacked            = 5, 7, 8, 9
	flagPinned, flagAwaited                                              = 4, 8
)

// encode returns the tree in format 2, and the resources and scopes that it refers to by position.
func (t *tree) encode() (message []byte, shared []span.Shared) {
	share := func(value span.Shared) uint64 {
		shared = append(shared, value)
		return uint64(len(shared) - 1)
	}
	// The spans set flags on the nodes, which go before them.
	var rest []byte
	for _, w := range t.waiting {
		rest = t.appendWaiting(rest, w, share)
	}
	rest = t.appendLedger(rest)

	message = tagged.Flag(message, traceHasTop, t.hasTop)
	if t.root != usage.None {
		message = span.AppendID(message, traceRoot, t.nodes[t.root].id)
	}
	for n := range t.nodes {
		message = t.appendNode(message, &t.nodes[n])
	}
	return slices.Concat(message, rest), shared
}

func (t *tree) appendNode(b []byte, nd *node) []byte {
	flags := nd.state
	if nd.isPinned {
		flags |= flagPinned
	}
	if nd.isAwaited {
		flags |= flagAwaited
	}
	b, start := tagged.Begin(b, traceNode)
	b = span.AppendID(b, nodeID, nd.id)
	b = tagged.ExplicitUint(b, nodeFlags, flags)
	b = tagged.Fixed32(b, nodeStamp, nd.stamp)
	if nd.parent != usage.None {
		b = span.AppendID(b, nodeParent, t.nodes[nd.parent].id)
	} else if nd.replacement != usage.None {
		b = span.AppendID(b, nodeReplacement, t.nodes[nd.replacement].id)
	}
	b = tagged.Uint(b, nodePrune, nd.prune)
	return tagged.End(b, start)
}

func (t *tree) appendWaiting(b []byte, w *waitingSpan, share span.Share) []byte {
	packed, s := convert(w.storedSpan)
	edit := cmp.Or(w.edit, &span.Edit{})
	nd := &t.nodes[w.node]
	// Format 1 protected a span whose pin it might have forgotten. Format 2 has only pins.
	nd.isPinned = nd.isPinned || edit.Kept != span.NotKept || t.isLossy

	b, start := tagged.Begin(b, traceWaiting)
	b = span.AppendID(b, waitingID, nd.id)
	b = edit.Inherited.Append(b, waitingInherited)
	if len(edit.Adopted.Events) > 0 {
		b = edit.Adopted.Append(b, waitingAdopted)
	}
	b = tagged.Uint(b, waitingAction, w.action)
	b = tagged.Uint(b, waitingRule, w.rule)
	b = tagged.Uint(b, waitingRepairs, edit.Repairs)
	if isRecalled := s.Attrs.Get(sampler.KeyReason) != nil; !isRecalled { // that was metered while it was parked
		s.Dialect = cmp.Or(s.Attrs.Str(semconv.KeyDialect), semconv.NoDialect)
		b = tagged.Text(b, waitingLabels, metrics.AppendLabels(nil, s, w.origin.service))
	}
	b = packed.Append(b, waitingPacked, share)
	return tagged.End(b, start)
}

// appendLedger counts the claims again, since format 2 also stores how much of them was withheld.
func (t *tree) appendLedger(b []byte) []byte {
	var ledger usage.Ledger
	if t.hasSource {
		ledger.Arrived(usage.None, span.RoleCall)
	}
	positions := make([]int, len(t.claims))
	for i := range positions {
		positions[i] = i
	}
	ledger.Enter(t, t.claims)
	ledger.Count(t, positions, nil)
	return tagged.Text(b, traceLedger, ledger.Append(nil, true, func(n usage.Node) span.ID { return t.nodes[n].id }))
}
