package funkai

import (
	"cmp"
	"strconv"
	"time"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// record is one JSON value of a request. Whatever its kind, it is read as an envelope that may have one part only.
type record struct {
	position int
	kind     recordKind
	envelope
	result *result
	hooks  []*hook
	usage  []*call

	// The rest is set only for a record that waits.

	held decode.Held
	// service is that of the request, and received its time in Unix nanoseconds.
	service  string
	received uint64
	// completes says that the request had all that its run needs.
	completes bool
}

// envelope is what the sender adds to what the library gives.
type envelope struct {
	runID, flow, traceparent string
	start, end               uint64
}

// fill takes from other what e lacks.
func (e *envelope) fill(other *envelope) {
	e.runID = cmp.Or(e.runID, other.runID)
	e.flow = cmp.Or(e.flow, other.flow)
	e.traceparent = cmp.Or(e.traceparent, other.traceparent)
	e.start = cmp.Or(e.start, other.start)
	e.end = cmp.Or(e.end, other.end)
}

// body reads the records of one request.
type body struct {
	sink       decode.Sink
	understood bool
	refusal    error // why the body is refused if nothing is understood

	records []*record
	// entries collects the trace entries that came without a result.
	entries *result
	copies  copyCounter
}

// copyCounter tells equal calls from repeats. Agents side by side can report the very same, so two
// equal calls in one request or envelope are two calls, while one in another request repeats the first.
type copyCounter map[span.ID]int

// number returns the digest of the next call with the given one.
func (c copyCounter) number(digest span.ID) span.ID {
	c[digest]++
	return decode.HashID(string(digest[:]), strconv.Itoa(c[digest]))
}

func (b *body) read(position int, value decode.Record) {
	var f fields
	f.read(value)
	rec := &record{position: position, kind: f.kind()}
	switch rec.kind {
	case unknownRecord:
		b.refusal = cmp.Or(b.refusal, decode.ErrOtherFormat)
		b.sink.Reject(position, "not a flow result, hook line, usage record or envelope")
		return
	case streamRecord:
		b.refusal = errStream
		b.sink.Reject(position, errStream.Error())
		return
	}
	b.understood = true
	switch rec.kind {
	case hookRecord:
		rec.runID = f.RunID.String()
		b.addHook(rec, &f, b.copies)
		if len(rec.usage) > 0 {
			rec.kind = usageRecord
		} else if len(rec.hooks) == 0 {
			return
		}
	case usageRecord:
		rec.runID = f.RunID.String()
		rec.usage = []*call{readUsageRecord(value, &f, b.copies)}
	case entryRecord:
		if b.entries != nil {
			b.entries.readBareEntry(value, &f)
			return
		}
		b.entries = &result{}
		b.entries.readBareEntry(value, &f)
		rec.result = b.entries
	default:
		b.readEnvelope(rec, value, &f)
	}
	b.records = append(b.records, rec)
}

// readEnvelope reads an envelope, or a result, which may have an envelope's fields too.
func (b *body) readEnvelope(rec *record, value decode.Record, f *fields) {
	rec.envelope = envelope{
		runID:       f.RunID.String(),
		flow:        f.Flow.Str,
		traceparent: f.Traceparent.Str,
		start:       decode.Time(f.StartedAt),
		end:         decode.Time(f.FinishedAt),
	}
	var inner fields
	if rec.kind == resultRecord {
		rec.result = readResult(value, f)
	} else if f.Result.IsObject() {
		inner.read(f.Result)
		rec.result = readResult(value, &inner)
	}
	copies := copyCounter{}
	decode.Elements(f.Hooks, func(line decode.Record) {
		inner.read(line)
		b.addHook(rec, &inner, copies)
	})
	decode.Elements(f.Usage, func(element decode.Record) {
		inner.read(element)
		if inner.kind() != usageRecord && !inner.InputTokens.Exists() && !inner.OutputTokens.Exists() {
			b.sink.Reject(rec.position, "an element of usage is not a usage record")
			return
		}
		rec.usage = append(rec.usage, readUsageRecord(element, &inner, copies))
	})
}

// addHook adds a hook line to rec, or rejects it. A model call without a time is no more than a usage record.
func (b *body) addHook(rec *record, line *fields, copies copyCounter) {
	h, err := readHook(line)
	switch {
	case err != nil:
		b.sink.Reject(rec.position, err.Error())
	case h.call == nil:
		// A step's event happens once, so the sender has begun to repeat itself.
		if copies[h.digest] > 0 {
			clear(copies)
		}
		copies[h.digest]++
		rec.hooks = append(rec.hooks, h)
	case h.at == 0:
		h.call.digest = copies.number(h.digest)
		rec.usage = append(rec.usage, h.call)
	default:
		h.digest = copies.number(h.digest)
		rec.hooks = append(rec.hooks, h)
	}
}

func (rec *record) isDue() bool { return rec.held.Parts[0].Part.Due }

// isStale reports whether the record has waited longer than a run is expected to be silent.
func (rec *record) isStale() bool {
	const longestSilence = 15 * time.Minute
	return time.Since(time.Unix(0, int64(rec.received))) > longestSilence
}
