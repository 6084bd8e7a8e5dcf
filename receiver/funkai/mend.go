package funkai

import (
	"cmp"
	"slices"
	"time"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// Only an envelope can say that it is a whole run. Every other record waits: in the group of its
// run id, or else in one group for its service, where the Mender sorts the records into runs.

// kindSent is the kind of memo that holds a sentRun. It is stored on disk.
const kindSent = "sent"

const (
	// maxWaiting and maxSent bound the runs that wait in a service's group, and those that it remembers.
	maxWaiting = 8192
	maxSent    = 128
	// manyRuns in one request make the Mender enforce maxWaiting. No timer does that in a file.
	manyRuns = 64
)

func groupOf(runID, service string) decode.Group {
	if runID != "" {
		return decode.Group{Mender: formatName, Key: decode.HashID("run", runID)}
	}
	return decode.Group{Mender: formatName, Key: decode.HashID("service", service)}
}

// writeOrHold writes the runs that came in one envelope, and has the other records wait.
func (w *writer) writeOrHold(records []*record, service string) {
	g := gather(records, nil)
	if len(g.runs) > 1 {
		for _, rec := range g.usage {
			w.sink.Reject(rec.position, "among several runs, a usage record needs a runId or an envelope")
		}
		g.usage = nil
	}
	g.joinUsage()
	var waiting []*record
	timers := map[decode.Group]span.Wait{}
	for _, r := range g.runs {
		if r.isOneEnvelope() {
			w.writeEnvelope(r)
			continue
		}
		// A run's id may come with its result only. Its other records must wait with that.
		group := groupOf(r.runID, service)
		complete := r.isComplete()
		for _, rec := range r.records {
			rec.runID, rec.completes = r.runID, complete
		}
		waiting = append(waiting, r.records...)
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
		trigger := rec.completes || rec.runID == "" && len(g.runs) >= manyRuns
		groupOf(rec.runID, service).Hold(w.sink, w.origin, rec.position, trigger, rec.facts)
	}
	for group, wait := range timers {
		w.sink.Memo(group.Address(decode.NewTimer(wait), false))
	}
}

func (w *writer) writeEnvelope(r *run) {
	ids := w.run(r)
	if r.runID != "" {
		w.sink.Memo(groupOf(r.runID, "").Address(r.remember(ids).memo(), false))
	}
}

// firstWait is when the Mender should look at a run of which one request has brought r.
// It does not look after every hook line, or a long run would be read again for each.
func (r *run) firstWait() span.Wait {
	n := r.countHooks()
	if r.hasEnded() || n.hasFirst && n.starts <= n.finishes && len(r.hooks) > 1 {
		return span.WaitMoment
	}
	return span.WaitHold
}

// mend is the Mender. A run leaves when one request has completed it, a moment after
// its last record if it has ended and no hook is missing, or else when it can wait no longer.
func mend(parts []*span.Span, memos []*span.Memo) span.Mended {
	records := readRecords(parts)
	sent, quiet := readMemos(memos)
	g := gather(records, sent)
	g.joinUsage()

	var out decode.MendedSink
	var remembered []*span.Memo
	surplus := len(g.runs) - len(sent) - maxWaiting
	lookAgain := false
	for _, r := range g.runs {
		if len(r.records) == 0 {
			remembered = append(remembered, r.sent.stored)
			continue
		}
		last := slices.MaxFunc(r.records, func(a, b *record) int { return cmp.Compare(a.position, b.position) })
		isQuiet := last.held.End <= quiet
		mustLeave := slices.ContainsFunc(r.records, (*record).isDue) || last.isStale() || surplus > 0 && r.sent == nil
		if r.sent == nil {
			surplus--
		}
		if mustLeave || r.completed || isQuiet && r.hasEnded() && !r.lacksHooks() {
			remembered = append(remembered, writeHeld(&out, r, last)...)
			continue
		}
		for _, rec := range r.records {
			out.Waiting = append(out.Waiting, rec.held.Parts...)
		}
		if r.sent != nil {
			remembered = append(remembered, r.sent.stored)
		}
		lookAgain = lookAgain || r.hasEnded() && !isQuiet
	}
	out.Memos = remembered[max(len(remembered)-maxSent, 0):]
	running := slices.DeleteFunc(slices.Clone(memos), func(m *span.Memo) bool {
		return m.Kind != decode.KindTimer || m.Wait != span.WaitMoment || m.Due
	})
	out.Memos = append(out.Memos, running...)
	if lookAgain && (len(running) == 0 || running[len(running)-1].After < len(parts)) {
		out.Memos = append(out.Memos, decode.NewTimer(span.WaitMoment))
	}
	return out.Mended
}

// writeHeld makes the spans of r, and returns its memo, if later records could be recognised by one.
func writeHeld(out *decode.MendedSink, r *run, last *record) []*span.Memo {
	w := writer{sink: out, origin: last.held.Parts[0].Origin}
	sent := r.remember(w.run(r))
	if r.result == nil && r.timeless {
		return nil
	}
	if r.runID != "" && sent.result != nil { // its hooks may yet come without the id
		group := groupOf("", last.service)
		out.Memo(group.Address(sent.memo(), false))
		out.Memo(group.Address(decode.NewTimer(span.WaitHold), false))
	}
	return []*span.Memo{sent.memo()}
}

// readRecords numbers the records in order of arrival.
func readRecords(parts []*span.Span) (records []*record) {
	for held := range decode.HeldRecords(parts) {
		rec := &record{position: len(records) + 1, held: held}
		held.Read(rec.facts)
		records = append(records, rec)
	}
	return records
}

// readMemos also returns how many of the parts are known to have come a moment ago or earlier.
func readMemos(memos []*span.Memo) (sent []*sentRun, quiet int) {
	for _, m := range memos {
		if m.Kind == kindSent {
			s := &sentRun{stored: m}
			decode.ReadFacts(m.Facts, s.facts)
			sent = append(sent, s)
		} else if m.Due {
			quiet = max(quiet, m.After)
		}
	}
	return sent, quiet
}
