package splice

import (
	"cmp"
	"slices"
	"time"

	"tracefixd/span"
	"tracefixd/splice/usage"
)

// Trace is what is remembered of one trace: its skeleton, its counted tokens and its waiting spans.
// Its zero value is a trace of which nothing has come.
type Trace struct {
	tree
	ledger   usage.Ledger
	contexts contexts
	tools    tools
	// below has, for nodes that are yet to be decided, the sums of the decided ones under them.
	below map[ref]*sum
	// toolCalls counts the nodes by their toolHash, in a large tree.
	toolCalls map[uint32]int32
	// tracksRepeats says that the sums have their toolCalls.
	tracksRepeats bool
	progress      Progress

	// waiting is in order of arrival. waitingBytes measures their records and adopted events, and oldest is their earliest arrival.
	waiting      []*waitingSpan
	waitingBytes int
	oldest       time.Duration
	// lingeringSince is 0 unless the trace is whole, and its spans wait all the same.
	lingeringSince time.Duration
	// isInPieces says that spans came before the request at hand.
	isInPieces bool
}

// Reset makes t a trace of which nothing has come. A small one keeps its room.
func (t *Trace) Reset() {
	if len(t.nodes) > smallTree {
		*t = Trace{}
		return
	}
	clear(t.nodes)
	clear(t.waiting)
	t.ledger.Reset()
	nodes, unsaved, waiting := t.nodes[:0], t.unsaved[:0], t.waiting[:0]
	ledger, contexts, tools := t.ledger, t.contexts.emptied(), t.tools.emptied()
	*t = Trace{}
	t.nodes, t.unsaved, t.waiting = nodes, unsaved, waiting
	t.ledger, t.contexts, t.tools = ledger, contexts, tools
}

// waitingSpan is a span whose fate is not yet decided.
type waitingSpan struct {
	span.Outline
	packed  span.Borrowed // from room, which the next span may get
	verdict Verdict
	labels  string
	// room holds the record and the labels as they came, unless they were read from the store.
	room    []byte
	node    ref
	arrived time.Duration
	// treeRepairs are those that finding its place took.
	treeRepairs span.Repairs
	// inherited and adopted are what removed spans have left to it. Either may be nil.
	inherited *span.Usage
	adopted   *span.Adopted
	// saved says that its record has been encoded, so that a later change need not repeat it.
	// isReplaced says that it has another record since.
	saved, isReplaced bool
	// isDemoted says that it came as a call of a model or tool, and is none.
	isDemoted bool
	// isRepeat says that a span in another trace has left as this model call.
	isRepeat bool
	// answers, if not 0, hashes the name of the tool that it runs, whose request has left as the call.
	answers uint64
	// isProlonged says that arrived has been put off, for a request that waits for its execution.
	isProlonged bool
	// position is that of its claim in the ledger, if isEntered.
	isEntered bool
	position  int32
	// expected is what it has added to the trace's Progress.
	expected Sums

	decision
}

func (w *waitingSpan) isAnswer() bool { return w.answers != 0 }

func (w *waitingSpan) isCutFromLoop() bool { return w != nil && w.treeRepairs&span.RepairLoop != 0 }

func (w *waitingSpan) adoptedSize() int {
	if w.adopted == nil {
		return 0
	}
	return w.adopted.Size
}

// IsWhole reports whether the trace's top has come, and no parent that it waits for is missing.
func (t *Trace) IsWhole() bool { return t.hasTop && t.awaited == 0 }

// Has reports whether the span with the given id has come.
func (t *Trace) Has(id span.ID) bool {
	n := t.lookUp(id)
	return n != none && t.nodes[n].state != missing
}

// Spans returns the number of spans in the skeleton.
func (t *Trace) Spans() int { return len(t.nodes) }

// Waiting returns the number of spans that wait.
func (t *Trace) Waiting() int { return len(t.waiting) }

// What things take on disk and on the heap, in bytes, with their share of maps and slack in slices.
const (
	nodeStored, nodeMemory       = 32, 72
	claimStored, claimMemory     = 80, 232
	waitingStored, waitingMemory = 80, 352
	toolStored, toolMemory       = 16, 48
	sumMemory                    = 128
)

// Size estimates the bytes that the trace takes on disk and on the heap, without resources and scopes.
func (t *Trace) Size() (stored, memory int) {
	nodes, claims, spans := len(t.nodes), t.ledger.Len(), len(t.waiting)
	stored = nodes*nodeStored + claims*claimStored + spans*waitingStored + t.waitingBytes + t.contexts.size
	stored += t.tools.len() * toolStored
	spare := min(cap(t.nodes)-nodes, smallTree) * nodeMemory // as Reset leaves it
	return stored, t.skeletonMemory() + spare + spans*waitingMemory + t.waitingBytes
}

func (t *Trace) skeletonMemory() int {
	return len(t.nodes)*nodeMemory + t.ledger.Len()*claimMemory + len(t.below)*sumMemory +
		t.tools.len()*toolMemory + t.contexts.size
}

// addWaiting puts a span at the end of the waiting list.
func (t *Trace) addWaiting(w *waitingSpan) {
	if len(t.waiting) == 0 || w.arrived < t.oldest {
		t.oldest = w.arrived
	}
	t.waiting = append(t.waiting, w)
	t.waitingBytes += len(w.packed.Record) + w.adoptedSize()
}

// replaceWaiting puts a later form of a span in the place of an earlier one.
func (t *Trace) replaceWaiting(earlier, w *waitingSpan) {
	t.waitingBytes += len(w.packed.Record) - len(earlier.packed.Record)
	t.oldest = min(t.oldest, w.arrived)
	w.saved, w.isReplaced = earlier.saved, true
	w.isEntered, w.position = earlier.isEntered, earlier.position
	w.expected = cmp.Or(w.expected, earlier.expected)
	w.inherited, w.adopted = cmp.Or(w.inherited, earlier.inherited), cmp.Or(w.adopted, earlier.adopted)
	*earlier = *w
}

// removeWaiting takes spans off the waiting list.
func (t *Trace) removeWaiting(goes func(*waitingSpan) bool) {
	staying := slices.DeleteFunc(t.waiting, goes)
	t.waiting, t.waitingBytes = staying[:0], 0
	for _, w := range staying {
		t.addWaiting(w)
	}
	if len(staying) == 0 {
		t.lingeringSince = 0
	}
	if len(staying) == 0 && cap(staying) > smallTree {
		t.waiting = nil
	}
}
