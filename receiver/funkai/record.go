package funkai

import (
	"cmp"
	"strconv"
	"strings"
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
	// listsHooks says that the envelope has a list of hooks, which may be empty.
	listsHooks bool

	// The rest is set only for a record that waits.

	part *span.Span
	// service is that of the request, and received its time in Unix nanoseconds.
	service  string
	received uint64
	// completes says that the request had all that its run needs.
	completes bool
	// isLoneResult says that it is a result without a run id, whose request lacked the hooks that it needs.
	isLoneResult bool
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

// maxBatch bounds the records, and the steps, tools, hooks and usage records in them, that are in memory at once.
// The rest of a request is read as another, which gives the same runs.
const maxBatch = 16 << 10

// spanValues is what each of those counts towards receiver.max_attributes, since it becomes a span.
const spanValues = 4

// body reads the records of one request.
type body struct {
	writer
	options    decode.Options
	understood bool
	refusal    error // why the body is refused if nothing is understood

	records []*record
	batched int
	// room is how many more steps, tools, hooks and usage records the record at hand may have.
	room room
	// entries collects the trace entries that came without a result.
	entries *record
	copies  copyCounter
}

type room int

// each visits the elements of an array that there is room for.
func (r *room) each(array decode.Record, visit func(decode.Record)) {
	decode.Elements(array, func(element decode.Record) {
		*r--
		if *r >= 0 {
			visit(element)
		}
	})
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
	limit := b.options.MaxAttributes / spanValues
	b.room = room(limit - 1 - strings.Count(value.Raw, "tool-call"))
	switch {
	case b.room < 0:
	case rec.kind == hookRecord:
		rec.runID = f.RunID.String()
		b.addHook(rec, &f, b.copies)
		if len(rec.usage) > 0 {
			rec.kind = usageRecord
		} else if len(rec.hooks) == 0 {
			return
		}
	case rec.kind == usageRecord:
		rec.runID = f.RunID.String()
		rec.usage = []*call{readUsageRecord(value, &f, b.copies)}
	case rec.kind == entryRecord:
		b.readBareEntry(rec, value, &f)
		return
	default:
		b.readEnvelope(rec, value, &f)
	}
	if !b.isWithinRoom(position) {
		return
	}
	b.records, b.batched = append(b.records, rec), b.batched+limit-int(b.room)
	if b.batched >= maxBatch {
		b.writeOrHold(b.records)
		b.records, b.batched = nil, 0
	}
}

// isWithinRoom rejects the record at hand if it is not.
func (b *body) isWithinRoom(position int) bool {
	if b.room < 0 {
		b.sink.Reject(position, decode.AttributesError(b.options).Error())
	}
	return b.room >= 0
}

// readBareEntry adds a trace entry that is a record of its own to the one result that all those form.
func (b *body) readBareEntry(rec *record, value decode.Record, f *fields) {
	if b.entries == nil {
		b.entries, rec.result = rec, &result{inputHash: noInputHash}
	}
	res := b.entries.result
	before := len(res.steps)
	b.room -= room(before)
	res.readEntry(f, 0, &b.room)
	if !b.isWithinRoom(rec.position) {
		res.steps = res.steps[:before]
		return
	}
	res.digest = decode.HashID(string(res.digest[:]), value.Raw)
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
		rec.result = readResult(value, f, &b.room)
	} else if f.Result.IsObject() {
		inner.read(f.Result)
		rec.result = readResult(value, &inner, &b.room)
	}
	rec.listsHooks = f.Hooks.IsArray()
	copies := copyCounter{}
	b.room.each(f.Hooks, func(line decode.Record) {
		inner.read(line)
		b.addHook(rec, &inner, copies)
	})
	b.room.each(f.Usage, func(element decode.Record) {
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
	h, err := readHook(line, &b.room)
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

func (rec *record) readValues() {
	for _, h := range rec.hooks {
		h.readValue()
	}
}

func (rec *record) isDue() bool { return rec.part.Part.Due }

// isStale reports whether the record has waited longer than a run is expected to be silent.
func (rec *record) isStale() bool {
	const longestSilence = 15 * time.Minute
	return time.Since(time.Unix(0, int64(rec.received))) > longestSilence
}
