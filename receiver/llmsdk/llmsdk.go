// Package llmsdk reads what @combycode/llm-sdk emits: onTrace events,
// snapshot(), serialize() and toOtlpTraces().
//
// Every form becomes a batch of records. What moves spans between traces is
// done on the batch, before sampling, as far as the batch shows it. The rest is
// left to the Mender, which also sees the spans of other requests.
package llmsdk

import (
	"cmp"
	"strings"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// Scope is the instrumentation scope of the SDK's OTLP export, and of every span decoded here.
const Scope = "combycode.telemetry"

const formatName = "llm-sdk"

// Format reads onTrace events, snapshot() and serialize().
var Format = decode.Format{Name: formatName, Decode: decodeBody, Recognizes: recognizes, Mend: mend}

// recognizes leaves out spans with a proper id, which the SDK never writes: other dumps have a kind "llm" or "tool" too.
func recognizes(record decode.Record) bool {
	var f fields
	f.read(record)
	id := cmp.Or(f.SpanID.Str, decode.Field(f.Spans.Get("0"), "spanId").Str)
	return (f.isSpan() || f.isSnapshot()) && !decode.Hex(make([]byte, len(span.ID{})), strings.TrimPrefix(id, "0x"))
}

func decodeBody(body []byte, options decode.Options, sink decode.Sink) error {
	origin := span.NewOrigin(options.ServiceOr(formatName), Scope)
	events := batch{sink: sink}
	var f fields
	ours, foreign := false, false
	err := decode.Records(body, options, sink, func(position int, value decode.Record) {
		f.read(value)
		if f.isSnapshot() {
			ours = true
			decodeSnapshot(&f, options, sink)
			return
		}
		ours, foreign = ours || f.isSpan(), foreign || !f.isSpan()
		events.read(position, &f, origin, options)
	})
	if err != nil {
		return err
	}
	if foreign && !ours {
		return decode.ErrOtherFormat
	}
	events.send()
	return nil
}
