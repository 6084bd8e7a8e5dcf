package splice

import (
	"encoding/binary"
	"strings"
	"time"

	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/span/view"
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
	traceTool    = 11
	traceLinger  = 12
	traceLeft    = 13
)

// A node is written often, so it starts with what every one has, at these positions.
const (
	nodeID     = 0
	nodeParent = 8 // zeros if it has none
	nodeStamp  = 16
	nodeFlags  = 20
	nodeMarks  = 21
	nodeFields = 22
)

// The fields that may follow.
const (
	nodeReplacement = 1 // of a removed root
	nodePrune       = 2
	nodeContext     = 3
	nodeToolHash    = 4
	nodeBelow       = 5
	nodeBelowFlags  = 6
	nodeAsked       = 7
)

// The bits of nodeFlags, above the two of its state.
const (
	stateBits  = 3
	flagPinned = 1 << (iota + 1)
	flagAwaited
	flagSameContext // as the last node before it that has one
	flagHoldsLoop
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
	waitingRepeat        = 14
	waitingProlonged     = 15
	waitingAnswers       = 16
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
	b = tagged.Uint(b, traceLinger, t.lingeringSince)
	b = t.tools.append(b, traceTool, snapshot)
	b = t.tools.left.append(b, traceLeft, snapshot)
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
	b, start := tagged.Begin(b, traceNode)
	b = append(b, make([]byte, nodeFields)...)
	head := (*[nodeFields]byte)(b[start:])
	copy(head[nodeID:], nd.id[:])
	if nd.parent != none {
		copy(head[nodeParent:], t.nodes[nd.parent].id[:])
	}
	binary.LittleEndian.PutUint32(head[nodeStamp:], nd.stamp)
	head[nodeFlags], head[nodeMarks] = nd.flags(), byte(nd.marks)
	switch nd.context {
	case 0:
	case *lastContext:
		head[nodeFlags] |= flagSameContext
	default:
		b = tagged.Text(b, nodeContext, t.contexts.of(nd).Context)
		*lastContext = nd.context
	}
	if nd.parent == none && nd.shortcut != none {
		b = span.AppendID(b, nodeReplacement, t.nodes[nd.shortcut].id)
	}
	if nd.prune != 0 {
		b = tagged.Uint(b, nodePrune, nd.prune)
	}
	b = tagged.Fixed32(b, nodeToolHash, nd.toolHash)
	if below := t.below[n]; below != nil {
		b = below.Append(b, nodeBelow)
		b = tagged.Uint(b, nodeBelowFlags, below.flags)
	}
	for _, name := range t.tools.asked[n] {
		b = tagged.Fixed64(b, nodeAsked, name)
	}
	return tagged.End(b, start)
}

func (nd *node) flags() uint8 {
	flags := uint8(nd.state)
	if nd.pinned {
		flags |= flagPinned
	}
	if nd.awaited {
		flags |= flagAwaited
	}
	if nd.holdsLoop {
		flags |= flagHoldsLoop
	}
	return flags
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
		b = tagged.Flag(b, waitingRepeat, w.isRepeat)
		b = tagged.Flag(b, waitingProlonged, w.isProlonged)
		b = tagged.Uint(b, waitingAnswers, w.answers)
		b = w.expected.Append(b, waitingExpected)
		b = tagged.Uint(b, waitingArrived, w.arrived)
		b = tagged.Uint(b, waitingRepairs, w.treeRepairs)
		b = tagged.Text(b, waitingLabels, w.labels)
		b = span.Packed(w.packed).Append(b, waitingPacked, share)
	}
	return tagged.End(b, start)
}

// Apply adds what Append wrote. Spans that arrived before restart start their hold
// anew at that time, which lets senders retry what the restart refused.
func (t *Trace) Apply(message string, resolve span.Resolve, restart time.Duration) {
	anyLeft := false
	t.isInPieces = true
	var lastContext int32
	t.progress.Sums, t.lingeringSince = Sums{}, 0 // every change has them anew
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
		case traceLinger:
			t.lingeringSince = max(time.Duration(r.Uint()), restart)
		case traceTool:
			t.tools.read(r.Text())
		case traceLeft:
			t.tools.left.read(r.Text())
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
	head := (*[nodeFields]byte)(view.Bytes(message))
	n, flags := t.find(span.ID(head[nodeID:])), head[nodeFlags]
	delete(t.below, n)
	t.tools.takeAsked(n)
	t.setAwaited(n, flags&flagAwaited != 0)
	nd := &t.nodes[n]
	nd.state, nd.pinned, nd.holdsLoop = state(flags&stateBits), flags&flagPinned != 0, flags&flagHoldsLoop != 0
	nd.stamp = binary.LittleEndian.Uint32(head[nodeStamp:])
	if flags&flagSameContext != 0 {
		nd.context = *lastContext
	}
	if parent := span.ID(head[nodeParent:]); !parent.IsZero() {
		t.link(n, t.find(parent))
	}
	t.addMarks(n, marks(head[nodeMarks]))
	t.nodes[n].toolHash = 0 // unless its field follows
	for r := tagged.Read(message[nodeFields:]); r.Next(); {
		switch r.Number() {
		case nodeReplacement:
			replacement := t.find(span.ReadID(r))
			t.nodes[n].shortcut = replacement
		case nodeContext:
			*lastContext = t.contexts.add(span.Context(r.Text()))
			t.nodes[n].context = *lastContext
		case nodeToolHash:
			t.nodes[n].toolHash = r.Fixed32()
		case nodeBelow:
			t.needBelow(n).Read(r.Text())
		case nodeBelowFlags:
			t.needBelow(n).flags = sumFlags(r.Uint())
		case nodeAsked:
			t.tools.addAsked(n, r.Fixed64())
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
		case waitingRepeat:
			w.isRepeat = true
		case waitingProlonged:
			w.isProlonged = true
		case waitingAnswers:
			w.answers = r.Uint()
		case waitingExpected:
			w.expected.Read(r.Text())
		case waitingArrived:
			w.arrived = max(time.Duration(r.Uint()), restart)
		case waitingRepairs:
			w.treeRepairs = span.Repairs(r.Uint())
		case waitingLabels:
			w.labels = strings.Clone(r.Text())
		case waitingPacked:
			w.packed = span.Borrowed(span.ReadPacked(r.Text(), resolve))
			w.Outline = w.packed.Outline()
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
