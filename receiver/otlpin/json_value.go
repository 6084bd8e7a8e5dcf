package otlpin

import (
	"math"
	"strconv"
	"strings"

	"github.com/go-faster/jx"

	"tracefixd/receiver/decode"
	"tracefixd/span"
	"tracefixd/span/view"
)

var (
	keyValueFields = []string{"key", "value"}
	anyValueFields = []string{
		"stringValue", "intValue", "doubleValue", "boolValue", "arrayValue", "kvlistValue", "bytesValue",
		"stringValueStrindex",
	}
)

// admit reports whether there is room for the next value, and passes over it if not.
func (r *jsonReader) admit() bool {
	if r.spend() {
		return true
	}
	r.raw()
	return false
}

func (r *jsonReader) attributeList() span.Attrs {
	mark := len(r.open)
	r.attributes(&r.open)
	return r.closeList(mark)
}

// attributes appends a list of keys and values, or the members of a plain object, to list.
func (r *jsonReader) attributes(list *span.Attrs) {
	if r.peek() == jx.Object {
		r.members(func(key string) { r.member(key, list) })
		return
	}
	r.repeated(func() {
		if !r.admit() {
			return
		}
		var attr span.Attr
		r.fields(keyValueFields, func(name string) {
			if name == "key" {
				attr.Key = r.str()
			} else {
				r.anyValue(&attr.Value)
			}
		})
		*list = append(*list, attr)
	})
}

// member appends the next value, from a plain object, to list.
func (r *jsonReader) member(key string, list *span.Attrs) {
	r.repairs |= span.RepairValue
	r.item(key, list)
}

func (r *jsonReader) item(key string, list *span.Attrs) {
	if r.admit() {
		attr := span.Attr{Key: key}
		r.anyValue(&attr.Value)
		*list = append(*list, attr)
	}
}

// anyValue reads an AnyValue, or plain JSON in its place.
func (r *jsonReader) anyValue(value *span.Value) {
	if r.peek() != jx.Object {
		r.bareValue(value)
		return
	}
	mark, typed, before := len(r.open), false, r.repairs
	r.members(func(key string) {
		at := decode.FieldIndex(anyValueFields, key)
		switch {
		case at < 0 && !typed:
			r.item(key, &r.open)
		case at < 0 || r.peek() == jx.Null:
			r.raw()
		default:
			if !typed {
				typed, r.repairs = true, before // what came first was unknown fields
			}
			if anyValueFields[at] != key {
				r.repairs |= span.RepairKeys
			}
			r.typedValue(anyValueFields[at], value)
		}
	})
	if len(r.open) == mark {
		return
	}
	// Unknown keys make a plain object, except beside a typed value.
	if entries := r.closeList(mark); !typed {
		*value = span.Map(entries)
		r.repairs |= span.RepairValue
	}
}

// bareValue reads plain JSON other than an object. The elements of an array may be AnyValues again.
func (r *jsonReader) bareValue(value *span.Value) {
	r.repairs |= span.RepairValue
	switch r.peek() {
	case jx.String:
		*value = span.Str(r.scalar()) // which, unlike FromJSON, keeps invalid text for TidyText to mark
	case jx.Number, jx.Bool:
		*value = span.FromJSON(r.scalar(), &span.JSONLimits{})
	case jx.Array:
		mark := len(r.open)
		r.arrayItems()
		*value = span.Array(r.closeList(mark))
	default:
		r.raw()
	}
}

func (r *jsonReader) arrayItems() { r.elements(func() { r.item("", &r.open) }) }

// typedValue reads one field of an AnyValue. What the field cannot hold keeps the type it has.
func (r *jsonReader) typedValue(name string, value *span.Value) {
	switch kind := r.peek(); {
	case name == "arrayValue" && kind == jx.Object:
		*value = span.Array(r.listValue(r.arrayItems))
	case name == "kvlistValue" && kind == jx.Object:
		*value = span.Map(r.listValue(func() { r.attributes(&r.open) }))
	case name == "kvlistValue" && kind == jx.Array:
		r.repairs |= span.RepairValue
		*value = span.Map(r.attributeList())
	case kind == jx.Object || kind == jx.Array || name == "arrayValue" || name == "kvlistValue":
		r.repairs |= span.RepairValue
		r.anyValue(value)
	case name == "stringValue":
		*value = span.Str(r.str())
	case name == "intValue":
		*value = r.integer(r.scalar())
	case name == "doubleValue":
		*value = r.double(r.scalar())
	case name == "boolValue":
		*value = r.boolean(kind, r.scalar())
	case name == "bytesValue":
		*value = r.bytes(r.str())
	default: // an index into a table that only profiles have
		r.raw()
	}
}

// listValue reads an ArrayValue or a KeyValueList, whose entries readValues appends to r.open.
func (r *jsonReader) listValue(readValues func()) span.Attrs {
	mark := len(r.open)
	r.members(func(key string) {
		switch kind, isValues := r.peek(), strings.EqualFold(key, "values"); {
		case isValues && kind == jx.Array:
			readValues()
		case isValues && kind != jx.Null:
			r.skipWrongType()
		default:
			r.raw()
		}
	})
	return r.closeList(mark)
}

func (r *jsonReader) integer(text string) span.Value {
	if number, ok := wholeNumber(text); ok {
		return span.Int(number)
	}
	r.repairs |= span.RepairValue
	return r.double(text)
}

func (r *jsonReader) double(text string) span.Value {
	if number, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil {
		return span.Double(number)
	}
	r.repairs |= span.RepairValue
	return span.Str(text)
}

func (r *jsonReader) boolean(kind jx.Type, text string) span.Value {
	if kind != jx.Bool {
		r.repairs |= span.RepairValue
	}
	if truth, err := strconv.ParseBool(text); err == nil {
		return span.Bool(truth)
	}
	return span.Str(text)
}

func (r *jsonReader) bytes(text string) span.Value {
	if decoded, ok := fromBase64(r.room(len(text)), text); ok {
		return span.Bytes(view.String(decoded))
	}
	r.repairs |= span.RepairValue
	return span.Str(text)
}

// wholeNumber reads an integer, also one written like 1.0 or 1e3.
func wholeNumber(text string) (int64, bool) {
	if number, err := strconv.ParseInt(text, 10, 64); err == nil {
		return number, true
	}
	const exact = 1 << 53
	number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	return int64(number), err == nil && number == math.Trunc(number) && math.Abs(number) <= exact
}
