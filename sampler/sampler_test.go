package sampler

import (
	"encoding/hex"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"tracefixd/span"
)

func readVectors[V any](t *testing.T, path string, want int) (vectors []V) {
	t.Helper()
	content, err := os.ReadFile(path)
	for line := range strings.Lines(string(content)) {
		var vector V
		if err = json.Unmarshal([]byte(line), &vector); err != nil {
			break
		}
		vectors = append(vectors, vector)
	}
	if err != nil || len(vectors) != want {
		t.Fatalf("%d vectors: %v", len(vectors), err)
	}
	return vectors
}

func spanIn(traceID, state string) *span.Span {
	s := &span.Span{TraceState: state}
	_, _ = hex.Decode(s.TraceID[:], []byte(traceID))
	return s
}

func TestVerdictsEqualTheCollectors(t *testing.T) {
	type vector struct {
		Mode    string
		Seed    uint32
		TraceID string `json:"trace_id"`
		KeptAt  []int  `json:"kept_at"`
	}
	for _, v := range readVectors[vector](t, "../testdata/collector-sampling-vectors.ndjson", 600) {
		for _, percent := range []int{1, 10, 25, 50, 90} {
			config := Config{Rate: float64(percent) / 100, Seed: v.Seed, Algorithm: map[string]Algorithm{"hash_seed": Hash, "equalizing": W3C}[v.Mode]}
			if got := New(config).Samples(spanIn(v.TraceID, "")); got != slices.Contains(v.KeptAt, percent) {
				t.Errorf("%+v at %d%%: kept %t", v, percent, got)
			}
		}
	}
}

func TestVerdictsEqualTheLLMSDKs(t *testing.T) {
	type vector struct {
		TraceID string
		KeptAt  []float64
	}
	for _, v := range readVectors[vector](t, "../testdata/producers/llm-sdk/sampling-vectors.ndjson", 30) {
		if v.TraceID == "" { // no span has an empty id
			continue
		}
		for _, rate := range []float64{0, 0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 1} {
			if got := New(Config{Rate: rate, Algorithm: LLMSDK}).Samples(&span.Span{TraceText: v.TraceID}); got != slices.Contains(v.KeptAt, rate) {
				t.Errorf("%q at %g: kept %t", v.TraceID, rate, got)
			}
		}
	}
}

func TestTraceState(t *testing.T) {
	const high, low = "000000000000000100ffffffffffffff", "00000000000000010000000000000001"
	for _, c := range []struct {
		algorithm       Algorithm
		rate            float64
		id, state, want string
		recorded        float64
	}{
		{W3C, 1, high, "", "ot=th:0", 0},
		{W3C, 1.0 / 3, high, "", "ot=th:aaab", 1.0 / 3},
		{W3C, 0.1, high, "a=1, ot=x:y", "ot=th:e666;x:y,a=1", 0.1},
		{W3C, 0.01, high, "", "ot=th:fd70a", 0.01},
		{W3C, 0.0001, high, "", "ot=th:fff9724", 0.0001},
		{W3C, 0.25, high, "ot=th:8", "ot=th:c", 0.25},
		{W3C, 0.5, high, "a=1,ot=th:c", "a=1,ot=th:c", 0.25},
		{W3C, 0.5, high, "ot=th:C", "ot=th:8", 0.5},
		{W3C, 0.75, low, "ot=rv:6e6d1a75832a2f;th:c", "ot=th:4;rv:6e6d1a75832a2f", 0.75},
		{W3C, 0.5, high, "ot=rv:6e6d1a75832a2f", "dropped", 0},
		{W3C, 0.5, low, "ot=rv:fffffffffffff", "dropped", 0},
		{W3C, 0, high, "", "dropped", 0},
		{Hash, 1, high, "ot=th:8", "ot=th:8", 0},
		{Hash, 0.5, "4bf92f3577b34da6a3ce929d0e0e4736", "ot=th:8,a=1", "a=1", 0.5},
	} {
		sampler, s := New(Config{Rate: c.rate, Algorithm: c.algorithm}), spanIn(c.id, c.state)
		got, recorded := "dropped", 0.0
		if sampler.Samples(s) {
			sampler.Mark(s)
			got = s.TraceState
		}
		if rate := s.Attrs.Get(KeyRate); rate != nil {
			recorded = rate.Double()
		}
		if got != c.want || recorded != c.recorded {
			t.Errorf("%+v: got %q at %g", c, got, recorded)
		}
	}
}
