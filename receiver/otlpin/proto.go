package otlpin

import (
	"bytes"
	"fmt"

	"github.com/VictoriaMetrics/easyproto"

	"tracefixd/receiver/decode"
	"tracefixd/span"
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
	firstRecord []byte
	timed       bool
	broken      int
}

// message is a position in an encoded message. Loops hold it by pointer, since Go would copy it on every turn.
type message struct {
	easyproto.FieldContext
	rest []byte
}

// next moves to the next field of m.
func (r *protoReader) next(m *message) bool {
	if len(m.rest) == 0 || r.err != nil {
		return false
	}
	var err error
	m.rest, err = m.NextField(m.rest)
	if err != nil || m.FieldNum == 0 {
		r.malformed = true
		return false
	}
	return true
}

func (r *protoReader) bytes(m *message) []byte {
	field, ok := m.Bytes()
	if !ok {
		r.malformed = true
	}
	return field
}

func (r *protoReader) str(m *message) string { return view.String(r.bytes(m)) }

// number reads an unsigned field of any width, since hand-written encoders mix them up.
func (r *protoReader) number(m *message) uint64 {
	if n, ok := m.Fixed64(); ok {
		return n
	}
	if n, ok := m.Uint64(); ok {
		return n
	}
	n, ok := m.Fixed32()
	if !ok {
		r.malformed = true
	}
	return uint64(n)
}

func readProto(b *builder, body []byte) error {
	r := protoReader{builder: b}
	known := false
	for m := (&message{rest: body}); !r.malformed && r.next(m); {
		if m.FieldNum == 1 {
			known = true
			r.resourceRecords(r.bytes(m))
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
func signalOf(record []byte) (signal span.Signal, isKnown bool) {
	r := protoReader{builder: new(builder)}
	var named, measured bool
	for m := (&message{rest: record}); r.next(m); {
		field, isBytes := m.Bytes()
		_, isTime := m.Fixed64()
		switch n := m.FieldNum; {
		case isTime && (n == 1 || n == 11): // time_unix_nano, observed_time_unix_nano
			return span.Logs, true
		case isTime && (n == 7 || n == 8): // start_time_unix_nano, end_time_unix_nano
			return span.Traces, true
		case isBytes && n == 1:
			named = len(field) > 0 && isPrintable(field)
		case isBytes && n == 5: // a gauge starts with a data point; a span has its name here
			measured = measured || bytes.HasPrefix(field, []byte{1<<3 | 2})
		case isBytes && (n == 7 || n >= 9 && n <= 11): // sum, the histograms, summary
			measured = true
		}
	}
	return span.Metrics, named && measured
}

// resourceRecords reads the resource first, wherever it stands.
func (r *protoReader) resourceRecords(data []byte) {
	const scopeSpans, instrumentationLibrarySpans = 2, 1000
	outer := r.notes
	var origin span.Origin
	scopesField := uint32(instrumentationLibrarySpans) // some senders filled both with the same spans
	r.beginOrigin()
	for m := (&message{rest: data}); r.next(m); {
		switch m.FieldNum {
		case 1:
			r.resource(r.bytes(m), &origin)
		case scopeSpans:
			scopesField = scopeSpans
		case 3:
			origin.ResourceSchema = r.str(m)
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
	for m := (&message{rest: data}); !r.malformed && r.next(m); {
		if m.FieldNum == scopesField {
			r.scopeRecords(r.bytes(m), origin)
		}
	}
	r.notes = outer
}

func (r *protoReader) resource(data []byte, origin *span.Origin) {
	for m := (&message{rest: data}); r.next(m); {
		switch m.FieldNum {
		case 1:
			r.keyValue(r.bytes(m), &r.open)
		case 2:
			origin.ResourceDropped = uint32(r.number(m))
		}
	}
}

// scopeRecords reads the scope first, wherever it stands.
func (r *protoReader) scopeRecords(data []byte, origin span.Origin) {
	outer := r.notes
	r.beginOrigin()
	for m := (&message{rest: data}); r.next(m); {
		switch m.FieldNum {
		case 1:
			r.scope(r.bytes(m), &origin)
		case 2:
			r.bytes(m)
		case 3:
			origin.ScopeSchema = r.str(m)
		default:
			r.hasUnknown = true
		}
	}
	origin.ScopeAttrs = r.closeList(0)
	r.endOrigin()
	var shared *span.Origin
	for m := (&message{rest: data}); !r.malformed && r.next(m); {
		if m.FieldNum != 2 {
			continue
		}
		if shared == nil {
			shared = new(origin)
			r.chargeOrigin(shared)
		}
		r.record(r.bytes(m), shared)
	}
	r.notes = outer
}

func (r *protoReader) scope(data []byte, origin *span.Origin) {
	for m := (&message{rest: data}); r.next(m); {
		switch m.FieldNum {
		case 1:
			origin.Scope = r.str(m)
		case 2:
			origin.ScopeVersion = r.str(m)
		case 3:
			r.keyValue(r.bytes(m), &r.open)
		case 4:
			origin.ScopeDropped = uint32(r.number(m))
		}
	}
}

// record reads one span or log record. Its length is known, so damage inside it fails it alone.
func (r *protoReader) record(data []byte, origin *span.Origin) {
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
