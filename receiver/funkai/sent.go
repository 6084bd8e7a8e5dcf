package funkai

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// A run that has left is remembered with its records, less their content. If more
// come, it is put together again, and the spans that it did not have before are sent.

// The kinds of memo. They are stored on disk.
const (
	kindSent      = "sent"      // it holds a sentRun
	kindExpecting = "expecting" // a result with a run id waits for its hooks, which may come without the id
	kindPoll      = "poll"
)

// lateFailure names the span that stands for the failure of one that had left as a success.
const lateFailure = "failure"

// sentRun is what is remembered of a run that has left.
type sentRun struct {
	trace     span.TraceID
	traceText string
	// seed and the position of a span's key among keys give its id.
	seed span.TraceID
	keys []span.ID
	// failed has the keys of the spans that have failed, and totals of those whose tokens have span.RoleTotal.
	failed, totals []span.ID
	// counted is the sum of the tokens that its spans have counted.
	counted span.Usage
	// start and end are the root's. No record with a time after until can be the run's.
	start, end, until uint64
	// records are the facts of one record that has them all.
	records span.Attrs
	// isElsewhere says that this only stands for a run that has a group of its own, and need not have left.
	isElsewhere bool
	hasHooks    bool

	stored *span.Memo
}

func (s *sentRun) memo() *span.Memo { return decode.NewMemo(kindSent, span.WaitLong, s.facts) }

// hadHooks reports a memo of a run that has left with hooks.
func hadHooks(m *span.Memo) bool { return m.Kind == kindSent && m.Facts.Bool(factHasHooks) }

// resume returns the run as it left.
func (s *sentRun) resume() *run {
	r, all := &run{sent: s}, &record{}
	decode.ReadFacts(s.records, all.facts)
	all.start, all.end = s.start, s.end
	r.add(all)
	r.records = nil
	return r
}

// keepRecords notes those of r, which must not have been assembled.
func (s *sentRun) keepRecords(r *run) {
	all := record{envelope: r.envelope, result: r.result, hooks: r.hooks, usage: r.usage}
	s.hasHooks = len(r.hooks) > 0
	_, s.until = r.times()
	s.until += slack
	n := r.countHooks()
	if !r.result.isTimed() {
		all.readValues()
		s.until = math.MaxUint64
	} else if n.finishes > 0 && !r.lacksSteps(n) {
		s.until -= slack - moment
	}
	s.records = decode.WriteFacts(all.facts)
}

// nameNodes gives each node a key that stays the same when the run has more records.
func (r *run) nameNodes() {
	nodes, alike := slices.Clone(r.nodes), copyCounter{}
	slices.SortStableFunc(nodes, func(a, b *node) int { return cmp.Compare(a.start, b.start) })
	for _, n := range nodes {
		name, detail := n.name, n.stepType
		switch n.kind {
		case callNode:
			used := sizeOf(&n.usage)
			name, detail = "", strconv.FormatInt(used.in, 10)+"/"+strconv.FormatInt(used.out, 10)
		case toolNode:
			detail = "tool of " + n.parent.name
		default:
		}
		n.key = alike.number(decode.HashID(name, detail))
	}
}

// number gives the nodes their span ids, and returns those that have not been sent.
func (s *sentRun) number(r *run) (unsent []*node) {
	numbers, failed := map[span.ID]int{}, setOf(s.failed)
	for number, key := range s.keys {
		numbers[key] = number
	}
	seed := string(s.seed[:])
	add := func(n *node) {
		n.id = decode.HashID(seed, strconv.Itoa(len(s.keys)))
		s.keys, unsent = append(s.keys, n.key), append(unsent, n)
	}
	for _, n := range append([]*node{&r.root}, r.nodes...) {
		number, isSent := numbers[n.key]
		switch {
		case n == &r.root:
			n.id, isSent = rootID(s.seed), r.sent != nil
		case isSent:
			n.id = decode.HashID(seed, strconv.Itoa(number))
		default:
			add(n)
		}
		if n.failure.IsEmpty() || failed[n.key] {
			continue
		}
		s.failed = append(s.failed, n.key)
		if isSent {
			add(&node{parent: n, key: n.id, name: lateFailure, start: n.end, end: n.end, failure: n.failure})
		}
	}
	return unsent
}

// count notes the run's tokens. If it has left before, the unsent nodes count only what it has beyond those it had.
func (s *sentRun) count(r *run, unsent []*node) {
	var all span.Usage
	for _, n := range r.nodes {
		all.AddAll(new(n.ownUsage()))
		if r.sent == nil && n.isTotal() {
			s.totals = append(s.totals, n.key)
		}
	}
	if r.sent == nil {
		s.counted = all
		return
	}
	totals := setOf(s.totals)
	// A call is most likely new to the sum where its parent has reported no usage.
	for _, isReported := range [...]bool{false, true} {
		for _, n := range unsent {
			if n.kind == stepNode || (n.parent.usage.Reported != 0) != isReported {
				continue
			}
			own := n.ownUsage()
			excess := own.Beyond(new(all.Beyond(&s.counted)))
			share := own.Beyond(&excess)
			s.counted.AddAll(&share)
			if !totals[n.step().key] { // below a total, the trace's ledger does the same
				n.lateShare = &share
			}
		}
	}
}

func setOf(keys []span.ID) map[span.ID]bool {
	set := map[span.ID]bool{}
	for _, key := range keys {
		set[key] = true
	}
	return set
}

// step returns the nearest step of the flow above n, or the root.
func (n *node) step() *node {
	above := n.parent
	for above.stepType == "" && above.parent != nil {
		above = above.parent
	}
	return above
}

// ownUsage returns the tokens that only n reports.
func (n *node) ownUsage() span.Usage {
	if n.kind == stepNode {
		return span.Usage{}
	}
	return n.usage.Beyond(&n.counted)
}
