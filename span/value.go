package span

import (
	"math"
	"slices"
	"strconv"
)

// ValueKind says which of OTLP's AnyValue forms a Value has.
type ValueKind uint8

// The value kinds. The numbers are stored on disk.
const (
	EmptyValue ValueKind = iota
	StringValue
	BoolValue
	IntValue
	DoubleValue
	BytesValue
	ArrayValue
	MapValue
)

// Value is an OTLP AnyValue.
type Value struct {
	Kind ValueKind
	bits uint64
	// Str holds a string or bytes.
	Str string
	// Items holds a map's entries, or an array's elements under empty keys.
	Items Attrs
}

// Attr is a key and its value.
type Attr struct {
	Key string
	Value
}

// Attrs is an ordered attribute list.
type Attrs []Attr

// Str returns a string value.
func Str(s string) Value { return Value{Kind: StringValue, Str: s} }

// Bytes returns a bytes value.
func Bytes(b string) Value { return Value{Kind: BytesValue, Str: b} }

// Int returns an integer value.
func Int(n int64) Value { return Value{Kind: IntValue, bits: uint64(n)} }

// Double returns a floating-point value.
func Double(f float64) Value { return Value{Kind: DoubleValue, bits: math.Float64bits(f)} }

// Bool returns a boolean value.
func Bool(b bool) Value {
	if b {
		return Value{Kind: BoolValue, bits: 1}
	}
	return Value{Kind: BoolValue}
}

// Array returns an array of the items' values; their keys are ignored.
func Array(items Attrs) Value { return Value{Kind: ArrayValue, Items: items} }

// Map returns a map value.
func Map(entries Attrs) Value { return Value{Kind: MapValue, Items: entries} }

// Strings returns an array of strings.
func Strings(texts ...string) Value {
	items := make(Attrs, len(texts))
	for i, text := range texts {
		items[i].Value = Str(text)
	}
	return Array(items)
}

// Int returns the number in an IntValue.
func (v *Value) Int() int64 { return int64(v.bits) }

// Double returns the number in a DoubleValue.
func (v *Value) Double() float64 { return math.Float64frombits(v.bits) }

// Bool reports whether v is the boolean true.
func (v *Value) Bool() bool { return v.Kind == BoolValue && v.bits != 0 }

// Text spells a string, boolean or number; it is empty for other kinds.
func (v *Value) Text() string {
	switch v.Kind {
	case StringValue:
		return v.Str
	case BoolValue:
		return strconv.FormatBool(v.Bool())
	case IntValue:
		return strconv.FormatInt(v.Int(), 10)
	case DoubleValue:
		return strconv.FormatFloat(v.Double(), 'g', -1, 64)
	default:
		return ""
	}
}

// Equal reports whether two lists have the same keys and values, in the same order.
func (a Attrs) Equal(other Attrs) bool {
	return slices.EqualFunc(a, other, func(x, y Attr) bool {
		return x.Key == y.Key && x.Kind == y.Kind && x.bits == y.bits && x.Str == y.Str && x.Items.Equal(y.Items)
	})
}

// Get returns the value under key, or nil.
func (a Attrs) Get(key string) *Value {
	for i := range a {
		if a[i].Key == key {
			return &a[i].Value
		}
	}
	return nil
}

// Str returns the string under key, or "".
func (a Attrs) Str(key string) string {
	if v := a.Get(key); v != nil && v.Kind == StringValue {
		return v.Str
	}
	return ""
}

// Int returns the integer under key, or 0.
func (a Attrs) Int(key string) int64 {
	if v := a.Get(key); v != nil && v.Kind == IntValue {
		return v.Int()
	}
	return 0
}

// Bool reports whether the value under key is the boolean true.
func (a Attrs) Bool(key string) bool {
	v := a.Get(key)
	return v != nil && v.Bool()
}

// Size estimates the bytes that a takes in memory, with its texts.
func (a Attrs) Size() (size int) {
	const attrSize = 72
	for i := range a {
		size += attrSize + len(a[i].Key) + len(a[i].Str) + a[i].Items.Size()
	}
	return size
}

// Add appends an attribute whose key is known to be new.
func (a *Attrs) Add(key string, v Value) { *a = append(*a, Attr{key, v}) }

// AddStr appends a string attribute unless text is empty.
func (a *Attrs) AddStr(key, text string) {
	if text != "" {
		a.Add(key, Str(text))
	}
}

// Set replaces the value under key, or appends it.
func (a *Attrs) Set(key string, v Value) {
	if old := a.Get(key); old != nil {
		*old = v
		return
	}
	a.Add(key, v)
}

// Delete removes key.
func (a *Attrs) Delete(key string) {
	*a = slices.DeleteFunc(*a, func(attr Attr) bool { return attr.Key == key })
}
