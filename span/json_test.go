package span_test

import (
	"reflect"
	"testing"

	"tracefixd/span"
)

func TestFromJSON(t *testing.T) {
	list := span.Array(span.Attrs{{Value: span.Bool(true)}, {}})
	for text, want := range map[string]span.Value{
		`"a\n"`:               span.Str("a\n"),
		`-7`:                  span.Int(-7),
		`1.0`:                 span.Double(1),
		`9223372036854775808`: span.Double(1 << 63),
		`1e999`:               span.Str("1e999"),
		`{"k": [true, null]}`: span.Map(span.Attrs{{Key: "k", Value: list}}),
	} {
		limits := span.JSONLimits{Values: 3, Depth: 3}
		if got := span.FromJSON(text, &limits); !reflect.DeepEqual(got, want) || limits.Exceeded {
			t.Errorf("%s: got %+v, exceeded %t", text, got, limits.Exceeded)
		}
	}
}

func TestFromJSONStopsAtItsLimits(t *testing.T) {
	for _, text := range []string{`[1,2,3,4]`, `[[1,2],3]`, `[[[1]]]`} {
		limits := span.JSONLimits{Values: 3, Depth: 3}
		span.FromJSON(text, &limits)
		if !limits.Exceeded {
			t.Errorf("%s was read whole", text)
		}
	}
}
