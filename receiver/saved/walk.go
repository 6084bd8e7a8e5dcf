package saved

import (
	"strings"

	"github.com/go-faster/jx"
	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/receiver/otlpin"
)

// These bound how often a byte is scanned.
const (
	maxDepth     = 64
	maxInherited = 4096
)

// enclosing is what the objects around a span say of it.
type enclosing struct {
	traceID, parentID, resource, scope, service decode.Record
	// processes are a Jaeger trace's, by id.
	processes map[string]process
	depth     int
}

// process is a resource of Jaeger's.
type process struct{ resource, service decode.Record }

// walker finds spans at any depth of a value.
type walker struct {
	span   func(f *fields, around *enclosing)
	reject func(reason string)
	// found counts the spans, with those that were rejected.
	found int
	// budget is how many more objects and lists are entered.
	budget int
	// open has the fields of the objects that are being walked, by depth. They are too large to allocate for each.
	open [maxDepth + 1]*fields
}

func (w *walker) walk(value decode.Record, around enclosing) {
	if value.Type != gjson.JSON || w.budget == 0 {
		return
	}
	w.budget--
	around.depth++
	switch {
	case around.depth > maxDepth:
		w.reject("the value is nested too deeply")
	case value.IsArray():
		w.walkList(value, around)
	default:
		w.walkObject(value, around)
	}
}

// walkList rejects the objects that are no spans, if the list has some that are.
func (w *walker) walkList(list decode.Record, around enclosing) {
	first, others := w.found, 0
	decode.Elements(list, func(element decode.Record) {
		if w.budget == 0 {
			return
		}
		before := w.found
		w.walk(unquote(element), around)
		isObject := element.IsObject() || strings.HasPrefix(element.Str, "{")
		if w.found == before && isObject && !decode.Field(element, "spans").Exists() {
			others++
		}
		for ; others > 0 && w.found > first; others-- {
			w.reject("the value is not a span")
		}
	})
}

func (w *walker) walkObject(object decode.Record, around enclosing) {
	if w.open[around.depth] == nil {
		w.open[around.depth] = new(fields)
	}
	f := w.open[around.depth]
	f.read(object)
	if f.RootTraceName.Exists() {
		return
	}
	either(&around.traceID, f.TraceID)
	either(&around.resource, f.Process, f.Resource)
	either(&around.scope, f.Scope, f.InstrumentationScope, f.InstrumentationLibrary)
	either(&around.service, decode.Field(f.LocalEndpoint, "serviceName"), decode.Field(f.Process, "serviceName"), f.ServiceName)
	if f.Processes.IsObject() {
		around.processes = map[string]process{}
		for id, value := range f.Processes.Map() {
			around.processes[id] = process{resource: value, service: decode.Field(value, "serviceName")}
		}
	}
	if !f.isSpan() {
		object.ForEach(func(_, member decode.Record) bool {
			w.walk(unquote(member), around)
			return true
		})
		return
	}
	w.found++
	problem := f.problem(object)
	if f.ProcessID.Exists() && !f.Process.Exists() && (f.OperationName.Exists() || around.processes != nil) {
		process, isKnown := around.processes[f.ProcessID.Str]
		around.resource, around.service = process.resource, process.service
		if !isKnown {
			problem = "the span's process is not among its trace's processes"
		}
	}
	if len(around.traceID.Raw)+len(around.service.Raw)+len(around.parentID.Raw) > maxInherited {
		problem = "the span's ids or service name are too long"
	}
	if problem == "" {
		w.span(f, &around)
	} else {
		w.reject(problem)
	}
	around.parentID = f.SpanID
	for _, children := range [...]decode.Record{f.Children, f.ChildSpans, f.Spans} {
		w.walk(children, around)
	}
}

// either sets field to the first of values that exists, if any does.
func either(field *decode.Record, values ...decode.Record) {
	for i := range values {
		if values[i].Exists() {
			*field = values[i]
			return
		}
	}
}

// unquote reads an object that was saved as text, as is the result of Python's Span.to_json.
func unquote(value decode.Record) decode.Record {
	if !strings.HasPrefix(value.Str, "{") {
		return value
	}
	text := otlpin.WrapNonFinite([]byte(value.Str))
	if !jx.Valid(text) {
		return value
	}
	return gjson.ParseBytes(text)
}
