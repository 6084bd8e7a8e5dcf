package migrate

import (
	"slices"

	"tracefixd/span"
	"tracefixd/splice/usage"
)

// tree is one trace's skeleton, counted tokens and waiting spans. It is a usage.Tree.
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
	removed
)

type node struct {
	id    span.ID
	stamp uint32
	// replacement is the span that was sent instead of a removed root. towardTop is any ancestor.
	parent, replacement, towardTop usage.Node
	prune                          uint16
	state                          uint8
	isPinned, isAwaited            bool
	waiting                        *waitingSpan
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
		if n := slices.IndexFunc(t.nodes, func(nd node) bool { return nd.id == id }); n >= 0 {
			return usage.Node(n)
		}
	}
	t.nodes = append(t.nodes, node{id: id, parent: usage.None, replacement: usage.None, towardTop: usage.None})
	if t.index == nil && len(t.nodes) > small {
		t.index = map[span.ID]usage.Node{}
	}
	for n := len(t.index); t.index != nil && n < len(t.nodes); n++ {
		t.index[t.nodes[n].id] = usage.Node(n)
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
		if t.nodes[n].state == waiting {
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
	r.Bools(&low, &high, &nd.isPinned, &nd.isAwaited, &hasParent, &hasReplacement, &prunes, &isRoot)
	nd.state, nd.waiting = missing, nil
	if low {
		nd.state |= 1
	}
	if high {
		nd.state |= 2
	}
	if nd.state != missing {
		nd.stamp = r.fixed32()
	}
	if hasParent {
		nd.parent = readRef()
		nd.towardTop = nd.parent
	} else if hasReplacement {
		nd.replacement = readRef()
	}
	if prunes {
		nd.prune = uint16(r.Uint())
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

func (t *tree) Parent(n usage.Node) usage.Node { return t.nodes[n].parent }
func (t *tree) IsAwaited(n usage.Node) bool    { return t.nodes[n].isAwaited }
func (t *tree) AwaitsAny() bool                { return true }

// To the ledger, every claim is still to be counted. Format 1 did not know the rest.
func (t *tree) IsWaiting(usage.Node) bool      { return true }
func (t *tree) IsTool(usage.Node) bool         { return false }
func (t *tree) HasSourceBelow(usage.Node) bool { return false }
func (t *tree) NestsCalls() bool               { return false }

// Top halves the path as it goes.
func (t *tree) Top(n usage.Node) usage.Node {
	for t.nodes[n].towardTop != usage.None {
		nd := &t.nodes[n]
		if above := t.nodes[nd.towardTop].towardTop; above != usage.None {
			nd.towardTop = above
		}
		n = nd.towardTop
	}
	return n
}
