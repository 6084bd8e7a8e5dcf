package splice

import (
	"time"

	"tracefixd/span"
	"tracefixd/splice/usage"
)

// Imported is a trace as an older store held it. Its nodes refer to each other by position.
type Imported struct {
	Nodes   []ImportedNode
	Waiting []ImportedSpan
	// Claims are those that have been counted, or are still to be.
	Claims []usage.Claim
	Root   usage.Node
	// HasSource says that some span has come whose usage is more than a repeat.
	HasTop, HasSource bool
}

// ImportedNode is what is remembered of one span.
type ImportedNode struct {
	ID    span.ID
	Stamp uint32
	// Replacement is the span that was sent instead of a removed root.
	Parent, Replacement usage.Node
	Prune               uint16
	// State is 0 for missing, 1 for waiting, 2 for sent and 3 for removed.
	State               uint8
	IsPinned, IsAwaited bool
}

// ImportedSpan is a span that waits.
type ImportedSpan struct {
	Arrival
	Node usage.Node
	// Edit has its repairs, and what removed spans have left to it.
	Edit *span.Edit
}

// Import fills a Trace of which nothing has come. Its spans wait from now on.
func (t *Trace) Import(from *Imported, now time.Duration) {
	for i := range from.Nodes {
		t.find(from.Nodes[i].ID)
	}
	for n := range ref(len(from.Nodes)) {
		t.importNode(n, &from.Nodes[n])
	}
	t.hasTop = from.HasTop
	if from.Root != none {
		t.setRoot(from.Root)
	}
	for i := range from.Waiting {
		t.importSpan(&from.Waiting[i], now)
	}

	// The claims are counted again, to know how much of them was withheld.
	var ledger usage.Ledger
	if from.HasSource {
		ledger.Arrived(none, span.RoleCall)
	}
	positions := make([]int, len(from.Claims))
	for i := range positions {
		positions[i] = i
	}
	ledger.Enter(uncounted{&t.tree}, from.Claims)
	ledger.Count(uncounted{&t.tree}, positions, nil)
	t.readLedger(string(ledger.Append(nil, true, t.idOf)))
}

func (t *tree) importNode(n ref, from *ImportedNode) {
	t.setAwaited(n, from.IsAwaited)
	t.link(n, from.Parent)
	nd := &t.nodes[n]
	nd.stamp, nd.prune, nd.state, nd.pinned = from.Stamp, from.Prune, state(from.State), from.IsPinned
	if from.Parent == none {
		nd.shortcut = from.Replacement
	}
}

func (t *Trace) importSpan(from *ImportedSpan, now time.Duration) {
	w := &waitingSpan{
		Outline: from.Span.Outline(), packed: span.Borrowed(from.Span.Own()), verdict: from.Verdict, labels: from.Labels,
		node: from.Node, arrived: now, treeRepairs: from.Edit.Repairs,
	}
	if from.Edit.Inherited.Reported != 0 {
		w.inherit(&from.Edit.Inherited)
	}
	if len(from.Edit.Adopted.Events) > 0 {
		w.adopted = &span.Adopted{}
		w.adopted.Add(&from.Edit.Adopted)
	}
	t.nodes[w.node].waiting = w
	t.addWaiting(w)
}

// uncounted is a tree in which every claim is still to be counted.
type uncounted struct{ *tree }

func (uncounted) AwaitsAny() bool    { return true }
func (uncounted) IsWaiting(ref) bool { return true }
