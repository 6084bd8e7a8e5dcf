package funkai

import (
	"cmp"
	"math"
	"slices"
	"time"

	"tracefixd/receiver/assemble"
	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// Only an envelope can say that it is a whole run. Every other record waits: in the group of its
// run id, or else in one group for its service, where the Mender sorts the records into runs.

// maxSent bounds the runs that a service's group remembers.
const maxSent = 128

func groupOf(runID, service string) decode.Group {
	if runID != "" {
		return decode.Group{Mender: formatName, Key: decode.HashID("run", runID)}
	}
	return decode.Group{Mender: formatName, Key: decode.HashID("service", service)}
}

// writeOrHold writes the runs that came in one envelope, and has the other records wait.
func (w *writer) writeOrHold(records []*record) {
	var waiting []*record
	service := w.origin.Service()
	timers := map[decode.Group]span.Wait{}
	for _, r := range gather(records, nil) {
		group := groupOf(r.runID, service)
		if r.isOneEnvelope() {
			if sent := w.run(r, r.runID != ""); sent != nil {
				w.sink.Memo(group.Address(sent.memo(), false))
			}
			continue
		}
		// A run's id may come with its result only. Its other records must wait with that.
		complete := r.isComplete()
		for _, rec := range r.records {
			rec.runID, rec.completes = r.runID, complete && rec.result != nil
			rec.isLoneResult = len(r.records) == 1 && r.runID == "" && r.result != nil && !complete
		}
		waiting = append(waiting, r.records...)
		w.awaitRoot(r)
		if timers[group] != span.WaitMoment {
			timers[group] = r.firstWait()
		}
	}
	slices.SortFunc(waiting, func(a, b *record) int { return cmp.Compare(a.position, b.position) })
	now := uint64(time.Now().UnixNano())
	for _, rec := range waiting {
		rec.service, rec.received = service, now
		if rec.result != nil {
			rec.result.received = now
		}
		rec.readValues()
		groupOf(rec.runID, service).Hold(w.sink, w.origin, rec.position, rec.completes, rec.facts)
	}
	for group, wait := range timers {
		w.sink.Memo(group.Address(decode.NewTimer(wait), false))
	}
}

// mend is the Mender. A run leaves when one request has completed it, or when it has had no record for its wait.
func mend(parts []*span.Span, memos []*span.Memo) span.Mended {
	var out decode.MendedSink
	timers := readTimers(memos)
	// A service that sends only results has many waiting. None can join another, so each is read only when it leaves.
	hasOnlyResults := !slices.ContainsFunc(parts, func(s *span.Span) bool { return !s.Part.Hints.Bool(factLoneResult) })
	forHooks := span.WaitBatch // many senders collect none, and their runs must not be minutes late
	if slices.ContainsFunc(memos, hadHooks) {
		forHooks = span.WaitHold
	}
	records, earliest := readRecords(parts, func(part *span.Span, position int) bool {
		stays := hasOnlyResults && !part.Part.Due && !timers.haveWaited(forHooks, position)
		if stays {
			out.Waiting = append(out.Waiting, part)
		}
		return stays
	})
	var resumed, leaving []*run
	isKnown := map[string]bool{}
	for _, m := range memos {
		if m.Kind != kindSent {
			continue
		}
		s := &sentRun{stored: m}
		decode.ReadFacts(m.Facts, s.facts)
		if s.isElsewhere && isKnown[s.traceText] {
			continue
		}
		isKnown[s.traceText] = true
		out.Memos = append(out.Memos, m)
		if s.until >= earliest {
			resumed = append(resumed, s.resume())
		}
	}
	for _, r := range gather(records, resumed) {
		if len(r.records) == 0 {
			continue
		}
		if r.sent == nil && r.runID != "" && r.result != nil && len(r.hooks)+len(r.usage) == 0 {
			expectUnnamedHooks(&out, r)
		}
		last := slices.MaxFunc(r.records, func(a, b *record) int { return cmp.Compare(a.position, b.position) })
		mustLeave := slices.ContainsFunc(r.records, (*record).isDue) || last.isStale()
		if mustLeave || r.completed && !r.isInDoubt || timers.haveWaited(r.wait(forHooks), last.position) {
			leaving = append(leaving, r)
			continue
		}
		for _, rec := range r.records {
			out.Waiting = append(out.Waiting, rec.part)
		}
	}
	for i, r := range leaving {
		writeHeld(&out, r, len(leaving)-i <= maxSent)
	}
	out.Memos = append(out.Memos[max(len(out.Memos)-maxSent, 0):], timers.needed(memos)...)
	out.Memos = append(out.Memos, poll(memos)...)
	return out.Mended
}

// expectUnnamedHooks tells the service's group of a named run, whose hooks may come without the id.
func expectUnnamedHooks(out *decode.MendedSink, r *run) {
	group, s := groupOf("", r.records[0].service), &sentRun{isElsewhere: true, traceText: r.runID}
	s.keepRecords(r)
	out.Memo(group.Address(s.memo(), false))
	out.Memo(group.Address(&span.Memo{Kind: kindExpecting, Wait: span.WaitHold}, false))
	out.Memo(group.Address(decode.NewTimer(span.WaitMoment), false))
}

// poll returns the memos that have the Mender look every few seconds for hooks that a named run expects, since no hook runs it.
func poll(memos []*span.Memo) (kept []*span.Memo) {
	next := &span.Memo{Kind: kindPoll, Wait: span.WaitBatch}
	for _, m := range memos {
		switch {
		case m.Due:
		case m.Kind == kindExpecting:
			kept = append(kept[:0], m)
		case m.Kind == kindPoll:
			next = m
		}
	}
	if len(kept) > 0 {
		kept = append(kept, next)
	}
	return kept
}

// writeHeld makes the spans of r, and renews its memo.
func writeHeld(out *decode.MendedSink, r *run, remember bool) {
	if r.sent != nil {
		out.Memos = slices.DeleteFunc(out.Memos, func(m *span.Memo) bool { return m == r.sent.stored })
	}
	if r.sent != nil && r.sent.isElsewhere {
		forward(out, r)
		return
	}
	w := writer{sink: out, origin: r.records[0].part.Origin}
	sent := w.run(r, remember)
	if sent == nil || r.result == nil && r.timeless && r.runID == "" { // no later record could be recognised
		return
	}
	memo := sent.memo()
	if r.runID != "" && r.result == nil && r.lacksHooks() { // a step may wait for days, so its trace must be remembered too
		memo.Wait = span.WaitWeek
		out.Memo(assemble.Await(sent.trace, decode.HashID(), memo.Wait))
	}
	out.Memos = append(out.Memos, memo)
}

// forward gives records without a run id to the group of the named run that they have turned out to be of.
func forward(out *decode.MendedSink, r *run) {
	group := groupOf(r.runID, "")
	for _, rec := range r.records {
		rec.part.TraceID = group.TraceID()
		rec.part.Part.Hints.Set(factRunID, span.Str(r.runID))
		out.Made = append(out.Made, rec.part)
	}
	out.Memo(group.Address(decode.NewTimer(span.WaitMoment), false))
	r.sent.keepRecords(r)
	out.Memos = append(out.Memos, r.sent.memo())
}

// readRecords numbers the records in order of arrival, and returns their earliest time. That is 0 if one has none.
func readRecords(parts []*span.Span, skip func(part *span.Span, position int) bool) (records []*record, earliest uint64) {
	earliest = math.MaxUint64
	for i, part := range parts {
		if skip(part, i+1) {
			continue
		}
		rec := &record{position: i + 1, part: part}
		decode.ReadFacts(part.Part.Hints, rec.facts)
		first, _ := (&run{result: rec.result, hooks: rec.hooks}).times()
		if rec.runID != "" {
			first = 0
		}
		records, earliest = append(records, rec), min(earliest, first)
	}
	return records, earliest
}

// timers tell how long records have waited. For each wait they have positions of records: the last that
// has waited so long, the last that will have when the running timers are due, and the last that a run needs to.
type timers [span.WaitCount]struct{ done, set, wanted int }

func readTimers(memos []*span.Memo) (t timers) {
	for _, m := range memos {
		switch {
		case m.Kind != decode.KindTimer:
		case m.Due:
			t[m.Wait].done, t[span.WaitMoment].done = m.After, m.After // any wait includes a moment
		default:
			t[m.Wait].set = m.After
		}
	}
	return t
}

// haveWaited reports whether the record at a position has waited so long. If not, it asks for a timer.
func (t *timers) haveWaited(wait span.Wait, position int) bool {
	if wait == span.WaitBatch && t.haveWaited(span.WaitHold, position) { // a stop ends only that timer
		return true
	}
	if position > t[wait].done {
		t[wait].wanted = max(t[wait].wanted, position)
	}
	return position <= t[wait].done
}

// needed returns the timers that are to run on, or to start. Each has the group read again, so that of many only some run on.
func (t *timers) needed(memos []*span.Memo) (needed []*span.Memo) {
	const steps = 16
	var last [span.WaitCount]int
	for _, m := range memos {
		own := &t[m.Wait]
		switch {
		case m.Kind != decode.KindTimer:
		case m.Wait == span.WaitMoment:
			needed = append(needed, m)
		case own.wanted > 0 && (last[m.Wait] == 0 || m.After >= last[m.Wait]+own.set/steps || m.After == own.set):
			needed, last[m.Wait] = append(needed, m), m.After
		}
	}
	for _, wait := range [...]span.Wait{span.WaitMoment, span.WaitBatch, span.WaitHold} {
		if t[wait].wanted > t[wait].set {
			needed = append(needed, decode.NewTimer(wait))
		}
	}
	return needed
}
