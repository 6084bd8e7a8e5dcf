package decodetest

import (
	"bytes"
	"time"

	"tracefixd/receiver/assemble"
	"tracefixd/span"
)

// The Daemon's waits, by span.Wait.
var waits = [...]time.Duration{
	span.WaitMoment: time.Second, span.WaitBatch: time.Hour, span.WaitHold: 10 * time.Hour,
	span.WaitRemember: 1000 * time.Hour,
}

func (d *Daemon) newAssembler() *assemble.Assembler {
	menders := map[string]span.Mender{d.Format.Name: d.checkedMend}
	config := assemble.Config{Hold: waits[span.WaitHold], Remember: waits[span.WaitRemember], Menders: menders}
	return assemble.New(config, output{d})
}

func pack(s *span.Span) span.Packed {
	return span.Packed{Origin: s.Origin.Pack(), Record: string(s.Append(nil))}
}

// assemble takes memos whose After counts spans.
func (d *Daemon) assemble(spans []*span.Span, memos []*span.Memo) {
	var touched []*assemble.Run
	add := func(id span.TraceID, mender string, packed span.Packed) {
		if mender == assemble.Awaited {
			return // only the splice stage heeds it
		}
		if mender != d.Format.Name {
			d.t.Fatalf("a part or memo names the mender %q", mender)
		}
		if d.byID[id] == nil {
			d.byID[id] = &assemble.Run{}
			d.runs = append(d.runs, d.byID[id])
		}
		d.byID[id].Add(span.Borrowed(packed), d.now)
		touched = append(touched, d.byID[id])
	}
	for i := 0; i <= len(spans); i++ {
		for ; len(memos) > 0 && memos[0].After <= i; memos = memos[1:] {
			add(memos[0].TraceID, memos[0].Mender, memos[0].Pack())
		}
		switch {
		case i == len(spans):
		case spans[i].Part == nil:
			d.Sent = append(d.Sent, spans[i])
		default:
			add(spans[i].TraceID, spans[i].Part.Mender, pack(spans[i]))
		}
	}
	for _, run := range touched {
		d.assembler.Release(run, d.now)
		d.handOff(run)
	}
}

func (d *Daemon) handOff(run *assemble.Run) {
	for run.HasHandoff() {
		handoff, made := run.Handoff(), Sink{Map: d.Map}
		run.Finish(&handoff)
		d.handoffs++
		var unpacker span.Unpacker
		for _, packed := range handoff.Items {
			var s span.Span
			var m span.Memo
			if span.Borrowed(packed).IsMemo() {
				m.Decode(packed.Record)
				made.Memo(&m)
			} else {
				unpacker.Unpack(packed, &s)
				made.Span(0, &s)
			}
		}
		if len(made.Rejected) > 0 {
			d.t.Fatalf("the mender made invalid spans: %v", made.Rejected)
		}
		d.assemble(made.Spans, made.Memos)
	}
}

// Expire lets the given waits run out, one after the other, and with each the shorter ones.
func (d *Daemon) Expire(expired ...span.Wait) *Daemon {
	for _, wait := range expired {
		d.now += waits[wait]
		for _, run := range d.runs {
			d.assembler.Expire(run, d.now)
			d.handOff(run)
		}
	}
	return d
}

// Waiting counts the spans that wait, and the memos and fragments.
func (d *Daemon) Waiting() (spans, memos int) {
	count := func(parts []*span.Span, notes []*span.Memo) span.Mended {
		memos += len(parts) + len(notes)
		return span.Mended{}
	}
	counter := assemble.New(assemble.Config{Menders: map[string]span.Mender{d.Format.Name: count}}, output{d})
	share, resolve := func(span.Shared) uint64 { return 0 }, func(uint64) span.Shared { return span.NoOrigin.Scope }
	for _, run := range d.runs {
		var clone assemble.Run
		clone.Apply(string(run.Append(nil, true, share)), resolve, 0)
		counter.Expire(&clone, d.now)
		spans += run.Waiting()
	}
	return spans, memos - spans
}

// checkedMend fails the test if the format's Mender breaks its contract.
func (d *Daemon) checkedMend(parts []*span.Span, memos []*span.Memo) span.Mended {
	records, traces := map[*span.Span][]byte{}, map[*span.Span]span.TraceID{}
	for _, s := range parts {
		records[s], traces[s] = s.Append(nil), s.TraceID
	}
	mended := d.Format.Mend(parts, memos)
	for _, s := range mended.Waiting {
		if !bytes.Equal(records[s], s.Append(nil)) {
			d.t.Fatalf("the mender made or changed the waiting part %s", s.ID)
		}
	}
	for _, s := range mended.Ready {
		if records[s] == nil || s.Part.Fragment || s.TraceID != traces[s] {
			d.t.Fatalf("the ready span %s is new, a fragment, or in another trace", s.ID)
		}
	}
	return mended
}

// output is the assembler's.
type output struct{ *Daemon }

func (o output) Mended(_, s *span.Span, _ time.Duration) { o.Sent = append(o.Sent, s.Clone()) }
func (output) Merged(*span.Span)                         {}
func (o output) Rejected(_ string, count int) {
	o.Daemon.Rejected = append(o.Daemon.Rejected, make([]Rejection, count)...)
}

func (o output) Overflowed() { o.Overflows++ }

// Survives lets a panic fail the test.
func (output) Survives(f func()) bool {
	f()
	return true
}
