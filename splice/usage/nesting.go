package usage

import "tracefixd/span"

// nesting works out what each claim has beyond the claims below it.
//
// A claim starts with all of its figure as surplus, and sends that figure up the tree, where it uses up the surplus of
// the nearest ancestors. A surplus only shrinks, so a node that has none is skipped from then on, at any depth.
type nesting struct {
	// A claim is in untouched until a flow reaches it. Most never need the memory of a surplus.
	surpluses map[Node]*surplus
	untouched map[Node]untouched
	entries   []*entry
	// totals lists the positions of the entries that are totals.
	totals []int
	// shortcuts leads past nodes that take nothing.
	shortcuts map[flow]flow
	// pools holds what has reached each top. linked lists those that have come since, or have got a parent.
	pools  map[Node]*pool
	linked []Node
	// covered is what the entries that have been counted claim beyond their surplus.
	covered span.Usage
}

type surplus struct {
	span.Usage
	isCall, isCounted bool
}

type untouched struct {
	position  int32
	isCounted bool
}

// flow is where one counter's tokens are on their way up.
type flow struct {
	node    Node
	counter span.Counter
	// fromTool says that a tool spent them. A model call that ran the tool does not include them.
	fromTool bool
}

type pool struct{ direct, fromTools span.Usage }

func newNesting() *nesting {
	return &nesting{
		surpluses: map[Node]*surplus{}, untouched: map[Node]untouched{}, shortcuts: map[flow]flow{}, pools: map[Node]*pool{},
	}
}

// enter takes the entries from position first on.
func (n *nesting) enter(tree Tree, all []*entry, first int) {
	n.entries = all
	entries := all[first:]
	for i, e := range entries {
		if e.role != span.RoleFinal && e.role != span.RoleSingle {
			delete(n.surpluses, e.node)
			n.untouched[e.node] = untouched{int32(first + i), !tree.IsWaiting(e.node)}
		}
		if e.isTotal() {
			n.totals = append(n.totals, first+i)
		}
	}
	for _, node := range n.linked {
		if p := n.pools[node]; p != nil {
			delete(n.pools, node)
			n.send(tree, node, false, &p.direct)
			n.send(tree, node, true, &p.fromTools)
		}
	}
	n.linked = n.linked[:0]
	for _, e := range entries {
		if parent := tree.Parent(e.node); parent != None {
			n.send(tree, parent, tree.IsTool(e.node), new(e.claim()))
		}
	}
}

// send lets usage rise from a node, until surpluses have taken it or it reaches the top.
func (n *nesting) send(tree Tree, from Node, fromTool bool, usage *span.Usage) {
	for c, tokens := range usage.All() {
		for at := (flow{from, c, fromTool}); tokens > 0; {
			at = n.nextStop(tree, at)
			s := n.taker(at)
			if s == nil {
				n.poolAt(at).Add(c, tokens)
				break
			}
			taken := min(tokens, s.Get(c))
			s.Set(c, s.Get(c)-taken)
			tokens -= taken
			if s.isCounted {
				n.covered.Add(c, taken)
			}
		}
	}
}

// surplusOf returns a copy of the surplus of a node that has a claim.
func (n *nesting) surplusOf(node Node) surplus {
	u, isUntouched := n.untouched[node]
	if !isUntouched {
		return *n.surpluses[node]
	}
	e := n.entries[u.position]
	return surplus{Usage: e.claim(), isCall: e.role.IsCall(), isCounted: u.isCounted}
}

// touch returns the surplus of a node, or nil if it has no claim.
func (n *nesting) touch(node Node) *surplus {
	if _, ok := n.untouched[node]; ok {
		n.surpluses[node] = new(n.surplusOf(node))
		delete(n.untouched, node)
	}
	return n.surpluses[node]
}

// taker returns the surplus that a flow uses up where it is, or nil.
func (n *nesting) taker(at flow) *surplus {
	s := n.touch(at.node)
	if s == nil || s.Get(at.counter) == 0 || s.isCall && at.fromTool {
		return nil
	}
	return s
}

// nextStop returns the nearest taker at or above a flow, or else the top.
func (n *nesting) nextStop(tree Tree, from flow) flow {
	step := func(at flow) flow {
		to, isKnown := n.shortcuts[at]
		if !isKnown {
			to = flow{tree.Parent(at.node), at.counter, at.fromTool || tree.IsTool(at.node)}
		}
		return to
	}
	stop, steps := from, 0
	for n.taker(stop) == nil {
		next := step(stop)
		if next.node == None {
			break
		}
		stop = next
		steps++
	}
	const shortWalk = 8 // not worth the memory of its shortcuts
	for ; steps > shortWalk; steps-- {
		next := step(from)
		n.shortcuts[from] = stop
		from = next
	}
	return stop
}

func (n *nesting) poolAt(at flow) *span.Usage {
	p := n.pools[at.node]
	if p == nil {
		p = &pool{}
		n.pools[at.node] = p
	}
	if at.fromTool {
		return &p.fromTools
	}
	return &p.direct
}

// count returns the surplus of an entry whose span goes now.
func (n *nesting) count(e *entry) span.Usage {
	s, claim := n.surpluses[e.node], e.claim()
	if u, ok := n.untouched[e.node]; ok {
		n.untouched[e.node] = untouched{u.position, true}
	}
	if s == nil {
		return claim
	}
	s.isCounted = true
	for c, tokens := range claim.All() {
		n.covered.Add(c, tokens-s.Get(c))
	}
	return s.Usage
}
