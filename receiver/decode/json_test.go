package decode

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// transcript notes records and rejections in order.
type transcript []string

func (t *transcript) Reject(position int, _ string) {
	*t = append(*t, fmt.Sprintf("%d:rejected", position))
}

func transcribe(body string) (string, error) {
	var got transcript
	err := Records([]byte(body), Options{MaxDepth: 4}, &got, func(position int, record Record) {
		got = append(got, fmt.Sprintf("%d:%s", position, record.Get("a")))
	})
	return strings.Join(got, " "), err
}

func TestRecords(t *testing.T) {
	for body, want := range map[string]string{
		`{"a":1}`:                     "1:1",
		`[]`:                          "",
		`[{"a":1},{"a":2}] {"a":3}`:   "1:1 2:2 3:3",
		"{\n  \"a\": 1\n}\n{\"a\":2}": "1:1 2:2",
		"\uFEFF{\"a\":1}\r\n\r\n\uFEFF{\"a\":2}\r\n":    "1:1 2:2",
		"\xFF\xFE{\x00\"\x00a\x00\"\x00:\x001\x00}\x00": "1:1",
		"{\"a\":1}\n{\"a\":\n{\"a\":3}\n{\"a":           "1:1 2:rejected 3:3 4:rejected",
		"[INFO] up\nlistening\n{\"a\":3}":               "1:rejected 2:rejected 3:3",
		`{"a":"[[[[[\"[[["}`:                            `1:[[[[["[[[`,
	} {
		if got, err := transcribe(body); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", body, got, err, want)
		}
	}
}

func TestRecordsErrors(t *testing.T) {
	for body, want := range map[string]string{
		" \r\n":                             "the body is empty",
		"CANARY":                            "line 1 is not valid JSON",
		"{\"a\":1}\n{\n  \"a\": CANARY\n}":  "line 2 is not valid JSON",
		"[{\"a\":1},\n{\"a\":2}\n":          "line 1 is not valid JSON",
		"{\"a\":[[[[1]]]]}":                 "receiver.max_depth (4)",
		strings.Repeat("[", 200_000):        "receiver.max_depth (4)",
		strings.Repeat("[\n", 200_000):      "receiver.max_depth (4)",
		strings.Repeat("[1,\n", 100_000):    "line 1 is not valid JSON",
		strings.Repeat("{\"a\":[\n", 5_000): "line 1 is not valid JSON",
	} {
		if _, err := transcribe(body); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "CANARY") {
			t.Errorf("%.40q: got %v, want %q", body, err, want)
		}
	}
}

func TestFields(t *testing.T) {
	values := struct{ TraceID, SpanID, Name, Other Record }{Other: gjson.Parse("5")}
	Fields(gjson.Parse(`{"Trace_ID":1,"span-id":2,"name":null,"names":4}`), &values)
	if values.TraceID.Int() != 1 || values.SpanID.Int() != 2 || values.Name.Exists() || values.Other.Exists() {
		t.Errorf("got %v", values)
	}
	if Field(gjson.Parse(`["name"]`), "name").Exists() {
		t.Error("an array has no fields")
	}
}

func TestCount(t *testing.T) {
	for text, want := range map[string]int64{`0`: 0, `12`: 12, `12.0`: 12, `" 12 "`: 12, `1e3`: 1000} {
		if got, ok := Count(gjson.Parse(text)); !ok || got != want {
			t.Errorf("%s: got %d, %t", text, got, ok)
		}
	}
	for _, text := range []string{``, `null`, `true`, `""`, `"NaN"`, `-1`, `1.5`, `1e300`, `[1]`} {
		if got, ok := Count(gjson.Parse(text)); ok {
			t.Errorf("%s: got %d", text, got)
		}
	}
}

func TestOutcomeExplainsOnlyTheFirstRejections(t *testing.T) {
	var outcome Outcome
	for position := range 7 {
		outcome.Reject(position+1, "bad")
	}
	if got := outcome.Message(); !strings.HasPrefix(got, "record 1: bad; record 2") || !strings.HasSuffix(got, "record 5: bad; and 2 more") {
		t.Error(got)
	}
	if !errors.Is(&UnavailableError{Cause: ErrEmpty}, ErrEmpty) {
		t.Error("an UnavailableError hides its cause")
	}
}

func FuzzRecords(f *testing.F) {
	f.Add("[{\"a\":1}]\n{\"a\n\uFEFF2")
	f.Fuzz(func(t *testing.T, body string) {
		_ = Records([]byte(body), Options{MaxDepth: 8}, new(transcript), func(_ int, record Record) {
			if !gjson.Valid(record.Raw) {
				t.Errorf("%q is not JSON", record.Raw)
			}
		})
	})
}
