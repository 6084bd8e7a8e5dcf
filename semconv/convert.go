package semconv

import (
	"math"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"tracefixd/span"
)

// ValueType is the type that an attribute must have. The zero value takes any.
type ValueType uint8

const (
	asIs ValueType = iota
	asString
	asInt
	asDouble
	asBool
	asStrings
)

var valueTypeNames = []string{"any", "string", "int", "double", "bool", "string[]"}

func (t ValueType) String() string { return valueTypeNames[t] }

// UnmarshalText reads a type's name in any letter case.
func (t *ValueType) UnmarshalText(text []byte) error {
	return span.ParseName(t, valueTypeNames, string(text))
}

// convert gives v the type, or leaves it and reports false.
func (r *reading) convert(v *span.Value, as ValueType) bool {
	switch as {
	case asString:
		return toString(v)
	case asInt:
		return v.Kind == span.IntValue || toInt(v)
	case asDouble:
		number, ok := numberIn(v)
		if ok {
			*v = span.Double(number)
		}
		return ok
	case asBool:
		truth, err := strconv.ParseBool(unquoted(v.Text()))
		if err == nil {
			*v = span.Bool(truth)
		}
		return err == nil
	case asStrings:
		return r.toStrings(v)
	default:
		return true
	}
}

func toString(v *span.Value) bool {
	switch v.Kind {
	case span.StringValue:
		if strings.HasPrefix(v.Str, `"`) {
			v.Str = unquoted(v.Str)
		}
	case span.IntValue, span.DoubleValue, span.BoolValue:
		*v = span.Str(v.Text())
	default:
		return false
	}
	return true
}

// unquoted undoes the JSON encoding that some exporters give every value.
func unquoted(text string) string {
	if len(text) < 2 || text[0] != '"' || text[len(text)-1] != '"' {
		return text
	}
	if parsed := gjson.Parse(text); len(parsed.Raw) == len(text) {
		return parsed.Str
	}
	return text
}

func toInt(v *span.Value) bool {
	if n, err := strconv.ParseInt(v.Str, 10, 64); err == nil {
		*v = span.Int(n)
		return true
	}
	const exact = 1 << 53
	number, ok := numberIn(v)
	if !ok || number != math.Trunc(number) || math.Abs(number) > exact {
		return false
	}
	*v = span.Int(int64(number))
	return true
}

func numberIn(v *span.Value) (number float64, ok bool) {
	switch v.Kind {
	case span.IntValue:
		return float64(v.Int()), true
	case span.DoubleValue:
		number, ok = v.Double(), true
	case span.StringValue:
		var err error
		number, err = strconv.ParseFloat(strings.TrimSpace(unquoted(v.Str)), 64)
		ok = err == nil
	default:
	}
	return number, ok && !math.IsNaN(number) && !math.IsInf(number, 0)
}

// toStrings takes an array, a JSON array in a string, or a single value.
func (r *reading) toStrings(v *span.Value) bool {
	start := len(r.items)
	switch {
	case v.Kind == span.ArrayValue:
		r.items = append(r.items, v.Items...)
	case strings.HasPrefix(v.Str, "[") && strings.HasSuffix(v.Str, "]"):
		gjson.Parse(v.Str).ForEach(func(_, item gjson.Result) bool {
			r.items = append(r.items, span.Attr{Value: scalar(item)})
			return true
		})
	default:
		r.items = append(r.items, span.Attr{Value: *v})
	}
	items := r.items[start:len(r.items):len(r.items)]
	for i := range items {
		if !toString(&items[i].Value) {
			return false
		}
	}
	*v = span.Array(items)
	return true
}

// scalar returns a JSON string, number or boolean as a value, and anything else as an empty one.
func scalar(json gjson.Result) span.Value {
	switch json.Type {
	case gjson.String:
		return span.Str(json.Str)
	case gjson.Number:
		return span.Double(json.Num)
	case gjson.True, gjson.False:
		return span.Bool(json.Bool())
	default:
		return span.Value{}
	}
}

// isBlank reports whether v says nothing, as SDKs write a label that was not set.
func isBlank(v *span.Value) bool {
	switch v.Kind {
	case span.StringValue:
		return v.Str == "" || v.Str == "null" || v.Str == "None" || v.Str == "[]" || v.Str == `""`
	case span.ArrayValue:
		return len(v.Items) == 0
	default:
		return v.Kind == span.EmptyValue
	}
}
