package content

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"tracefixd/span"
	"tracefixd/span/view"
)

// Content comes as structured values, as JSON text and as indexed keys. This file makes trees of them all.

// maxDepth keeps rebuilt content within what protobuf readers accept: 100 levels, at three a value.
const maxDepth = 24

// parsed returns the tree in a JSON text, and any other value as it is.
func parsed(v span.Value) span.Value {
	if v.Kind != span.StringValue || !isJSON(v.Str) {
		return v
	}
	limits := span.JSONLimits{Values: len(v.Str), Depth: maxDepth}
	tree := span.FromJSON(v.Str, &limits)
	if limits.Exceeded {
		return v
	}
	return tree
}

// parsedList is parsed for a text that may be a list of parts, but may also be what someone typed.
func parsedList(v span.Value) span.Value {
	tree := parsed(v)
	if tree.Kind == span.ArrayValue && len(tree.Items) > 0 && has(tree.Items[0].Value, partMarks...) {
		return tree
	}
	return v
}

// Spelled returns a string as it is, and any other value as JSON.
func Spelled(v span.Value) string {
	if v.Kind == span.StringValue {
		return v.Str
	}
	var e jx.Encoder
	encode(&e, v)
	return e.String()
}

func encode(e *jx.Encoder, v span.Value) {
	switch v.Kind {
	case span.StringValue:
		e.Str(v.Str)
	case span.BytesValue:
		e.Base64(view.Bytes(v.Str))
	case span.BoolValue:
		e.Bool(v.Bool())
	case span.IntValue:
		e.Int64(v.Int())
	case span.DoubleValue:
		e.Float64(v.Double())
	case span.ArrayValue:
		e.ArrStart()
		for _, item := range v.Items {
			encode(e, item.Value)
		}
		e.ArrEnd()
	case span.MapValue:
		e.ObjStart()
		for _, item := range v.Items {
			e.FieldStart(item.Key)
			encode(e, item.Value)
		}
		e.ObjEnd()
	default:
		e.Null()
	}
}

// Indexed collects the values of keys such as 0.message.role. The zero value is ready.
type Indexed struct {
	leaf     span.Value
	children map[string]*Indexed
}

// Put adds the value at a dotted path.
func (b *Indexed) Put(path string, v span.Value) {
	for _, step := range strings.SplitN(path, ".", maxDepth) {
		if b.children == nil {
			b.children = make(map[string]*Indexed)
		}
		if b.children[step] == nil {
			b.children[step] = &Indexed{}
		}
		b = b.children[step]
	}
	b.leaf = v
}

// Value makes an array of children that are numbered, and a map of others.
func (b *Indexed) Value() span.Value {
	if b.children == nil {
		return b.leaf
	}
	items := make(span.Attrs, 0, len(b.children))
	for key, child := range b.children {
		items.Add(key, child.Value())
	}
	// Shorter first puts numbers in order.
	slices.SortFunc(items, func(x, y span.Attr) int {
		return cmp.Or(len(x.Key)-len(y.Key), strings.Compare(x.Key, y.Key))
	})
	numbered := slices.DeleteFunc(slices.Clone(items), func(item span.Attr) bool { return !consistsOf(item.Key, isDigit) })
	if len(numbered) == 0 {
		return span.Map(items)
	}
	for i := range numbered {
		numbered[i].Key = ""
	}
	return span.Array(numbered)
}

func isNothing(v span.Value) bool {
	return v.Kind == span.EmptyValue || v.Kind == span.StringValue && v.Str == ""
}

// member returns the first of the named members of a map that has a value.
func member(v span.Value, names ...string) span.Value {
	if v.Kind == span.MapValue {
		for _, name := range names {
			if found := v.Items.Get(name); found != nil && !isNothing(*found) {
				return *found
			}
		}
	}
	return span.Value{}
}

func has(v span.Value, names ...string) bool { return !isNothing(member(v, names...)) }

func memberText(v span.Value, names ...string) string {
	found := member(v, names...)
	return found.Text()
}

// object returns a map of the entries that have a value, or nothing if none has.
func object(entries ...span.Attr) span.Value {
	entries = slices.DeleteFunc(entries, func(entry span.Attr) bool { return isNothing(entry.Value) })
	if len(entries) == 0 {
		return span.Value{}
	}
	return span.Map(entries)
}

func textEntry(key, text string) span.Attr { return span.Attr{Key: key, Value: span.Str(text)} }

// elements returns an array's items, and any other value as the only one.
func elements(v span.Value) span.Attrs {
	switch {
	case v.Kind == span.ArrayValue:
		return v.Items
	case isNothing(v):
		return nil
	default:
		return span.Attrs{{Value: v}}
	}
}
