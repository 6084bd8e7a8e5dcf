package otlpin_test

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tracefixd/receiver/decode"
	"tracefixd/receiver/decode/decodetest"
	"tracefixd/receiver/otlpin"
	"tracefixd/span"
)

const faults = "../../testdata/faults/"

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

type faultCase struct {
	File   string
	Expect struct {
		Spans, Rejected int
		TraceID         string `json:"trace_id"`
		Start           string `json:"start_unix_nano"`
		Attrs           []struct {
			Key   string
			Value json.RawMessage
		}
	}
}

func faultCases(t testing.TB) (cases []faultCase) {
	t.Helper()
	if err := json.Unmarshal(readFile(t, faults+"cases.json"), &cases); err != nil {
		t.Fatal(err)
	}
	return cases
}

func (c faultCase) body(t testing.TB) (decode.Format, []byte) {
	t.Helper()
	body := readFile(t, faults+c.File)
	if !strings.HasSuffix(c.File, ".b64") {
		return otlpin.JSON, body
	}
	body, err := base64.StdEncoding.AppendDecode(nil, body)
	if err != nil {
		t.Fatal(err)
	}
	return otlpin.Proto, body
}

// The other cases are about the stages after decoding.
var formatFaults = map[string]span.Repairs{
	"base64-ids.json": span.RepairID, "uppercase-hex-ids.json": 0, "uuid-trace-id.json": span.RepairID,
	"ascii-hex-id-bytes.pb.b64": span.RepairID, "zero-parent.pb.b64": 0, "missing-ids.json": 0,
	"snake-case-enum-names.json": span.RepairKeys | span.RepairEnum, "old-batches.json": span.RepairKeys,
	"attributes-as-object.json": span.RepairValue, "time-millis.json": span.RepairTime, "time-iso-text.json": span.RepairTime,
	"end-before-start.json": span.RepairEndTime, "duplicate-keys.json": span.RepairKeys,
	"invalid-utf8.pb.b64": span.RepairText, "lone-surrogate.json": span.RepairText, "utf8-bom.json": 0,
}

func TestFormatFaults(t *testing.T) {
	cases := slices.DeleteFunc(faultCases(t), func(c faultCase) bool { _, ok := formatFaults[c.File]; return !ok })
	if len(cases) != len(formatFaults) {
		t.Fatalf("found %d of %d cases", len(cases), len(formatFaults))
	}
	for _, c := range cases {
		t.Run(c.File, func(t *testing.T) {
			format, body := c.body(t)
			var got decodetest.Sink
			if err := format.Decode(body, options, &got); err != nil || len(got.Spans) != c.Expect.Spans || len(got.Rejected) != c.Expect.Rejected {
				t.Fatalf("%d spans, rejected %v, error %v", len(got.Spans), got.Rejected, err)
			}
			c.checkTree(t, got.Spans)
			c.checkAttrs(t, got.Spans)
		})
	}
}

func (c faultCase) checkTree(t *testing.T, spans []*span.Span) {
	var repairs span.Repairs
	earliest := spans[0].Start
	for _, s := range spans {
		repairs, earliest = repairs|s.Repairs, min(earliest, s.Start)
		if s.TraceID != spans[0].TraceID || c.Expect.TraceID != "" && s.TraceID.String() != c.Expect.TraceID {
			t.Errorf("trace id %s", s.TraceID)
		}
		if !s.Parent.IsZero() && !slices.ContainsFunc(spans, func(parent *span.Span) bool { return parent.ID == s.Parent }) {
			t.Errorf("%s is an orphan", s.ID)
		}
	}
	if repairs != formatFaults[c.File] {
		t.Errorf("repairs %v", repairs.Names())
	}
	if c.Expect.Start != "" && strconv.FormatUint(earliest, 10) != c.Expect.Start {
		t.Errorf("starts at %d", earliest)
	}
}

func (c faultCase) checkAttrs(t *testing.T, spans []*span.Span) {
	for _, attr := range c.Expect.Attrs {
		want := span.FromJSON(string(attr.Value), &span.JSONLimits{})
		if !slices.ContainsFunc(spans, func(s *span.Span) bool { return diff(&want, s.Attrs.Get(attr.Key)) == "" }) {
			t.Errorf("no span has %s = %s", attr.Key, attr.Value)
		}
	}
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte(oneSpan + "\n[" + requestOf(`{`+plain+`,"links":[{"spanId":[1]}],"events":{"time":[1,2],"attributes":{"a":[NaN]}}}`) + "]"))
	fuzz(f, otlpin.JSON)
}

func FuzzProto(f *testing.F) {
	f.Add(protoOf(plainProto + field(13, plainProto) + field(11, field(3, field(2, field(6, field(1)))))))
	fuzz(f, otlpin.Proto)
}

// fuzz checks that the body is left unchanged, and that whatever is accepted is valid OTLP.
func fuzz(f *testing.F, format decode.Format) {
	for _, c := range faultCases(f) {
		if encoding, body := c.body(f); encoding.Name == format.Name {
			f.Add(body)
		}
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		before := string(body)
		var got decodetest.Sink
		_ = format.Decode(body, options, &got) // most bodies are refused
		if string(body) != before {
			t.Fatal("the body was changed")
		}
		for _, s := range got.Spans {
			s.Repairs = 0
			err := s.Tidy()
			if s.TidyText(); err != nil || s.Repairs != 0 || s.Origin == nil {
				t.Fatalf("invalid span %+v: %v", s, err)
			}
		}
	})
}
