package llmsdk

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/receiver/decode/decodetest"
	"tracefixd/span"
)

func TestFilesAsUsersSaveThem(t *testing.T) {
	body := sample(t, "v3.3.1/12-parallel-agents.ontrace.ndjson")
	want := identities(daemon(t).Post(body).Finish())
	array := "[" + string(bytes.Join(decodetest.Lines(body), []byte(","))) + "]"
	for name, variant := range map[string]string{
		"windows":   "\uFEFF" + strings.ReplaceAll(string(body), "\n", "\r\n\r\n"),
		"pretty":    gjson.Get(array, "@pretty").Raw,
		"spelling":  strings.NewReplacer(`"traceId"`, `"trace_id"`, `"type":"llm"`, `"Type":"LLM"`, `"ok"`, `"OK"`).Replace(array),
		"durations": strings.ReplaceAll(array, `"endTime"`, `"unknown"`),
		"dates":     strings.ReplaceAll(array, "1798868826025", `"2027-01-02T05:47:06.025Z"`),
	} {
		if diff := cmp.Diff(want, identities(daemon(t).Post([]byte(variant)).Finish())); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestBadRecordsFailAlone(t *testing.T) {
	cases := []struct{ line, reason string }{
		{`{"hello":"SECRET"}`, "not an llm-sdk event"},
		{`{"type":"llm","spanId":"llm:1","startTime":1}`, "trace id"},
		{`{"type":"llm","traceId":"t","startTime":1}`, "span id"},
		{`{"type":"llm","traceId":"t","spanId":"llm:1","startTime":"SECRET"}`, "time"},
		{`{"type":"llm","traceId":"t","spanId":"llm:1","startTime":1,"attributes":"SECRET"}`, "not an object"},
		{`{"type":"llm","traceId":"t","spanId":"llm:1","startTime":1,"attributes":{"a":[1,2,3]}}`, "receiver.max_attributes"},
		{`{"type":"llm","SECRET`, "not valid JSON"},
	}
	for _, c := range cases {
		d := daemon(t)
		d.Options.MaxAttributes = 3
		err := d.Try(slices.Concat(tool("p", "agent:1", 1, 2, "x"), []byte(c.line+"\n"), agent("1", "", 0, 9, "x")))
		if err != nil || len(d.Rejected) != 1 || d.Rejected[0].Position != 2 || !strings.Contains(d.Rejected[0].Reason, c.reason) || strings.Contains(d.Rejected[0].Reason, "SECRET") {
			t.Errorf("%s: error %v, rejected %v", c.line, err, d.Rejected)
		}
		wantTree(t, d.Finish(), "A(p)")
	}
}

func TestASpanThatHasNotEndedIsNotSent(t *testing.T) {
	d := daemon(t)
	err := d.Try([]byte(`{"spans":[{"kind":"agent","traceId":"t","spanId":"agent:1#0","startTime":1798868826025,"status":"unset"}],"events":[]}`))
	if err != nil || len(d.Finish()) != 0 || len(d.Rejected) != 1 {
		t.Errorf("error %v, sent %v, rejected %v", err, d.Sent, d.Rejected)
	}
}

func TestRecognizesOnlyItsOwnFormat(t *testing.T) {
	for _, path := range sampleFiles(t, "../*/*.*json") {
		if strings.Contains(path, "llm-sdk/../llm-sdk") || strings.Contains(path, "vectors") {
			continue
		}
		var sink decodetest.Sink
		if err := Format.Decode(decodetest.Read(t, path), decodetest.Options(), &sink); !errors.Is(err, decode.ErrOtherFormat) {
			t.Errorf("%s: error %v", path, err)
		}
	}
	for form, want := range map[string]bool{"ontrace.ndjson": true, "snapshot.json": true, "serialize.json": true, "otlp.json": false} {
		if got := recognizes(gjson.ParseBytes(sample(t, "v3.3.1/01-tool-call."+form))); got != want {
			t.Errorf("%s: got %v", form, got)
		}
	}
	daemon(t).Post([]byte(`{"spans":[],"events":[],"metrics":{}}`), []byte(`[]`))
}

func TestService(t *testing.T) {
	for _, c := range []struct{ form, query, want string }{
		{"ontrace.ndjson", "", "llm-sdk"}, {"ontrace.ndjson", "shop", "shop"}, {"snapshot.json", "", "llm-sdk"},
		{"serialize.json", "", "demo-app1.4.0"}, {"serialize.json", "shop", "shop1.4.0"}, {"otlp.json", "", "demo-app1.4.0"},
	} {
		d := daemon(t)
		d.Options.Service = c.query
		origin := d.Post(sample(t, "v3.3.1/01-tool-call."+c.form)).Finish()[0].Origin
		if got := origin.Service() + origin.Resource.Str("service.version"); got != c.want || origin.Scope != Scope {
			t.Errorf("%s: got %s in scope %s, want %s", c.form, got, origin.Scope, c.want)
		}
	}
}

func TestALazyToolsNameIsNeverProse(t *testing.T) {
	body := bytes.ReplaceAll(sample(t, "v3.3.1/06-lazy-tools.snapshot.json"), []byte("convert_currency"), []byte("my card is 4111"))
	wantTree(t, daemon(t).Post(body).Sent, "A(L150 h tool_search L240 h call_tool L290 h)")
}

func TestFractionalTimesAgreeBetweenForms(t *testing.T) {
	for step := range 4096 { // every double within one millisecond
		millis := epoch + float64(rand.New(rand.NewPCG(uint64(step), 0)).IntN(1e9)) + float64(step)/4096
		printed, err := strconv.ParseUint(strconv.FormatFloat(millis*1e6, 'f', -1, 64), 10, 64)
		if got := readTime(gjson.Parse(strconv.FormatFloat(millis, 'f', -1, 64))); err != nil || got != roundTime(printed) || got%1000 != 0 {
			t.Fatalf("%f ms gives %d, and %d ns gives %d", millis, got, printed, roundTime(printed))
		}
	}
}

// The content policy and the dialect change attributes before the Mender runs.
func TestMendingNeedsNoAttributes(t *testing.T) {
	body := sample(t, "v3.3.1/12-parallel-agents.ontrace.ndjson")
	stripped := daemon(t)
	stripped.Map = func(s *span.Span) { s.Attrs, s.Name = nil, "renamed" }
	if diff := cmp.Diff(identities(daemon(t).Post(body).Sent), identities(stripped.Post(body).Sent)); diff != "" {
		t.Error(diff)
	}
}
