package verify

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"go.opentelemetry.io/collector/pdata/pcommon"
)

const (
	inputKey  = "gen_ai.usage.input_tokens"
	outputKey = "gen_ai.usage.output_tokens"
)

// trace is what the backend holds of a run.
type trace struct {
	run   run
	spans []stored
	json  string
}

type stored struct {
	id, parent pcommon.SpanID
	// name is safe to print.
	name       string
	start, end int64
	// attributes holds OTLP values, such as {"intValue": "3"}.
	attributes map[string]gjson.Result
}

// parseTrace reads OTLP/JSON, or Tempo's variant of it.
func parseTrace(r run, document gjson.Result) trace {
	t := trace{run: r, json: document.Raw}
	for _, s := range document.Get("resourceSpans.#.scopeSpans.#.spans|@flatten|@flatten").Array() {
		attributes := map[string]gjson.Result{}
		for _, attribute := range s.Get("attributes").Array() {
			attributes[attribute.Get("key").Str] = attribute.Get("value")
		}
		quoted := strconv.Quote(s.Get("name").Str)
		t.spans = append(t.spans, stored{
			id:         parseID(s.Get("spanId").Str),
			parent:     parseID(s.Get("parentSpanId").Str),
			name:       quoted[1 : len(quoted)-1],
			start:      s.Get("startTimeUnixNano").Int(),
			end:        s.Get("endTimeUnixNano").Int(),
			attributes: attributes,
		})
	}
	slices.SortStableFunc(t.spans, func(a, b stored) int { return cmp.Compare(a.start, b.start) })
	return t
}

// parseID takes hex, or the base64 that Tempo writes. Anything else is no id.
func parseID(text string) (id pcommon.SpanID) {
	raw, err := hex.DecodeString(text)
	if err != nil {
		raw, _ = base64.StdEncoding.DecodeString(text)
	}
	copy(id[:], raw)
	return id
}

func (t trace) find(id pcommon.SpanID) (stored, bool) {
	at := slices.IndexFunc(t.spans, func(s stored) bool { return s.id == id })
	if at < 0 {
		return stored{}, false
	}
	return t.spans[at], true
}

// missing names the spans that must be stored and are not.
func (t trace) missing() (names []string) {
	for _, want := range script {
		if _, ok := t.find(t.run.spanID(want.id)); !ok && !want.noise() {
			names = append(names, want.mapped)
		}
	}
	return names
}

func (t trace) print(out io.Writer) {
	fmt.Fprintf(out, "trace %s\n", t.run.id)
	printed := make([]bool, len(t.spans)) // ids may repeat or loop
	var branch func(at, depth int)
	branch = func(at, depth int) {
		printed[at] = true
		fmt.Fprintln(out, t.spans[at].line(depth))
		for i, child := range t.spans {
			if !printed[i] && child.parent == t.spans[at].id {
				branch(i, depth+1)
			}
		}
	}
	for i := range t.spans {
		if !printed[i] {
			branch(i, 1)
		}
	}
	fmt.Fprintln(out)
}

func (s stored) line(depth int) string {
	line := fmt.Sprintf("%-34s %6s", strings.Repeat("  ", depth)+s.name, time.Duration(s.end-s.start))
	if input := s.attributes[inputKey].Get("intValue"); input.Exists() {
		line += fmt.Sprintf("  %d in, %d out", input.Int(), s.attributes[outputKey].Get("intValue").Int())
	}
	return line
}
