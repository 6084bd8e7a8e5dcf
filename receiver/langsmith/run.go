package langsmith

import (
	"cmp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// record is a create, an update, or the batch around them.
type record struct {
	ID, TraceID, ParentRunID, DottedOrder, StartTime, EndTime       decode.Record
	Name, RunType, SessionName, Tags, Extra, Inputs, Outputs, Error decode.Record
	Post, Patch                                                     decode.Record
}

// outline is what a run's creates and updates say about its place. A zero field is not known.
type outline struct {
	id, parent span.ID
	trace      span.TraceID
	start, end uint64
	// self is the run's id as a trace id, and above its parent's. They stand in for a trace that is not named.
	self, above span.TraceID
	// isCreate says that the run's create is among them, and hasType that one of them has its run_type.
	isCreate, hasType bool
	// hasResult says that one is an update, or has outputs or an error.
	hasResult bool
}

// run is the creates and updates of one run in one body.
type run struct {
	outline
	position                        int
	name, runType, project, failure string
	// These are JSON.
	tags, extra, inputs, outputs string
}

func readRun(r *record, isCreate bool) run {
	// dotted_order is a start time and a run id for each run from the root down.
	order, ancestors := r.DottedOrder.Str, ""
	if last := strings.LastIndexByte(order, '.'); last >= 0 {
		ancestors = order[:last]
	}
	root, _, _ := strings.Cut(order, ".")
	o := outline{
		self:  decode.TraceID(r.ID.Str),
		above: decode.TraceID(cmp.Or(r.ParentRunID.Str, lastID(ancestors))),
		trace: decode.TraceID(cmp.Or(r.TraceID.Str, lastID(root))),
		start: decode.Time(r.StartTime), end: decode.Time(r.EndTime),
		isCreate: isCreate, hasType: r.RunType.Str != "",
		hasResult: !isCreate || r.Outputs.Type != gjson.Null || r.Error.Str != "",
	}
	o.id, o.parent = spanID(o.self), spanID(o.above)
	return run{
		outline: o, name: r.Name.Str, runType: r.RunType.Str, project: r.SessionName.Str, failure: r.Error.String(),
		tags: r.Tags.Raw, extra: r.Extra.Raw, inputs: r.Inputs.Raw, outputs: r.Outputs.Raw,
	}
}

func lastID(dottedOrder string) string {
	return dottedOrder[strings.LastIndexByte(dottedOrder, 'Z')+1:]
}

// spanID hashes a run's id. Its first half is mostly a time, which runs share.
func spanID(id span.TraceID) span.ID {
	if id.IsZero() {
		return span.ID{}
	}
	return decode.HashID(string(id[:]))
}

// join adds what came later. An update wins over a create in either order.
func (r *run) join(later *run) {
	if later.isCreate && !r.isCreate {
		*r, *later = *later, *r
	}
	r.update(&later.outline)
	r.name, r.runType = cmp.Or(later.name, r.name), cmp.Or(later.runType, r.runType)
	r.project, r.failure = cmp.Or(later.project, r.project), cmp.Or(later.failure, r.failure)
	r.tags, r.extra = cmp.Or(later.tags, r.tags), joinExtra(r.extra, later.extra)
	r.inputs, r.outputs = cmp.Or(later.inputs, r.inputs), cmp.Or(later.outputs, r.outputs)
}

// joinExtra keeps the create's metadata where an update has only the SDK's note on its runtime.
func joinExtra(earlier, later string) string {
	if earlier == "" || gjson.Get(later, "metadata").Exists() {
		return later
	}
	return earlier
}

func (o *outline) update(later *outline) {
	o.id, o.self = later.id, later.self
	o.parent, o.above = cmp.Or(later.parent, o.parent), cmp.Or(later.above, o.above)
	o.trace = cmp.Or(later.trace, o.trace)
	o.start, o.end = cmp.Or(later.start, o.start), cmp.Or(later.end, o.end)
	o.isCreate, o.hasType = o.isCreate || later.isCreate, o.hasType || later.hasType
	o.hasResult = o.hasResult || later.hasResult
}

// place gives s the run's ids and times.
func (o *outline) place(s *span.Span) {
	s.TraceID, s.ID, s.Parent, s.Start, s.End = o.trace, o.id, o.parent, o.start, o.end
	// JavaScript's SDK has times in milliseconds, and adds a microsecond to each start to order them.
	if o.end < o.start && o.start-o.end < uint64(time.Millisecond) {
		s.End = o.start
	}
}

func (o *outline) facts(f *decode.Facts) {
	f.ID("id", &o.id)
	f.ID("parent", &o.parent)
	f.Bytes("trace", o.trace[:])
	f.Bytes("self", o.self[:])
	f.Bytes("above", o.above[:])
	decode.Int(f, "start", &o.start)
	decode.Int(f, "end", &o.end)
	f.Bool("create", &o.isCreate)
	f.Bool("type", &o.hasType)
	f.Bool("result", &o.hasResult)
}
