package splice

import (
	"cmp"
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"tracefixd/span"
	"tracefixd/splice/usage"
)

// ref is a node's position in its tree.
type ref = usage.Node

const none = usage.None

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
	id      span.ID
	waiting *waitingSpan // in that state, and in the state missing if only its start has come
	// stamp hashes the times, to tell a duplicate from another span with this id.
	stamp  uint32
	parent ref
	// shortcut is, for a removed node, an ancestor with only removed nodes between them.
	// For a removed root it is the span that was sent as the root instead.
	shortcut ref
	// towardTop is an ancestor on the way to the highest one known.
	towardTop ref
	// context is one more than the position in contexts.sets of what it hands down, or 0.
	context int32
	// toolHash is as in span.Span.
	toolHash uint32
	// prune is the rule that prunes everything below this node, or 0.
	prune     uint16
	state     state
	pinned    bool // a sent span has this id as its parent
	awaited   bool // missing, and expected to come
	holdsLoop bool // as in span.Span
	marks     marks
	unsaved   bool // changed since it was encoded
}

// tree is the skeleton of a trace: a node for each span that has come or been named as a parent. It is a usage.Tree.
type tree struct {
	nodes   []node
	index   map[span.ID]ref // only in a large tree
	unsaved []ref
	// leaps shortens the long climbs. It is made when there is one.
	leaps map[leap]ref

	// root is the first true root, or else the first span cut from a loop. It is valid if hasRoot.
	root    ref
	hasRoot bool
	// hasTop says that a root has come, or a span whose parent is elsewhere.
	hasTop     bool
	awaited    int
	nestsCalls bool
}

// smallTree is the size up to which scanning beats a map.
const smallTree = 48

// lookUp returns the node with id, or none.
func (t *tree) lookUp(id span.ID) ref {
	if t.index != nil {
		if n, ok := t.index[id]; ok {
			return n
		}
		return none
	}
	//nolint:modernize // every span comes through here, and the iterator adds checks
	for n := len(t.nodes) - 1; n >= 0; n-- {
		if t.nodes[n].id == id {
			return ref(n)
		}
	}
	return none
}

// find returns the node with id, adding a missing one if need be.
func (t *tree) find(id span.ID) ref {
	if n := t.lookUp(id); n != none {
		return n
	}
	if t.index != nil {
		t.index[id] = ref(len(t.nodes))
	}
	t.nodes = append(t.nodes, node{})
	nd := &t.nodes[len(t.nodes)-1]
	nd.id, nd.parent, nd.shortcut, nd.towardTop = id, none, none, none
	if t.index == nil && len(t.nodes) > smallTree {
		t.index = make(map[span.ID]ref, 2*smallTree)
		for n := range t.nodes {
			t.index[t.nodes[n].id] = ref(n)
		}
	}
	return ref(len(t.nodes) - 1)
}

// change returns node n, and notes that it must be encoded again.
func (t *tree) change(n ref) *node {
	nd := &t.nodes[n]
	if !nd.unsaved {
		nd.unsaved = true
		t.unsaved = append(t.unsaved, n)
	}
	return nd
}

// claimNode finds the node for a span that has come, given that of its id. The same id with the same times is a duplicate.
// With other times it is another span, which gets an id of its own.
func (t *tree) claimNode(n ref, o *span.Outline) (_ ref, repairs span.Repairs, isDuplicate bool) {
	stamp := stampOf(o.Start, o.End)
	for id := o.ID; ; repairs = span.RepairSharedID {
		nd := &t.nodes[n]
		switch {
		case nd.state == missing:
			nd.stamp = stamp
			t.setAwaited(n, false)
			return n, repairs, false
		case nd.stamp == stamp:
			return n, 0, true
		case nd.stamp == stampOf(o.Start, o.Start):
			o.Parent = id // the span's start has left without it, and may be the root
		}
		var key [24]byte
		copy(key[:], id[:])
		binary.LittleEndian.PutUint64(key[8:], o.Start)
		binary.LittleEndian.PutUint64(key[16:], o.End)
		binary.BigEndian.PutUint64(id[:], xxhash.Sum64(key[:])|1)
		n = t.find(id)
	}
}

func stampOf(start, end uint64) uint32 {
	var key [16]byte
	binary.LittleEndian.PutUint64(key[:], start)
	binary.LittleEndian.PutUint64(key[8:], end)
	return uint32(xxhash.Sum64(key[:]))
}

// attach links n to its parent, unless that would close a loop.
func (t *tree) attach(n ref, parentID span.ID, parentElsewhere bool) span.Repairs {
	if parentID.IsZero() {
		if !t.hasRoot || t.nodes[t.root].waiting.isCutFromLoop() {
			t.setRoot(n)
		}
		return 0
	}
	parent := t.find(parentID)
	if t.Top(parent) == n {
		if !t.hasRoot {
			t.setRoot(n)
		}
		return span.RepairLoop
	}
	t.link(n, parent)
	if parentElsewhere {
		t.hasTop = true
	} else if t.nodes[parent].state == missing {
		t.setAwaited(parent, true)
	}
	return 0
}

func (t *tree) setRoot(n ref) { t.root, t.hasRoot, t.hasTop = n, true, true }

func (t *tree) setAwaited(n ref, awaited bool) {
	if t.nodes[n].awaited == awaited {
		return
	}
	t.change(n).awaited = awaited
	if awaited {
		t.awaited++
	} else {
		t.awaited--
	}
}

func (t *tree) link(n, parent ref) {
	nd := t.change(n)
	nd.parent, nd.shortcut, nd.towardTop = parent, parent, parent
}

func (t *tree) idOf(n ref) span.ID   { return t.nodes[n].id }
func (t *tree) Parent(n ref) ref     { return t.nodes[n].parent }
func (t *tree) IsWaiting(n ref) bool { return t.nodes[n].state == waiting }
func (t *tree) IsAwaited(n ref) bool { return t.nodes[n].awaited }

// Top returns the highest known ancestor of n, or n. It halves the path as it goes.
func (t *tree) Top(n ref) ref {
	for t.nodes[n].towardTop != none {
		nd := &t.nodes[n]
		if above := t.nodes[nd.towardTop].towardTop; above != none {
			nd.towardTop = above
		}
		n = nd.towardTop
	}
	return n
}

// leap is a climb from a node, to a goal.
type leap struct {
	from ref
	goal uint8
}

// climb returns the nearest node at or above n that is a goal, or else the top. A node that it passes must never become one.
func (t *tree) climb(n ref, goal uint8, isGoal func(*node) bool) ref {
	step := func(from ref) ref {
		if to, isKnown := t.leaps[leap{from, goal}]; isKnown {
			return to
		}
		return t.nodes[from].parent
	}
	end, steps := n, 0
	for ; t.nodes[end].parent != none && !isGoal(&t.nodes[end]); steps++ {
		end = step(end)
	}
	const shortWalk = 8 // not worth the memory of its leaps
	for ; steps > shortWalk; steps-- {
		if t.leaps == nil {
			t.leaps = map[leap]ref{}
		}
		next := step(n)
		t.leaps[leap{n, goal}] = end
		n = next
	}
	return end
}

// survivor returns the nearest node at or above n that is not removed, and the nearest
// rule by which a node on the way prunes. If all are removed it returns the root.
func (t *tree) survivor(n ref) (_ ref, prune uint16) {
	for n != none && t.nodes[n].state == removed {
		nd := &t.nodes[n]
		if nd.parent == none {
			return n, cmp.Or(prune, nd.prune)
		}
		// Halve the path, but stop short of a root, whose shortcut leads to its replacement.
		if above := &t.nodes[nd.shortcut]; above.state == removed && above.parent != none {
			nd.shortcut, nd.prune = above.shortcut, cmp.Or(nd.prune, above.prune)
		}
		n, prune = nd.shortcut, cmp.Or(prune, nd.prune)
	}
	return n, prune
}
