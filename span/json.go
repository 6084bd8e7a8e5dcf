package span

import (
	"strconv"

	"github.com/tidwall/gjson"
)

// JSONLimits bound what plain JSON may become. Reading uses them up, so that several texts can share them.
type JSONLimits struct {
	// Values is how many elements and members may still be read, at all depths together.
	Values int
	// Depth is how deeply values may nest. A scalar has depth 1.
	Depth int
	// Exceeded says that something was left out for one of the limits.
	Exceeded bool
}

// FromJSON turns valid JSON into a typed value, whose strings may be views into text. A null is the empty value.
func FromJSON(text string, limits *JSONLimits) Value { return limits.value(gjson.Parse(text), 1) }

// AddJSON appends the members of a valid JSON object, as FromJSON reads them.
func (a *Attrs) AddJSON(object string, limits *JSONLimits) {
	*a = limits.appendItems(*a, gjson.Parse(object), 1)
}

// Number reads a JSON number as an integer if it is written as one and fits, and else as a double.
// One that is too large for a double stays text.
func Number(text string) Value {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return Int(n)
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil {
		return Double(f)
	}
	return Str(text)
}

func (l *JSONLimits) value(json gjson.Result, depth int) Value {
	switch {
	case json.Type == gjson.String:
		return Str(json.Str)
	case json.Type == gjson.Number:
		return Number(json.Raw)
	case json.IsBool():
		return Bool(json.Bool())
	case json.IsArray():
		return Array(l.appendItems(nil, json, depth))
	case json.IsObject():
		return Map(l.appendItems(nil, json, depth))
	}
	return Value{}
}

func (l *JSONLimits) appendItems(items Attrs, container gjson.Result, depth int) Attrs {
	container.ForEach(func(key, item gjson.Result) bool {
		l.Values--
		l.Exceeded = l.Exceeded || l.Values < 0 || depth >= l.Depth
		if !l.Exceeded {
			items.Add(key.Str, l.value(item, depth+1))
		}
		return !l.Exceeded
	})
	return items
}
