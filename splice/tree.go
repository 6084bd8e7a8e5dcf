package splice

import "tracefixd/span"

// ref is a node's position in its tree.
type ref int32

const none ref = -1

type state uint8

// The numbers are stored on disk.
const (
	missing state = iota // only named as a parent so far
	waiting
	sent
	removed
)

// node is what is remembered of one span.
type node struct {
	id     span.ID
	held   *held  // while waiting
	stamp  uint32 // hashes the times, to tell a duplicate from another span with this id
	parent ref
	// up is, for a removed node, an ancestor with only removed nodes between them; for a removed root, its heir.
	up ref
	// top is an ancestor, on the way to the highest one known.
	top ref
	// prune is the rule that prunes everything below this node, or 0.
	prune   uint16
	state   state
	pinned  bool // a sent span has this id as its parent
	awaited bool // missing, and expected to come
	dirty   bool // changed since it was journaled
}

// held is a waiting span.
type held struct {
	Arrival
	node    ref
	arrived int64
	// protected is why no rule may remove the span, if that was known when it came.
	protected span.Kept
	repairs   span.Repairs
	inherited *span.Usage
	adopted   []string
	decision
}

// tree is one trace's skeleton and waiting spans.
type tree struct {
	nodes   []node
	index   map[span.ID]ref // only in a large tree
	waiting []*held
	ledger  ledger
	changed []ref

	root    ref // the first true root, or else the first span cut from a loop
	awaited int
	removed int
	hasTop  bool
	// lossy says that nodes were forgotten, so any span still to come may be pinned.
	lossy bool

	oldest int64 // earliest arrival among the waiting
	timer  int   // position in Splicer.timers, or -1
}

// smallTree is the size up to which scanning beats a map.
const smallTree = 48

func (t *tree) whole() bool { return t.hasTop && t.awaited == 0 }

// find returns the node with id, adding a missing one if need be.
func (t *tree) find(id span.ID) ref {
	if t.index != nil {
		if n, ok := t.index[id]; ok {
			return n
		}
		t.index[id] = ref(len(t.nodes))
	} else {
		for n := len(t.nodes) - 1; n >= 0; n-- { //nolint:modernize // every span comes through here, and the iterator adds checks
			if t.nodes[n].id == id {
				return ref(n)
			}
		}
	}
	t.nodes = append(t.nodes, node{id: id, parent: none, up: none, top: none})
	if t.index == nil && len(t.nodes) > smallTree {
		t.index = make(map[span.ID]ref, 2*smallTree)
		for n := range t.nodes {
			t.index[t.nodes[n].id] = ref(n)
		}
	}
	return ref(len(t.nodes) - 1)
}

// change returns node n, noting that it must be journaled again.
func (t *tree) change(n ref) *node {
	nd := &t.nodes[n]
	if !nd.dirty {
		nd.dirty = true
		t.changed = append(t.changed, n)
	}
	return nd
}

func (t *tree) setAwaited(n ref, awaited bool) {
	switch nd := &t.nodes[n]; {
	case awaited && !nd.awaited:
		t.awaited++
	case !awaited && nd.awaited:
		t.awaited--
	default:
		return
	}
	t.change(n).awaited = awaited
}

func (t *tree) link(n, parent ref) {
	nd := t.change(n)
	nd.parent, nd.up, nd.top = parent, parent, parent
}

// highest returns the highest known ancestor of n, or n. It halves the path as it goes.
func (t *tree) highest(n ref) ref {
	for t.nodes[n].top != none {
		if above := t.nodes[t.nodes[n].top].top; above != none {
			t.nodes[n].top = above
		}
		n = t.nodes[n].top
	}
	return n
}

// survivor returns the nearest node at or above n that is not removed, and the
// rule by which a node on the way prunes. If all are removed it returns the root.
func (t *tree) survivor(n ref) (_ ref, prune uint16) {
	for n != none && t.nodes[n].state == removed {
		nd := &t.nodes[n]
		if nd.parent == none {
			return n, first(prune, nd.prune)
		}
		// Halve the path, but stop short of a root, whose up is its heir.
		if above := &t.nodes[nd.up]; above.state == removed && above.parent != none {
			nd.up, nd.prune = above.up, first(nd.prune, above.prune)
		}
		n, prune = nd.up, first(prune, nd.prune)
	}
	return n, prune
}

func first(nearer, farther uint16) uint16 {
	if nearer != 0 {
		return nearer
	}
	return farther
}
