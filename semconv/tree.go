package semconv

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/go-faster/jx"

	"tracefixd/span"
	"tracefixd/span/view"
)

// Content comes as structured values, as JSON text and as indexed keys. This file makes trees of them all.

// maxDepth keeps rebuilt content within what protobuf readers accept: 100 levels, at three a value.
const maxDepth = 24

var errTooDeep = errors.New("nested too deeply")

// parsed returns the tree in a JSON text, and any other value as it is.
func parsed(v span.Value) span.Value {
	if v.Kind != span.StringValue || !looksLikeJSON(v.Str) {
		return v
	}
	decoder := jx.DecodeBytes(view.Bytes(v.Str))
	tree, err := parseValue(decoder, maxDepth)
	if err != nil || !jx.Valid(view.Bytes(v.Str)) {
		return v
	}
	return tree
}

// parsedList is parsed for a text that may be a list of parts, but may also be what someone typed.
func parsedList(v span.Value) span.Value {
	tree := parsed(v)
	if tree.Kind == span.ArrayValue && len(tree.Items) > 0 && !isNothing(member(tree.Items[0].Value, partMarks...)) {
		return tree
	}
	return v
}

func parseValue(d *jx.Decoder, depth int) (v span.Value, err error) {
	addItem := func(d *jx.Decoder, key string) error {
		item, err := parseValue(d, depth-1)
		v.Items.Add(key, item)
		return err
	}
	switch next := d.Next(); {
	case depth == 0:
		return v, errTooDeep
	case next == jx.Object:
		v.Kind = span.MapValue
		err = d.Obj(addItem)
	case next == jx.Array:
		v.Kind = span.ArrayValue
		err = d.Arr(func(d *jx.Decoder) error { return addItem(d, "") })
	case next == jx.String:
		text, err := d.Str()
		return span.Str(text), err
	case next == jx.Bool:
		truth, err := d.Bool()
		return span.Bool(truth), err
	case next == jx.Number:
		raw, err := d.Num()
		return number(string(raw)), err
	default:
		err = d.Null()
	}
	return v, err
}

func number(text string) span.Value {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return span.Int(n)
	}
	if f, err := strconv.ParseFloat(text, 64); err == nil {
		return span.Double(f)
	}
	return span.Str(text)
}

// spelled returns a string as it is, and any other value as JSON.
func spelled(v span.Value) string {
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

// branch collects indexed keys such as 0.message.role.
type branch struct {
	leaf     span.Value
	children map[string]*branch
}

func (b *branch) put(path string, v span.Value) {
	for _, step := range strings.SplitN(path, ".", maxDepth) {
		if b.children == nil {
			b.children = make(map[string]*branch)
		}
		if b.children[step] == nil {
			b.children[step] = &branch{}
		}
		b = b.children[step]
	}
	b.leaf = v
}

// value makes an array of children that are numbered, and a map of others.
func (b *branch) value() span.Value {
	if b.children == nil {
		return b.leaf
	}
	items := make(span.Attrs, 0, len(b.children))
	for key, child := range b.children {
		items.Add(key, child.value())
	}
	// Shorter first puts numbers in order.
	slices.SortFunc(items, func(x, y span.Attr) int { return cmp.Or(len(x.Key)-len(y.Key), strings.Compare(x.Key, y.Key)) })
	numbered := slices.DeleteFunc(slices.Clone(items), func(item span.Attr) bool { return strings.Trim(item.Key, "0123456789") != "" })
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
