// Package decodetest runs a decoder and its Mender in tests the way the daemon
// does, without a clock or a disk, and fails the test when they break their contracts.
package decodetest

import (
	"bytes"
	"os"
	"slices"
	"testing"
	"time"

	"tracefixd/receiver/assemble"
	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// Rejection is a record that failed alone.
type Rejection struct {
	Position int
	Reason   string
}

// Sink records copies of the valid spans it is given.
type Sink struct {
	Spans []*span.Span
	// Memos have After set to the number of Spans before them.
	Memos    []*span.Memo
	Rejected []Rejection
	// Map, if set, stands in for the semconv stage.
	Map func(*span.Span)
}

// Span implements decode.Sink.
func (k *Sink) Span(position int, s *span.Span) {
	if err := s.Tidy(); err != nil {
		k.Reject(position, err.Error())
		return
	}
	k.Filter(s)
	k.Spans = append(k.Spans, s.Clone())
}

// Filter implements decode.Sink.
func (k *Sink) Filter(s *span.Span) {
	if k.Map != nil {
		k.Map(s)
	}
	s.TidyText()
}

// Memo implements decode.Sink.
func (k *Sink) Memo(m *span.Memo) {
	clone := cloneMemo(m)
	clone.After = len(k.Spans)
	k.Memos = append(k.Memos, clone)
}

func cloneMemo(m *span.Memo) *span.Memo {
	clone := &span.Memo{}
	clone.Decode(string(m.Append(nil)))
	return clone
}

// Reject implements decode.Sink.
func (k *Sink) Reject(position int, reason string) {
	k.Rejected = append(k.Rejected, Rejection{position, reason})
}

// Discard is a decode.Sink for benchmarks. It counts spans.
type Discard struct{ Spans int }

// Span implements decode.Sink.
func (d *Discard) Span(int, *span.Span) { d.Spans++ }

// Memo implements decode.Sink.
func (*Discard) Memo(*span.Memo) {}

// Filter implements decode.Sink.
func (*Discard) Filter(*span.Span) {}

// Reject implements decode.Sink.
func (*Discard) Reject(int, string) {}

// Options returns limits that no ordinary input reaches.
func Options() decode.Options { return decode.Options{MaxDepth: 64, MaxAttributes: 4096} }

// Daemon is the way from a request to the splice stage.
type Daemon struct {
	Format  decode.Format
	Options decode.Options
	// Map, if set, stands in for the semconv stage.
	Map func(*span.Span)
	// Sent has the complete spans in the order they became so, duplicates included.
	Sent     []*span.Span
	Rejected []Rejection
	// Overflows counts how often too much waited in a trace.
	Overflows int

	t         testing.TB
	now       time.Duration
	assembler *assemble.Assembler
	handoffs  int
	runs      []*assemble.Run
	byID      map[span.TraceID]*assemble.Run
}

// New returns a Daemon that has received nothing.
func New(t testing.TB, format decode.Format) *Daemon {
	d := &Daemon{Format: format, Options: Options(), t: t, byID: map[span.TraceID]*assemble.Run{}}
	d.assembler = d.newAssembler()
	return d
}

// Try handles one request and returns the decoder's error.
func (d *Daemon) Try(body []byte) error {
	d.t.Helper()
	sink := Sink{Map: d.Map}
	if err := d.Format.Decode(body, d.Options, &sink); err != nil {
		return err
	}
	d.Rejected = append(d.Rejected, sink.Rejected...)
	d.assemble(sink.Spans, sink.Memos)
	return nil
}

// Post handles requests that must be accepted in full.
func (d *Daemon) Post(bodies ...[]byte) *Daemon {
	d.t.Helper()
	for _, body := range bodies {
		before := len(d.Rejected)
		if err := d.Try(body); err != nil || len(d.Rejected) > before {
			d.t.Fatalf("error %v, rejected %v", err, d.Rejected[before:])
		}
	}
	return d
}

// Flush makes every part due, however early that is. Memos stay.
func (d *Daemon) Flush() *Daemon {
	for known := -1; known != d.handoffs; {
		known = d.handoffs
		for _, run := range d.runs {
			d.assembler.Flush(run, d.now, true)
			d.handOff(run)
		}
	}
	return d
}

// Finish lets every wait run out, as the end of a file does, and returns Sent.
func (d *Daemon) Finish() []*span.Span {
	d.t.Helper()
	d.Expire(span.WaitMoment, span.WaitHold).Flush()
	d.Expire(span.WaitRemember)
	if spans, _ := d.Waiting(); spans > 0 {
		d.t.Fatalf("%d spans still wait", spans)
	}
	return d.Sent
}

// Read returns a file's content.
func Read(t testing.TB, path string) []byte {
	t.Helper()
	body, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return body
}

// Lines returns the lines of body that are not blank.
func Lines(body []byte) [][]byte {
	isBlank := func(line []byte) bool { return len(bytes.TrimSpace(line)) == 0 }
	return slices.DeleteFunc(slices.Collect(bytes.Lines(body)), isBlank)
}
