package splice

import (
	"strings"
	"time"

	"tracefixd/span"
	"tracefixd/span/tagged"
)

// The fields of a Trace, or of its changes. Nodes are named by id, so that
// a list of changes still makes sense if an earlier one is lost.
const (
	traceHasTop  = 1
	traceRoot    = 2
	traceNode    = 3
	traceWaiting = 4
	traceLedger  = 5
	traceHasAI   = 6
	traceSums    = 7
	traceRepeats = 8
	traceStart   = 9
	traceEnd     = 10
)

// The fields of a node.
const (
	nodeID          = 1
	nodeFlags       = 2
	nodeStamp       = 3
	nodeParent      = 4
	nodeReplacement = 5 // of a removed root
	nodePrune       = 6
	nodeMarks       = 7
	nodeContext     = 8
	nodeSameContext = 9 // as the last node before it that has one
	nodeToolHash    = 10
	nodeBelow       = 11
	nodeBelowFlags  = 12
)

// The bits of nodeFlags, above the two of its state.
const (
	stateBits  = 3
	flagPinned = 1 << (iota + 1)
	flagAwaited
)

// The fields of a waiting span. A change to one that has been saved has only the first three.
const (
	waitingID            = 1
	waitingInherited     = 2
	waitingAdopted       = 3
	waitingAction        = 4
	waitingRule          = 5
	waitingArrived       = 6
	waitingRepairs       = 7
	waitingLabels        = 8
	waitingPacked        = 9
	waitingDemotedAction = 10
	waitingDemotedRule   = 11
	waitingDemoted       = 12
	waitingExpected      = 13
)

// HasChanges reports whether anything has changed since the last Append.
func (t *Trace) HasChanges() bool { return len(t.unsaved) > 0 }

// Append encodes the whole trace, or else what has changed since the last call.
func (t *Trace) Append(b []byte, snapshot bool, share span.Share) []byte {
	if snapshot {
		for n := range ref(len(t.nodes)) {
			t.change(n)
		}
	}
	if !t.HasChanges() {
		return b
	}
	b = tagged.Flag(b, traceHasTop, t.hasTop)
	if t.hasRoot {
		b = span.AppendID(b, traceRoot, t.nodes[t.root].id)
	}
	b = tagged.Flag(b, traceHasAI, t.progress.HasAI)
	b = t.progress.Append(b, traceSums)
	b = tagged.Fixed64(b, traceStart, t.progress.Start)
	b = tagged.Fixed64(b, traceEnd, t.progress.End)
	b = tagged.Uint(b, traceRepeats, t.progress.Repeats)
	var lastContext int32
	for _, n := range t.unsaved {
		b = t.appendNode(b, n, &lastContext)
		switch w := t.nodes[n].waiting; {
		case w == nil || !w.saved || snapshot:
		case w.isReplaced:
			b = t.appendWaiting(b, w, share)
			w.isReplaced = false
		default:
			b = t.appendWaiting(b, w, nil)
		}
	}
	// The spans that have not been saved are the last in the list, whose order must survive.
	first := len(t.waiting)
	for first > 0 && (snapshot || !t.waiting[first-1].saved) {
		first--
	}
	for _, w := range t.waiting[first:] {
		b = t.appendWaiting(b, w, share)
		w.saved, w.isReplaced = true, false
	}
	t.markSaved()
	b, start := tagged.Begin(b, traceLedger)
	b = t.ledger.Append(b, snapshot, t.idOf)
	return tagged.EndUnlessEmpty(b, traceLedger, start)
}

func (t *tree) markSaved() {
	for _, n := range t.unsaved {
		t.nodes[n].unsaved = false
	}
	t.unsaved = t.unsaved[:0]
}

func (t *Trace) appendNode(b []byte, n ref, lastContext *int32) []byte {
	nd := &t.nodes[n]
	flags := uint8(nd.state)
	if nd.pinned {
		flags |= flagPinned
	}
	if nd.awaited {
		flags |= flagAwaited
	}
	b, start := tagged.Begin(b, traceNode)
	b = span.AppendID(b, nodeID, nd.id)
	b = tagged.ExplicitUint(b, nodeFlags, flags)
	b = tagged.Fixed32(b, nodeStamp, nd.stamp)
	if nd.parent != none {
		b = span.AppendID(b, nodeParent, t.nodes[nd.parent].id)
	} else if nd.shortcut != none {
		b = span.AppendID(b, nodeReplacement, t.nodes[nd.shortcut].id)
	}
	b = tagged.Uint(b, nodePrune, nd.prune)
	b = tagged.Uint(b, nodeMarks, nd.marks)
	switch nd.context {
	case 0:
	case *lastContext:
		b = tagged.Flag(b, nodeSameContext, true)
	default:
		b = tagged.Text(b, nodeContext, t.contexts.of(nd).Context)
		*lastContext = nd.context
	}
	b = tagged.Fixed32(b, nodeToolHash, nd.toolHash)
	if below := t.below[n]; below != nil {
		b = below.Append(b, nodeBelow)
		b = tagged.Uint(b, nodeBelowFlags, below.flags)
	}
	return tagged.End(b, start)
}

// appendWaiting writes only what can change if share is nil.
func (t *tree) appendWaiting(b []byte, w *waitingSpan, share span.Share) []byte {
	b, start := tagged.BeginLong(b, traceWaiting)
	b = span.AppendID(b, waitingID, t.nodes[w.node].id)
	if w.inherited != nil {
		b = w.inherited.Append(b, waitingInherited)
	}
	if w.adopted != nil {
		b = w.adopted.Append(b, waitingAdopted)
	}
	if share != nil {
		b = tagged.Uint(b, waitingAction, w.verdict.Action)
		b = tagged.Uint(b, waitingRule, w.verdict.Rule)
		b = tagged.Uint(b, waitingDemotedAction, w.verdict.DemotedAction)
		b = tagged.Uint(b, waitingDemotedRule, w.verdict.DemotedRule)
		b = tagged.Flag(b, waitingDemoted, w.isDemoted)
		b = w.expected.Append(b, waitingExpected)
		b = tagged.Uint(b, waitingArrived, w.arrived)
		b = tagged.Uint(b, waitingRepairs, w.treeRepairs)
		b = tagged.Text(b, waitingLabels, w.labels)
		b = w.packed.Append(b, waitingPacked, share)
	}
	return tagged.End(b, start)
}

// Apply adds what Append wrote. Spans that arrived before restart start their hold
// anew at that time, which lets senders retry what the restart refused.
func (t *Trace) Apply(message string, resolve span.Resolve, restart time.Duration) {
	anyLeft := false
	var lastContext int32
	t.progress.Sums = Sums{} // every change has them anew
	for r := tagged.Read(message); r.Next(); {
		switch r.Number() {
		case traceHasTop:
			t.hasTop = true
		case traceRoot:
			t.setRoot(t.find(span.ReadID(r)))
		case traceHasAI:
			t.progress.HasAI = true
		case traceSums:
			t.progress.Read(r.Text())
		case traceStart:
			t.progress.Start = r.Fixed64()
		case traceEnd:
			t.progress.End = r.Fixed64()
		case traceRepeats:
			t.progress.Repeats = int64(r.Uint())
		case traceNode:
			nd := t.readNode(r.Text(), &lastContext)
			if nd.waiting != nil && nd.state > waiting {
				nd.waiting, anyLeft = nil, true
			}
		case traceWaiting:
			t.readWaiting(r.Text(), resolve, restart)
		case traceLedger:
			t.readLedger(r.Text())
		}
	}
	if anyLeft {
		t.removeWaiting(func(w *waitingSpan) bool { return t.nodes[w.node].waiting != w })
	}
	t.markSaved()
}

func (t *Trace) readLedger(message string) {
	position := t.ledger.Len()
	t.ledger.Apply(&t.tree, message, t.find)
	for ; position < t.ledger.Len(); position++ {
		if w := t.nodes[t.ledger.NodeAt(position)].waiting; w != nil {
			w.isEntered, w.position = true, int32(position)
		}
	}
}

func (t *Trace) readNode(message string, lastContext *int32) *node {
	r := tagged.Read(message)
	r.Next()
	n := t.find(span.ReadID(r))
	delete(t.below, n)
	for r.Next() {
		switch r.Number() {
		case nodeFlags:
			flags := r.Uint()
			t.setAwaited(n, flags&flagAwaited != 0)
			nd := &t.nodes[n]
			nd.state, nd.pinned = state(flags&stateBits), flags&flagPinned != 0
		case nodeStamp:
			t.nodes[n].stamp = r.Fixed32()
		case nodeParent:
			t.link(n, t.find(span.ReadID(r)))
		case nodeReplacement:
			replacement := t.find(span.ReadID(r))
			t.nodes[n].shortcut = replacement
		case nodeMarks:
			t.addMarks(n, marks(r.Uint()))
		case nodeContext:
			*lastContext = t.contexts.add(span.Context(r.Text()))
			t.nodes[n].context = *lastContext
		case nodeSameContext:
			t.nodes[n].context = *lastContext
		case nodeToolHash:
			t.nodes[n].toolHash = r.Fixed32()
		case nodeBelow:
			t.needBelow(n).Read(r.Text())
		case nodeBelowFlags:
			t.needBelow(n).flags = sumFlags(r.Uint())
		case nodePrune:
			t.nodes[n].prune = uint16(r.Uint())
		}
	}
	return &t.nodes[n]
}

func (t *Trace) readWaiting(message string, resolve span.Resolve, restart time.Duration) {
	r := tagged.Read(message)
	r.Next()
	n := t.find(span.ReadID(r))
	w, earlier := &waitingSpan{node: n, arrived: restart, saved: true}, t.nodes[n].waiting
	for r.Next() {
		switch r.Number() {
		case waitingInherited:
			w.inherited = &span.Usage{}
			w.inherited.Read(r.Text())
		case waitingAdopted:
			w.adopted = &span.Adopted{}
			w.adopted.Read(r.Text())
		case waitingAction:
			w.verdict.Action = Action(r.Uint())
		case waitingRule:
			w.verdict.Rule = uint16(r.Uint())
		case waitingDemotedAction:
			w.verdict.DemotedAction = Action(r.Uint())
		case waitingDemotedRule:
			w.verdict.DemotedRule = uint16(r.Uint())
		case waitingDemoted:
			w.isDemoted = true
		case waitingExpected:
			w.expected.Read(r.Text())
		case waitingArrived:
			w.arrived = max(time.Duration(r.Uint()), restart)
		case waitingRepairs:
			w.treeRepairs = span.Repairs(r.Uint())
		case waitingLabels:
			w.labels = strings.Clone(r.Text())
		case waitingPacked:
			w.packed = span.ReadPacked(r.Text(), resolve)
			w.Outline = span.Borrowed(w.packed).Outline()
		}
	}
	switch hasRecord := w.packed.Record != ""; {
	case hasRecord && earlier != nil:
		t.replaceWaiting(earlier, w)
		earlier.isReplaced = false
	case hasRecord:
		t.nodes[n].waiting = w
		t.addWaiting(w)
	case earlier != nil: // it is nil if the span's own entry was lost
		t.waitingBytes += w.adoptedSize() - earlier.adoptedSize()
		earlier.inherited, earlier.adopted = w.inherited, w.adopted
	}
}
