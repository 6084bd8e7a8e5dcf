package migrate

import (
	"cmp"
	"slices"

	"tracefixd/internal/status/metrics"
	"tracefixd/sampler"
	"tracefixd/semconv"
	"tracefixd/span"
	"tracefixd/splice"
	"tracefixd/splice/usage"
)

// tree is one trace's skeleton, counted tokens and waiting spans.
type tree struct {
	nodes   []node
	index   map[span.ID]usage.Node // only in a large tree
	waiting []*waitingSpan
	claims  []usage.Claim
	root    usage.Node
	// latest is the latest end among its spans.
	latest uint64
	// hasSource says that some span has come whose usage is more than a repeat.
	hasTop, hasSource bool
	// isLossy says that nodes were forgotten, so that any span still to come may be pinned.
	isLossy bool
}

// The states of a node, numbered alike in both formats.
const (
	missing = iota
	waiting
	sent
)

type node struct {
	splice.ImportedNode
	waiting *waitingSpan
}

type waitingSpan struct {
	storedSpan
	node         usage.Node
	action, rule uint16
	// edit has why no rule may remove it, its repairs, and what removed spans have left to it. It may be nil.
	edit *span.Edit
}

// find returns the node with id, adding a missing one if need be.
func (t *tree) find(id span.ID) usage.Node {
	const small = 48
	if n, found := t.index[id]; found {
		return n
	}
	if t.index == nil {
		if n := slices.IndexFunc(t.nodes, func(nd node) bool { return nd.ID == id }); n >= 0 {
			return usage.Node(n)
		}
	}
	t.nodes = append(t.nodes, node{ImportedNode: splice.ImportedNode{ID: id, Parent: usage.None, Replacement: usage.None}})
	if t.index == nil && len(t.nodes) > small {
		t.index = map[span.ID]usage.Node{}
	}
	for n := len(t.index); t.index != nil && n < len(t.nodes); n++ {
		t.index[t.nodes[n].ID] = usage.Node(n)
	}
	return usage.Node(len(t.nodes) - 1)
}

// read applies an entry of the journal. A complete tree lists its ids, and then
// refers to nodes by position. A list of changes refers to them by id.
func (t *tree) read(r *reader, isComplete bool, list *spanList) {
	var isLossy bool
	r.Bools(&t.hasTop, &isLossy, &t.hasSource)
	t.isLossy, t.latest = t.isLossy || isLossy, r.Fixed64()
	readRef := func() usage.Node { return t.find(r.id()) }
	count := r.count()
	if isComplete {
		for len(t.nodes) < count && r.More() {
			readRef()
		}
		readRef = func() usage.Node { return usage.Node(r.below(len(t.nodes))) }
	}
	for i := 0; i < count && r.More(); i++ {
		n := usage.Node(i)
		if !isComplete {
			n = readRef()
		}
		t.readNode(r, n, readRef)
		if t.nodes[n].State == waiting {
			t.nodes[n].waiting = readWaiting(r, n, list)
			t.waiting = append(t.waiting, t.nodes[n].waiting)
		}
	}
	t.waiting = slices.DeleteFunc(t.waiting, func(w *waitingSpan) bool { return t.nodes[w.node].waiting != w })
	for range r.count() {
		claim := usage.Claim{Node: readRef(), End: t.latest - r.Uint()}
		claim.Start = claim.End - r.Uint()
		claim.Tokens = r.tokens()
		t.claims = append(t.claims, claim)
	}
}

func (t *tree) readNode(r *reader, n usage.Node, readRef func() usage.Node) {
	nd := t.nodes[n] // a copy, since readRef may move the nodes
	var low, high, hasParent, hasReplacement, prunes, isRoot bool
	r.Bools(&low, &high, &nd.IsPinned, &nd.IsAwaited, &hasParent, &hasReplacement, &prunes, &isRoot)
	nd.State, nd.waiting = missing, nil
	if low {
		nd.State |= 1
	}
	if high {
		nd.State |= 2
	}
	if nd.State != missing {
		nd.Stamp = r.fixed32()
	}
	if hasParent {
		nd.Parent = readRef()
	} else if hasReplacement {
		nd.Replacement = readRef()
	}
	if prunes {
		nd.Prune = uint16(r.Uint())
	}
	if isRoot {
		t.root = n
	}
	t.nodes[n] = nd
}

func readWaiting(r *reader, n usage.Node, list *spanList) *waitingSpan {
	w := &waitingSpan{node: n, action: uint16(r.below(actions)), rule: uint16(r.Uint())}
	var isPlain bool
	r.Bools(&isPlain)
	if !isPlain {
		w.edit = new(r.edit())
	}
	w.storedSpan = list.next(r).clone()
	if decodeSpan(w.body, &span.Span{}) != nil {
		r.Fail()
	}
	return w
}

// imported returns the tree with its spans in format 2.
func (t *tree) imported() *splice.Imported {
	imported := &splice.Imported{Claims: t.claims, Root: t.root, HasTop: t.hasTop, HasSource: t.hasSource}
	for i := range t.nodes {
		imported.Nodes = append(imported.Nodes, t.nodes[i].ImportedNode)
	}
	for _, w := range t.waiting {
		one := w.imported()
		imported.Waiting = append(imported.Waiting, one)
		// Format 1 protected a span whose pin it might have forgotten. Format 2 has only pins.
		if one.Edit.Kept != span.NotKept || t.isLossy {
			imported.Nodes[w.node].IsPinned = true
		}
	}
	return imported
}

func (w *waitingSpan) imported() splice.ImportedSpan {
	packed, s := convert(w.storedSpan)
	arrival := splice.Arrival{Span: span.Borrowed(packed), Verdict: splice.Verdict{Action: splice.Action(w.action), Rule: w.rule}}
	isRecalled := s.Attrs.Get(sampler.KeyReason) != nil
	if !isRecalled { // that was metered while it was parked
		s.Dialect = cmp.Or(s.Attrs.Str(semconv.KeyDialect), semconv.NoDialect)
		arrival.Labels = string(metrics.AppendLabels(nil, s, w.origin.service))
	}
	return splice.ImportedSpan{Arrival: arrival, Node: w.node, Edit: cmp.Or(w.edit, &span.Edit{})}
}
