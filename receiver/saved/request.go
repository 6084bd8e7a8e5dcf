package saved

import (
	"bytes"
	"cmp"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/go-faster/jx"
	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
)

// request is spans rewritten as one line of almost OTLP/JSON. Each object opens with a member that otlpin
// passes over, so that every other can start with a comma.
type request struct {
	json  []byte
	notes []note
	// origin is that of the open list of spans.
	origin origin
	// maxSize keeps large resources that take turns from costing their size for each span.
	maxSize int
	service string
	shared  sharedSpans
}

// note is what OTLP cannot say of a span.
type note struct {
	// problem is set for the placeholder of a rejected span.
	problem string
	hasTags bool
}

// origin is a resource and a scope as the file spells them.
type origin struct{ resource, service, scope string }

const (
	openObject = `{"":0`
	closeSpans = `]}]}`
)

func (r *request) write(texts ...string) {
	for _, text := range texts {
		r.json = append(r.json, text...)
	}
}

// member writes nothing for a value that is absent.
func (r *request) member(name, value string) {
	if value != "" {
		r.write(`,"`, name, `":`, value)
	}
}

func (r *request) time(name string, nanos uint64) {
	r.write(`,"`, name, `":`)
	r.json = strconv.AppendUint(r.json, nanos, 10)
}

// next prepares for one more span.
func (r *request) next(of origin, n note) {
	r.notes = append(r.notes, n)
	switch {
	case len(r.notes) == 1:
		r.write(`{"resourceSpans":[`)
	case of == r.origin:
		r.write(",")
		return
	default:
		r.write(closeSpans, ",")
	}
	r.origin = of
	r.write(`{"resource":{"attributes":[`)
	r.resource(gjson.Parse(of.resource), of.service)
	r.write(`]},"scopeSpans":[`, openObject)
	r.member("scope", cmp.Or(of.scope, "{}"))
	r.write(`,"spans":[`)
}

// resource writes a list of attributes, which ends in null. Of a repeated key the last counts.
func (r *request) resource(resource decode.Record, service string) {
	attribute := func(key, value string) {
		if key != "" && value != "" {
			r.write(`{"key":`, key, `,"value":`, value, "},")
		}
	}
	if r.service != "" {
		attribute(`"service.name"`, quote(r.service))
	}
	either(&resource, decode.Field(resource, "attributes"), decode.Field(resource, "rawAttributes"), decode.Field(resource, "tags"))
	if resource.Type == gjson.JSON && !decode.Field(resource, "serviceName").Exists() {
		resource.ForEach(func(key, value decode.Record) bool {
			switch {
			case resource.IsObject():
				attribute(key.Raw, value.Raw)
			case value.IsArray(): // JavaScript's pair
				attribute(value.Get("0").Raw, value.Get("1").Raw)
			default:
				r.write(value.Raw, ",")
			}
			return true
		})
	}
	attribute(`"service.name"`, service)
	r.write("null")
}

func (r *request) reject(reason string) {
	r.next(r.origin, note{problem: reason})
	r.write("0")
}

func (r *request) add(f *fields, around *enclosing) {
	if len(r.json) > r.maxSize {
		return
	}
	of := origin{resource: around.resource.Raw, service: around.service.Raw, scope: around.scope.Raw}
	r.next(of, note{hasTags: f.Attributes.Raw == f.Tags.Raw})
	r.write(openObject)
	parent := r.links(f, around)
	id, parentID := r.shared.separate(around, f, idOf(f.SpanID), idOf(parent.SpanID))
	r.member("traceId", idOf(around.traceID))
	r.member("spanId", id)
	r.member("parentSpanId", parentID)
	if parent.IsRemote.Bool() || parent.Remote.Bool() {
		r.member("flags", remoteParent)
	}
	if strings.Contains(f.TraceState.Str, "=") {
		r.member("traceState", f.TraceState.Raw)
	}
	r.member("name", f.Name.Raw)
	r.member("kind", f.kind())
	end, _ := f.end()
	r.time("startTimeUnixNano", f.start())
	r.time("endTimeUnixNano", end)
	r.member("status", f.Status.Raw)
	if f.StatusMessage.Exists() {
		r.member("status", `{"message":`+f.StatusMessage.Raw+"}")
	}
	if peer := decode.Field(f.RemoteEndpoint, "serviceName"); peer.Exists() {
		r.member("attributes", `{"peer.service":`+peer.Raw+"}")
	}
	if slices.Contains(openInferenceKinds, f.SpanKind.Str) && !strings.Contains(f.Attributes.Raw, "openinference") {
		r.member("attributes", `{"openinference.span.kind":`+f.SpanKind.Raw+"}")
	}
	r.member("attributes", f.Attributes.Raw)
	decode.Elements(f.Events, r.event)
	r.write("}")
}

// openInferenceKinds are what Phoenix takes out of a span's attributes, and exports as its kind.
var openInferenceKinds = []string{"LLM", "TOOL", "AGENT", "CHAIN", "RETRIEVER", "EMBEDDING", "RERANKER", "GUARDRAIL", "EVALUATOR"}

// remoteParent is OTLP's flags for a parent in another process.
const remoteParent = "768"

// links writes the span's links, and returns its parent. As in Jaeger, that is the first
// reference within the trace that is a CHILD_OF, or else the first of any type.
func (r *request) links(f *fields, around *enclosing) (parent ids) {
	decode.Fields(f.Parent, &parent)
	if !f.Parent.IsObject() {
		parent.SpanID = around.parentID
		either(&parent.SpanID, f.Parent)
	}
	decode.Elements(f.References, func(value decode.Record) {
		var reference ids
		decode.Fields(value, &reference)
		isLocal := !reference.TraceID.Exists() || strings.EqualFold(strings.TrimLeft(reference.TraceID.Str, "0"), strings.TrimLeft(around.traceID.Str, "0"))
		isCloser := !parent.RefType.Exists() || reference.isChildOf() && !parent.isChildOf()
		if isLocal && isCloser {
			parent, reference = reference, parent
		}
		if reference.RefType.Exists() {
			r.link(&reference)
		}
	})
	decode.Elements(f.Links, func(value decode.Record) {
		var link, context ids
		decode.Fields(value, &link)
		either(&link.Context, link.SpanContext)
		decode.Fields(link.Context, &context)
		either(&link.TraceID, context.TraceID)
		either(&link.SpanID, context.SpanID)
		r.link(&link)
	})
	return parent
}

func (i *ids) isChildOf() bool { return strings.EqualFold(i.RefType.Str, "CHILD_OF") }

// link and event write a field again for each, which otlpin reads as a list.
func (r *request) link(link *ids) {
	r.member("links", openObject)
	r.member("traceId", idOf(link.TraceID))
	r.member("spanId", idOf(link.SpanID))
	r.member("attributes", link.Attributes.Raw)
	r.write("}")
}

func (r *request) event(value decode.Record) {
	var event struct{ Name, EventName, Value, Time, Timestamp, TimeUnixNano, Attributes, Fields decode.Record }
	decode.Fields(value, &event)
	either(&event.Name, event.EventName)
	either(&event.Time, event.TimeUnixNano, event.Timestamp)
	either(&event.Attributes, event.Fields)
	if !event.Name.Exists() && event.Value.Exists() {
		event.Name.Raw, event.Attributes.Raw = annotation(event.Value.Str)
	}
	r.member("events", openObject)
	r.member("name", event.Name.Raw)
	r.time("timeUnixNano", nanos(event.Time))
	r.member("attributes", event.Attributes.Raw)
	r.write("}")
}

// idOf returns an id as JSON. A number is the id's value, as Python holds it, and not its hex digits.
// So is text with as many decimal digits as 64 or 128 bits take, which are too many for hex.
func idOf(id decode.Record) string {
	digits := id.Str
	switch n := len(digits); {
	case id.Type == gjson.Number && len(id.Raw) < 64:
		digits = strings.TrimSuffix(id.Raw, ".0")
	case (n < 17 || n > 20) && (n < 33 || n > 39):
		return id.Raw
	}
	number, ok := new(big.Int).SetString(digits, 10)
	if !ok {
		return id.Raw
	}
	return `"` + number.Text(16) + `"`
}

func quote(text string) string {
	var e jx.Encoder
	e.Str(text)
	return e.String()
}

// finish returns the request. otlpin would read one of several lines twice, to find the broken ones.
func (r *request) finish() []byte {
	r.write(closeSpans, "]}")
	for line := range bytes.Lines(r.json) {
		if last := &line[len(line)-1]; *last == '\n' {
			*last = ' '
		}
	}
	return r.json
}
