package otlpin

import (
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/go-faster/jx"

	"tracefixd/receiver/decode"
	"tracefixd/span"
	"tracefixd/span/view"
)

// The fields of each message, the most frequent first, then the names that older senders use.
var (
	requestFields  = []string{"resourceSpans", "batches", "trace", "result", "resourceLogs", "resourceMetrics"}
	resourceFields = []string{"attributes", "droppedAttributesCount"}
	scopeFields    = []string{"name", "version", "attributes", "droppedAttributesCount"}

	// These two have other names in each signal.
	resourceRecordsFields = [...][]string{
		span.Traces: {"resource", "scopeSpans", "schemaUrl", "instrumentationLibrarySpans"},
		span.Logs:   {"resource", "scopeLogs", "schemaUrl", "instrumentationLibraryLogs"},
	}
	scopeRecordsFields = [...][]string{
		span.Traces: {"scope", "spans", "schemaUrl", "instrumentationLibrary", "instrumentationScope"},
		span.Logs:   {"scope", "logRecords", "schemaUrl", "instrumentationLibrary", "instrumentationScope", "logs"},
	}
)

// Errors for a request that holds something, but no record in its proper place.
var (
	ErrMisplacedSpans = errors.New("no span was found in resourceSpans[].scopeSpans[].spans")
	ErrMisplacedLogs  = errors.New("no log record was found in resourceLogs[].scopeLogs[].logRecords")
)

func readJSON(b *builder, body []byte) error {
	r := &jsonReader{builder: b}
	text := WrapNonFinite(decode.Text(body))
	if line := bytes.TrimSpace(text); len(line) > 0 && bytes.IndexByte(line, '\n') < 0 {
		r.values(line)
	} else {
		// Lines are checked before they are read, so that a broken one fails alone.
		r.fail(decode.Records(text, b.options, brokenLines{b}, func(_ int, record decode.Record) {
			r.values(view.Bytes(record.Raw))
		}))
	}
	switch {
	case errors.Is(r.err, errNotJSON) && decode.TooDeep(text, b.options.MaxDepth):
		return decode.DepthError(b.options) // jx has a limit of its own, and gave up first
	case r.err != nil:
		return r.err
	case r.requests == 0 && r.foreign != nil:
		return r.foreign
	case r.position == 0 && r.hasUnknown && r.signal == span.Logs:
		return ErrMisplacedLogs
	case r.position == 0 && r.hasUnknown:
		return ErrMisplacedSpans
	}
	return nil
}

// brokenLines gives a line that is not JSON a position among the spans.
type brokenLines struct{ *builder }

func (l brokenLines) Reject(_ int, reason string) { l.rejectRecord(reason) }

func (b *builder) rejectRecord(reason string) {
	b.position++
	b.sink.Reject(b.position, reason)
}

// values reads requests, or arrays of them, up to the end of text.
func (r *jsonReader) values(text []byte) {
	r.take().ResetBytes(text)
	for r.err == nil && r.peek() != jx.Invalid {
		if r.peek() == jx.Array {
			r.elements(r.value)
		} else {
			r.value()
		}
	}
	if r.err == nil && r.take().Skip() != io.EOF { //nolint:errorlint // a wrapped EOF is an unexpected one
		r.fail(errNotJSON)
	}
}

// value reads what should be one request.
func (r *jsonReader) value() {
	r.notes = notes{}
	known, other := r.request()
	switch {
	case known || other == nil:
		r.requests++
	case errors.Is(other, decode.ErrOtherFormat):
		r.foreign = cmp.Or(r.foreign, other)
		r.rejectRecord("the value is not an OTLP request")
	default:
		r.foreign = cmp.Or(r.foreign, other)
		r.rejectRecord(other.Error())
	}
}

// request reports whether the next value had a list of resources, and what else it had.
func (r *jsonReader) request() (known bool, other error) {
	resources := func(signal span.Signal, unexpected error) {
		if r.expect(signal) {
			known = true
			r.repeated(r.resourceRecords)
		} else {
			other = unexpected
			r.raw()
		}
	}
	hasUnknown := r.fields(requestFields, func(name string) {
		switch name {
		case "batches":
			r.repairs |= span.RepairKeys
			fallthrough
		case "resourceSpans":
			resources(span.Traces, ErrTraces)
		case "trace", "result": // how Tempo and Jaeger wrap what they return
			outer := r.notes
			inner, _ := r.request()
			known, other, r.notes = known || inner, cmp.Or(other, decode.ErrOtherFormat), outer
		case "resourceLogs":
			resources(span.Logs, ErrLogs)
		case "resourceMetrics":
			other = ErrMetrics
			r.raw()
		}
	})
	if hasUnknown && other == nil {
		other = decode.ErrOtherFormat
	}
	return known, other
}

// maxUnfinished is how many origins may wait for a late schemaUrl. They can take many times the memory of their text.
const maxUnfinished = 64

// resourceRecords puts off scopes that come before their resource, and those past maxUnfinished.
// In a large body it puts off all, which takes no memory for each.
func (r *jsonReader) resourceRecords() {
	outer := r.notes
	var (
		resource    span.Origin
		hasResource bool
		deferred    [][]byte
		surplus     [][]byte
		origins     = make([]*span.Origin, 0, 8)
	)
	readScope := func() {
		if len(origins) == maxUnfinished {
			surplus = append(surplus, r.raw())
		} else if origin := r.scopeRecords(resource); origin != nil {
			origins = append(origins, origin)
		}
	}
	finishOrigins := func() {
		for _, origin := range origins {
			origin.ResourceSchema = resource.ResourceSchema
			origin.Unfinished = false
		}
		origins = origins[:0]
	}
	hasUnknown := r.fields(resourceRecordsFields[r.signal], func(name string) {
		switch name {
		case "resource":
			hasResource = true
			r.resource(&resource)
		case "schemaUrl":
			resource.ResourceSchema = r.lastingStr()
		case "instrumentationLibrarySpans", "instrumentationLibraryLogs":
			r.repairs |= span.RepairKeys
			fallthrough
		case "scopeSpans", "scopeLogs":
			if hasResource && !r.isLarge {
				r.repeated(readScope)
			} else {
				deferred = append(deferred, r.raw())
			}
		}
	})
	finishOrigins()
	readFinishedScope := func() {
		readScope()
		finishOrigins()
	}
	for _, raw := range surplus {
		r.within(raw, readFinishedScope)
	}
	for _, raw := range deferred {
		r.within(raw, func() { r.repeated(readFinishedScope) })
	}
	r.hasUnknown, r.notes = r.hasUnknown || hasUnknown, outer
}

func (r *jsonReader) resource(origin *span.Origin) {
	r.beginOrigin()
	r.fields(resourceFields, func(name string) {
		if name == "attributes" {
			origin.Resource = r.attributeList()
		} else {
			origin.ResourceDropped = r.count()
		}
	})
	r.endOrigin()
}

// scopeRecords puts off records that come before their scope. It returns their origin, or nil without records.
func (r *jsonReader) scopeRecords(origin span.Origin) (shared *span.Origin) {
	outer := r.notes
	var hasScope bool
	var deferred [][]byte
	record := func() {
		if shared == nil {
			shared = new(origin)
			shared.Unfinished = true
			r.chargeOrigin(shared)
		}
		r.record(shared)
	}
	hasUnknown := r.fields(scopeRecordsFields[r.signal], func(name string) {
		switch name {
		case "instrumentationLibrary", "instrumentationScope":
			r.repairs |= span.RepairKeys
			fallthrough
		case "scope":
			hasScope = true
			r.scope(&origin)
		case "schemaUrl":
			origin.ScopeSchema = r.lastingStr()
		case "logs":
			r.repairs |= span.RepairKeys
			fallthrough
		case "spans", "logRecords":
			if hasScope {
				r.repeated(record)
			} else {
				deferred = append(deferred, r.raw())
			}
		}
	})
	for _, raw := range deferred {
		r.within(raw, func() { r.repeated(record) })
	}
	if shared != nil {
		shared.ScopeSchema = origin.ScopeSchema
	}
	r.hasUnknown, r.notes = r.hasUnknown || hasUnknown, outer
	return shared
}

func (r *jsonReader) scope(origin *span.Origin) {
	r.beginOrigin()
	defer r.endOrigin()
	if r.peek() == jx.String {
		origin.Scope = r.scalar()
		r.repairs |= span.RepairValue
		return
	}
	r.fields(scopeFields, func(name string) {
		switch name {
		case "name":
			origin.Scope = r.str()
		case "version":
			origin.ScopeVersion = r.str()
		case "attributes":
			origin.ScopeAttrs = r.attributeList()
		case "droppedAttributesCount":
			origin.ScopeDropped = r.count()
		}
	})
}

func (r *jsonReader) lastingStr() string {
	r.beginOrigin()
	defer r.endOrigin()
	return r.str()
}
