// Package langsmith reads the runs that LangChain's own tracer and the LangSmith SDKs send.
// It gives a run the attributes that their OpenTelemetry mode would, so that one dialect maps both.
package langsmith

import (
	"strings"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

const formatName = "langsmith"

// Format reads multipart bodies, {"post":[...],"patch":[...]} batches, and runs without an envelope.
var Format = decode.Format{Name: formatName, Decode: decodeBody, Recognizes: recognizes, Mend: mend}

// maxGathered bounds the memory of a decoder. Further runs are read as if they came in another request.
const maxGathered = 1024

type decoder struct {
	sink    decode.Sink
	options decode.Options
	// position counts creates and updates. ours counts those that were understood.
	position, ours int
	// gathered has the runs in order of arrival, and byID finds them.
	gathered []run
	byID     map[span.ID]int

	origin  *span.Origin
	project string
	span    span.Span
	// keys backs the span's metadata keys.
	keys []byte
}

func decodeBody(body []byte, options decode.Options, sink decode.Sink) error {
	d := decoder{sink: sink, options: options, byID: map[span.ID]int{}}
	var err error
	if IsMultipart(body) {
		err = d.readMultipart(body)
	} else {
		err = decode.Records(body, options, sink, func(_ int, value decode.Record) { d.readValue(value) })
	}
	switch {
	case err != nil:
		return err
	case d.position > 0 && d.ours == 0:
		return decode.ErrOtherFormat
	}
	d.flush()
	return nil
}

func recognizes(value decode.Record) bool {
	var r record
	decode.Fields(value, &r)
	return r.Post.IsArray() || r.Patch.IsArray() || r.RunType.Exists() || r.DottedOrder.Exists()
}

func (d *decoder) readValue(value decode.Record) {
	var r record
	decode.Fields(value, &r)
	if r.Post.IsArray() || r.Patch.IsArray() {
		d.readList(r.Post, true)
		d.readList(r.Patch, false)
		return
	}
	isUpdate := d.options.Updated != ""
	if isUpdate {
		r.ID.Str = d.options.Updated
	}
	if !r.RunType.Exists() && !r.DottedOrder.Exists() && !r.EndTime.Exists() && !isUpdate {
		d.reject("the value is not a run: it has no run_type")
		return
	}
	// In a file, only its missing inputs tell an update from a run that was created whole.
	d.gather(&r, !isUpdate && r.RunType.Exists() && (r.Inputs.Exists() || !r.EndTime.Exists()))
}

func (d *decoder) readList(list decode.Record, isCreate bool) {
	var r record
	decode.Elements(list, func(value decode.Record) {
		decode.Fields(value, &r)
		d.gather(&r, isCreate)
	})
}

func (d *decoder) reject(reason string) {
	d.position++
	d.sink.Reject(d.position, reason)
}

// gather joins a create or an update to what the body has of its run so far.
func (d *decoder) gather(r *record, isCreate bool) {
	if r.ID.Str == "" {
		d.reject("the run has no id")
		return
	}
	d.position++
	d.ours++
	if len(d.gathered) == maxGathered {
		d.flush()
	}
	next := readRun(r, isCreate)
	next.position = d.position
	if at, ok := d.byID[next.id]; ok {
		d.gathered[at].join(&next)
		return
	}
	d.byID[next.id] = len(d.gathered)
	d.gathered = append(d.gathered, next)
}

func (d *decoder) flush() {
	for i := range d.gathered {
		d.deliver(&d.gathered[i])
	}
	d.gathered = d.gathered[:0]
	clear(d.byID)
}

func (d *decoder) deliver(r *run) {
	s := &d.span
	s.Reset()
	s.Origin = d.originOf(r.project)
	if !d.describe(s, r) {
		d.sink.Reject(r.position, decode.AttributesError(d.options).Error())
		return
	}
	d.hold(s, r)
	d.sink.Span(r.position, s)
}

// originOf names the service after the project, unless the request names it.
func (d *decoder) originOf(project string) *span.Origin {
	if project == "" || strings.EqualFold(project, "default") {
		project = formatName
	}
	if project != d.project {
		d.origin, d.project = span.NewOrigin(d.options.ServiceOr(project), formatName), project
	}
	return d.origin
}
