package otlpin

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"tracefixd/receiver/decode"
	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/span/view"
)

var errNotProto = fmt.Errorf("the body is not a well-formed OTLP protobuf request: %w", decode.ErrOtherFormat)

const malformedRecord = "the record is not well-formed protobuf"

// protoReader reads the messages of opentelemetry/proto/trace/v1/trace.proto, by their field numbers.
// Logs have the same numbers down to the record.
type protoReader struct {
	*builder
	// malformed is set by bytes that do not parse and by a field of the wrong wire type.
	malformed bool
	// firstRecord and timed tell the signals apart, whose envelopes are the same.
	firstRecord string
	timed       bool
	broken      int
}

// fields returns a reader for a message.
func (r *protoReader) fields(message string) *tagged.Reader {
	return tagged.ReadForeign(message, &r.malformed)
}

// canGoOn reports whether nothing is wrong with the body so far.
func (r *protoReader) canGoOn() bool { return !r.malformed && r.err == nil }

// number reads an unsigned field of any width, since hand-written encoders mix them up.
func number(m *tagged.Reader) uint64 {
	switch m.Kind() {
	case protowire.Fixed64Type:
		return m.Fixed64()
	case protowire.Fixed32Type:
		return uint64(m.Fixed32())
	default:
		return m.Uint()
	}
}

func readProto(b *builder, body []byte) error {
	r := protoReader{builder: b}
	known := false
	for m := r.fields(view.String(body)); r.canGoOn() && m.Next(); {
		if m.Number() == 1 {
			known = true
			r.resourceRecords(m.Text())
		}
	}
	switch {
	case r.err != nil:
		return r.err
	case r.malformed:
		return errNotProto
	case r.position == 0 && len(body) > 0 && (r.hasUnknown || !known):
		return decode.ErrOtherFormat
	case r.timed || r.position == 0:
		return nil
	}
	signal, isKnown := signalOf(r.firstRecord)
	switch {
	case isKnown && signal != r.signal:
		return [...]error{span.Traces: ErrTraces, span.Logs: ErrLogs, span.Metrics: ErrMetrics}[signal]
	case r.broken == r.position:
		return errNotProto
	}
	return nil
}

// signalOf tells a record's signal by its fields.
func signalOf(record string) (signal span.Signal, isKnown bool) {
	var named, measured bool
	for m := tagged.Read(record); m.Next(); {
		field, isBytes, isTime := m.Text(), m.Kind() == protowire.BytesType, m.Kind() == protowire.Fixed64Type
		switch n := m.Number(); {
		case isTime && (n == 1 || n == 11): // time_unix_nano, observed_time_unix_nano
			return span.Logs, true
		case isTime && (n == 7 || n == 8): // start_time_unix_nano, end_time_unix_nano
			return span.Traces, true
		case isBytes && n == 1:
			named = len(field) > 0 && isPrintable(view.Bytes(field))
		case isBytes && n == 5: // a gauge starts with a data point; a span has its name here
			measured = measured || strings.HasPrefix(field, "\x0a")
		case isBytes && (n == 7 || n >= 9 && n <= 11): // sum, the histograms, summary
			measured = true
		}
	}
	return span.Metrics, named && measured
}

// resourceRecords reads the resource first, wherever it stands.
func (r *protoReader) resourceRecords(data string) {
	const scopeSpans, instrumentationLibrarySpans = 2, 1000
	outer := r.notes
	var origin span.Origin
	scopesField := tagged.Number(instrumentationLibrarySpans) // some senders filled both with the same spans
	r.beginOrigin()
	for m := r.fields(data); m.Next(); {
		switch m.Number() {
		case 1:
			r.resource(m.Text(), &origin)
		case scopeSpans:
			scopesField = scopeSpans
		case 3:
			origin.ResourceSchema = m.Text()
		case instrumentationLibrarySpans:
		default:
			r.hasUnknown = true
		}
	}
	origin.Resource = r.closeList(0)
	r.endOrigin()
	if scopesField != scopeSpans {
		r.repairs |= span.RepairKeys
	}
	for m := r.fields(data); r.canGoOn() && m.Next(); {
		if m.Number() == scopesField {
			r.scopeRecords(m.Text(), origin)
		}
	}
	r.notes = outer
}

func (r *protoReader) resource(data string, origin *span.Origin) {
	for m := r.fields(data); m.Next(); {
		switch m.Number() {
		case 1:
			r.keyValue(m.Text(), &r.open)
		case 2:
			origin.ResourceDropped = uint32(number(m))
		}
	}
}

// scopeRecords reads the scope first, wherever it stands.
func (r *protoReader) scopeRecords(data string, origin span.Origin) {
	outer := r.notes
	r.beginOrigin()
	for m := r.fields(data); m.Next(); {
		switch m.Number() {
		case 1:
			r.scope(m.Text(), &origin)
		case 2:
			m.Text() // for its wire type
		case 3:
			origin.ScopeSchema = m.Text()
		default:
			r.hasUnknown = true
		}
	}
	origin.ScopeAttrs = r.closeList(0)
	r.endOrigin()
	var shared *span.Origin
	for m := r.fields(data); r.canGoOn() && m.Next(); {
		if m.Number() != 2 {
			continue
		}
		if shared == nil {
			shared = new(origin)
			r.chargeOrigin(shared)
		}
		r.record(m.Text(), shared)
	}
	r.notes = outer
}

func (r *protoReader) scope(data string, origin *span.Origin) {
	for m := r.fields(data); m.Next(); {
		switch m.Number() {
		case 1:
			origin.Scope = m.Text()
		case 2:
			origin.ScopeVersion = m.Text()
		case 3:
			r.keyValue(m.Text(), &r.open)
		case 4:
			origin.ScopeDropped = uint32(number(m))
		}
	}
}

// record reads one span or log record. Its length is known, so damage inside it fails it alone.
func (r *protoReader) record(data string, origin *span.Origin) {
	outer := r.beginRecord(origin)
	if r.position == 1 {
		r.firstRecord = data
	}
	if r.options.AnySignal {
		r.signal = span.Traces
		if signal, _ := signalOf(data); signal == span.Logs {
			r.signal = span.Logs
		}
	}
	if r.signal == span.Logs {
		r.log = span.LogRecord{}
		r.logRecordFields(data)
	} else {
		r.spanFields(data)
	}
	if r.malformed {
		r.malformed, r.problem = false, malformedRecord
		r.broken++
	} else if r.span.Start|r.span.End|r.log.Time|r.log.ObservedTime != 0 {
		r.timed = true
	}
	r.endRecord(outer)
}
