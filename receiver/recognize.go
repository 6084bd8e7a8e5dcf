package receiver

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"tracefixd/receiver/decode"
	"tracefixd/receiver/saved"
	"tracefixd/span"
)

// The formats of OTLP traces.
var (
	OTLPJSON  = &otlpJSON
	OTLPProto = &otlpProto
)

// FileFormats lists the formats that a file can have. Where two recognise a record, it is the earlier one's.
func FileFormats() []*decode.Format { return append(Formats(), &saved.Format) }

// Recognize returns the format that claims the most bytes of the first JSON records in body, or nil.
// So the odd line that a program logged among its spans decides nothing.
func Recognize(body []byte) (found *decode.Format) {
	formats, claimed, left := FileFormats(), map[*decode.Format]int{}, 1024
	offer := func(_, record decode.Record) bool {
		if format := claimant(formats, record); format != nil {
			claimed[format] += len(record.Raw)
			if format.Signal == span.Metrics { // they make no trace, and a console has more of them than of spans
				claimed[format] = 1
			}
			if claimed[format] > claimed[found] {
				found = format
			}
		}
		left--
		return left > 0
	}
	for piece := range saved.Scan(saved.Text(body)) {
		if piece.Value.IsArray() {
			piece.Value.ForEach(offer)
		} else {
			offer(decode.Record{}, piece.Value)
		}
		if left == 0 {
			break
		}
	}
	return found
}

// claimant returns the first of formats that recognises a record, or an element of a list, or nil.
func claimant(formats []*decode.Format, value decode.Record) (found *decode.Format) {
	offer := func(_, record decode.Record) bool {
		at := slices.IndexFunc(formats, func(f *decode.Format) bool { return f.Recognizes != nil && f.Recognizes(record) })
		if at >= 0 {
			found = formats[at]
		}
		return at < 0
	}
	if value.IsArray() {
		value.ForEach(offer)
	} else {
		offer(decode.Record{}, value)
	}
	return found
}

// OTLPRequests returns the OTLP/JSON traces and logs in a program's output, on their lines. It leaves out metrics and
// other text, but not what may have held spans, so that the decoder rejects that.
func OTLPRequests(body []byte) []byte {
	text, formats := saved.Text(body), FileFormats()
	kept := make([]byte, 0, len(text))
	from, at, isSuspect := 0, 0, false
	endGap := func() {
		gap := text[from:at]
		if !isSuspect {
			gap = bytes.Repeat([]byte("\n"), bytes.Count(gap, []byte("\n")))
		}
		kept = append(kept, gap...)
	}
	for piece := range saved.Scan(text) {
		switch format := claimant(formats, piece.Value); {
		case format == &otlpJSON || format == &otlpLogsJSON:
			endGap()
			kept = append(kept, piece.Value.Raw...)
			from, isSuspect = at+piece.Len(), false
		case format != nil && format.Signal != span.Metrics, piece.IsBrokenRequest():
			isSuspect = true
		}
		at += piece.Len()
	}
	endGap()
	return kept
}

// IsProto reports whether start is that of an OTLP protobuf request: a first field, and soon the tag of a second.
func IsProto(start []byte) bool {
	return bytes.HasPrefix(start, []byte{1<<3 | 2}) && bytes.IndexByte(start, 2<<3|2) >= 0
}

// lookalikes are what people take for a saved trace. The first match counts.
var lookalikes = []struct{ pattern, name string }{
	{`\btraceId: (\x1b\[\d+m)?'`, "the output of JavaScript's ConsoleSpanExporter, which is not JSON: print each span with JSON.stringify"},
	{`'(trace_id|traceId)': `, "Python's repr of spans, which is not JSON: write them with json.dump"},
	{`\[tracer: `, "the output of Java's LoggingSpanExporter, which has no times or parents: use the exporter logging-otlp"},
	{`^\{"log": ?".*"stream":`, "Docker's own log file: save the output of docker logs"},
	{`\bTrace ID +: `, "the output of the Collector's debug exporter: use its file exporter"},
	{`"rootTraceName"`, "the result of a Tempo search, which has no whole spans: download each trace"},
	{`"(observations|parentObservationId)"`, "an export from Langfuse"},
	{`"schema"(?s:.*)"fields"`, "a Grafana data frame: download the trace from the trace view"},
	{`^\s*\{\s*"data":\s*(\[\s*\]|null)`, "an empty reply of Jaeger's"},
	{`^[^\n{]*[,;\t][^\n{]*[,;\t][^\n{]*\n[^\n{]*[,;\t]`, "a CSV table"},
}

// Unrecognized says of a file that no format claims what it seems to be, and what can be read.
// asSpans is the error of reading it as saved spans.
func Unrecognized(body []byte, asSpans error) error {
	if len(bytes.TrimSpace(body)) == 0 {
		return decode.ErrEmpty
	}
	var names []string
	for _, format := range Formats() {
		if format.Encoding == decode.NotOTLP {
			names = append(names, format.Name)
		}
	}
	return fmt.Errorf("it seems to be %s. fix reads OTLP traces and logs, Jaeger's JSON, Zipkin v2, "+
		"the Python SDK's console output, bare spans in JSON, and the records of %s", describe(body, asSpans), strings.Join(names, ", "))
}

func describe(body []byte, asSpans error) string {
	start := body[:min(len(body), 64<<10)]
	for _, lookalike := range lookalikes {
		if regexp.MustCompile(lookalike.pattern).Match(start) {
			return lookalike.name
		}
	}
	mediaType, _, _ := strings.Cut(http.DetectContentType(start), ";")
	if mediaType != "text/plain" {
		return "of the type " + mediaType
	}
	first, _, _ := bytes.Cut(bytes.TrimSpace(body), []byte("\n"))
	switch {
	case !errors.Is(asSpans, decode.ErrOtherFormat):
		return "a trace, but " + asSpans.Error()
	case jx.Valid(body) || jx.Valid(first):
		return "JSON without spans or events that are known"
	case first[0] == '{':
		return "JSON that is broken or cut short"
	}
	return "text without spans in JSON"
}
