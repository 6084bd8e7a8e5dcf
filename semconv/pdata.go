package semconv

import (
	"go.opentelemetry.io/collector/pdata/pcommon"

	"tracefixd/span"
)

func readAttrs(attributes pcommon.Map) span.Attrs {
	attrs := make(span.Attrs, 0, attributes.Len())
	for key, value := range attributes.All() {
		attrs.Add(key, readValue(value))
	}
	return attrs
}

func readValue(v pcommon.Value) span.Value {
	switch v.Type() {
	case pcommon.ValueTypeStr:
		return span.Str(v.Str())
	case pcommon.ValueTypeBool:
		return span.Bool(v.Bool())
	case pcommon.ValueTypeInt:
		return span.Int(v.Int())
	case pcommon.ValueTypeDouble:
		return span.Double(v.Double())
	case pcommon.ValueTypeBytes:
		return span.Bytes(string(v.Bytes().AsRaw()))
	case pcommon.ValueTypeMap:
		return span.Map(readAttrs(v.Map()))
	case pcommon.ValueTypeSlice:
		var items span.Attrs
		for _, item := range v.Slice().All() {
			items.Add("", readValue(item))
		}
		return span.Array(items)
	default:
		return span.Value{}
	}
}

// putAttrs replaces all attributes, in any order: pdata would take quadratic time to put them one by one.
func putAttrs(attributes pcommon.Map, attrs span.Attrs) {
	_ = attributes.FromRaw(rawMap(attrs)) // it fails only on other types
}

func rawMap(attrs span.Attrs) map[string]any {
	entries := make(map[string]any, len(attrs))
	for i := range attrs {
		entries[attrs[i].Key] = rawValue(&attrs[i].Value)
	}
	return entries
}

func rawValue(v *span.Value) any {
	switch v.Kind {
	case span.StringValue:
		return v.Str
	case span.BoolValue:
		return v.Bool()
	case span.IntValue:
		return v.Int()
	case span.DoubleValue:
		return v.Double()
	case span.BytesValue:
		return []byte(v.Str)
	case span.MapValue:
		return rawMap(v.Items)
	case span.ArrayValue:
		items := make([]any, len(v.Items))
		for i := range v.Items {
			items[i] = rawValue(&v.Items[i].Value)
		}
		return items
	default:
		return nil
	}
}
