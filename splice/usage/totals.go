package usage

import (
	"cmp"
	"math"
	"slices"

	"tracefixd/span"
)

// totals keeps the worth of a trace up to date, in time a span that grows only with the nesting of totals.
//
// The tree is cut into subtrees at each node that reports a total, and at each top. A subtree is worth the
// larger of its own total and the sum of what is below it. What a claim adds to the worth of its top, it counts.
type totals struct {
	subtrees map[Node]*subtree
	// shortcuts leads from a node that heads no subtree to an ancestor that does, or once did.
	shortcuts map[Node]Node
	// wrappers lists the first few wrappers that have counted.
	wrappers []entry
}

type subtree struct {
	own, below span.Usage
	// presumed is, at a missing top, what the claims below it are presumed to take from each wrapper.
	presumed []presumption
}

// presumption places usage under a wrapper while a span between the two has not come. Without it, a wrapper
// that counted for lack of calls, and a call that its timeout cut off from the wrapper, would both count.
type presumption struct {
	wrapper Node
	usage   span.Usage
}

// maxNesting keeps the work linear. A total does not see what lies more than this many totals below it.
const maxNesting = 1024

// newTotals returns the totals of a tree with the entries that have been counted.
func newTotals(tree Tree, counted []entry) *totals {
	t := &totals{subtrees: map[Node]*subtree{}, shortcuts: map[Node]Node{}}
	for i := range counted {
		e := &counted[i]
		t.noteWrapper(e)
		t.enter(tree, e)
		if p := e.presumed(); p != nil && isPresumable(tree, tree.Top(e.node), p.wrapper) {
			t.presume(tree, tree.Top(e.node), *p)
		}
	}
	return t
}

func (t *totals) noteWrapper(e *entry) {
	if e.role == span.RoleWrapper && len(t.wrappers) < recentCalls {
		t.wrappers = append(t.wrappers, *e)
	}
}

// count enters new entries, and reduces each share to what it adds to the trace.
func (t *totals) count(tree Tree, entries []entry, shares []Share) {
	// Calls go first, and then totals from the inside out, so that the span nearest to the spending counts it.
	type job struct{ position, depth int }
	jobs := make([]job, len(entries))
	for i := range entries {
		t.noteWrapper(&entries[i])
		jobs[i] = job{i, math.MaxInt}
		if IsTotal(entries[i].role) {
			jobs[i].depth = t.depth(tree, entries[i].node)
		}
	}
	slices.SortStableFunc(jobs, func(a, b job) int { return cmp.Compare(b.depth, a.depth) })
	for _, j := range jobs {
		e, share := &entries[j.position], &shares[j.position]
		added := t.enter(tree, e)
		if wrapper := t.presumedWrapper(tree, e); wrapper != None && added.Reported != 0 {
			e.needRare().presumed = &presumption{wrapper, added}
			added = t.presume(tree, tree.Top(e.node), *e.presumed())
		}
		if e.role != span.RoleFinal {
			share.Counted = withReportedZeros(added, &share.Counted)
		}
	}
}

// withReportedZeros lets a reported 0 stay beside the counts that it came with.
func withReportedZeros(added span.Usage, claim *span.Usage) span.Usage {
	var zeros span.Usage
	for c, n := range claim.All() {
		if n == 0 {
			zeros.Set(c, 0)
		}
	}
	if added.Reported != 0 || zeros.Reported == claim.Reported {
		added.AddAll(&zeros)
	}
	return added
}

// enter adds an entry's claim, and returns by how much the worth of its top grew.
func (t *totals) enter(tree Tree, e *entry) span.Usage {
	claim := e.claim()
	if !IsTotal(e.role) {
		return t.addBelow(tree, t.headOf(tree, e.node), &claim, 1)
	}
	s := t.subtree(e.node)
	s.own = claim
	var excess span.Usage
	for c, n := range claim.All() {
		excess.Set(c, max(n-s.below.Get(c), 0))
	}
	return t.addBelow(tree, t.headAbove(tree, e.node), &excess, 1)
}

// addBelow adds usage below the head of a subtree, or with sign -1 takes it away.
// It returns the part that the totals on the way up did not include.
func (t *totals) addBelow(tree Tree, head Node, usage *span.Usage, sign int64) (rest span.Usage) {
	for c, change := range usage.All() {
		change *= sign
		for n, depth := head, 0; n != None && change != 0 && depth < maxNesting; n, depth = t.headAbove(tree, n), depth+1 {
			s := t.subtree(n)
			before := s.worth(c)
			below := s.below.Get(c)
			s.below.Set(c, max(below+min(change, math.MaxInt64-below), 0))
			change = s.worth(c) - before
		}
		if change > 0 {
			rest.Set(c, change)
		}
	}
	return rest
}

func (s *subtree) worth(c span.Counter) int64 { return max(s.own.Get(c), s.below.Get(c)) }

// attach moves the worth of what is below n up, now that n has come or has a parent.
func (t *totals) attach(tree Tree, n Node) {
	top := tree.Top(n)
	var presumed []presumption
	if s := t.subtrees[n]; s != nil && n != top {
		worth := s.own
		for c := range s.below.All() {
			worth.Set(c, s.worth(c))
		}
		t.addBelow(tree, t.headAbove(tree, n), &worth, 1)
		presumed, s.presumed = s.presumed, nil
		if !isHead(tree, n) {
			delete(t.subtrees, n)
		}
	}
	s := t.subtree(top)
	for _, p := range presumed {
		s.notePresumed(p)
	}
	s.presumed = slices.DeleteFunc(s.presumed, func(p presumption) bool {
		if isPresumable(tree, top, p.wrapper) {
			return false
		}
		t.addBelow(tree, p.wrapper, &p.usage, -1) // its true place is known now
		return true
	})
}

// presumedWrapper returns the latest wrapper that a claim may turn out to be under, or None.
func (t *totals) presumedWrapper(tree Tree, e *entry) Node {
	top := tree.Top(e.node)
	if e.role == span.RoleWrapper || !tree.IsAwaited(top) {
		return None
	}
	for i := range slices.Backward(t.wrappers) {
		if wrapper := &t.wrappers[i]; overlap(e, wrapper) && isPresumable(tree, top, wrapper.node) {
			return wrapper.node
		}
	}
	return None
}

func isPresumable(tree Tree, top, wrapper Node) bool {
	return tree.IsMissing(top) && tree.Top(wrapper) != top
}

// presume adds usage from below top to a wrapper, and returns the part that the wrapper did not include.
func (t *totals) presume(tree Tree, top Node, p presumption) span.Usage {
	t.subtree(top).notePresumed(p)
	return t.addBelow(tree, p.wrapper, &p.usage, 1)
}

func (s *subtree) notePresumed(p presumption) {
	at := slices.IndexFunc(s.presumed, func(other presumption) bool { return other.wrapper == p.wrapper })
	if at < 0 {
		s.presumed = append(s.presumed, p)
	} else {
		s.presumed[at].usage.AddAll(&p.usage)
	}
}

func (t *totals) subtree(head Node) *subtree {
	s := t.subtrees[head]
	if s == nil {
		s = &subtree{}
		t.subtrees[head] = s
	}
	return s
}

// isHead can turn false when a missing node comes, but never true again, so shortcuts stay valid.
func isHead(tree Tree, n Node) bool { return tree.Parent(n) == None || tree.ReportsTotal(n) }

// headOf returns the head of the subtree that n is in.
func (t *totals) headOf(tree Tree, n Node) Node {
	step := func(from Node) Node {
		if to, known := t.shortcuts[from]; known {
			return to
		}
		return tree.Parent(from)
	}
	head := n
	for !isHead(tree, head) {
		head = step(head)
	}
	for n != head {
		next := step(n)
		if next != head {
			t.shortcuts[n] = head
		}
		n = next
	}
	return head
}

// headAbove returns the head of the subtree around the one that head heads, or None.
func (t *totals) headAbove(tree Tree, head Node) Node {
	if parent := tree.Parent(head); parent != None {
		return t.headOf(tree, parent)
	}
	return None
}

func (t *totals) depth(tree Tree, head Node) (depth int) {
	for ; head != None && depth < maxNesting; head = t.headAbove(tree, head) {
		depth++
	}
	return depth
}
