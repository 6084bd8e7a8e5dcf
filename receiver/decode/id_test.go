package decode

import (
	"strings"
	"testing"

	"tracefixd/span"
)

const traceHex, spanHex = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"

func TestIDs(t *testing.T) {
	for _, c := range [][2]string{
		{TraceID(strings.ToUpper(traceHex)).String(), traceHex},
		{TraceID("4bf92f35-77b3-4da6-a3ce-929d0e0e4736").String(), traceHex},
		{TraceID("run:1").String(), span.DeriveTraceID("run:1").String()},
		{TraceID("").String(), span.TraceID{}.String()},
		{SpanID("run:1", spanHex).String(), spanHex},
		{SpanID("run:1", "0123456789abcdeg").String(), span.DeriveID("run:1", "0123456789abcdeg").String()},
		{SpanID("run:1", "").String(), span.ID{}.String()},
	} {
		if c[0] != c[1] {
			t.Errorf("got %s, want %s", c[0], c[1])
		}
	}
}

func TestTraceparent(t *testing.T) {
	const ids = "-" + traceHex + "-" + spanHex + "-"
	for header, valid := range map[string]bool{
		"00" + ids + "01":      true,
		" 00" + ids + "00\n":   true,
		"01" + ids + "01-more": true,
		"00" + ids + "01-more": false,
		"ff" + ids + "01":      false,
		"00" + ids:             false,
		"":                     false,
		"00-" + traceHex + "-0000000000000000-01": false,
	} {
		if trace, parent, ok := Traceparent(header); ok != valid || ok && (trace.String() != traceHex || parent.String() != spanHex) {
			t.Errorf("%q: got %s, %s, %t", header, trace, parent, ok)
		}
	}
}
