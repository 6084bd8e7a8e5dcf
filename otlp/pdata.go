package otlp

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/xpdata"

	"tracefixd/span"
	"tracefixd/span/view"
)

// Build returns the spans in their final form, leaving out any that cannot be read.
func Build(spans []span.Outgoing) ptrace.Traces {
	traces := ptrace.NewTraces()
	lists := map[*span.Origin]ptrace.SpanSlice{}
	var unpacker span.Unpacker
	var b builder
	var s span.Span
	for _, outgoing := range spans {
		if unpacker.Finish(outgoing, &s) != nil {
			continue
		}
		list, known := lists[s.Origin]
		if !known {
			list = b.origin(traces.ResourceSpans().AppendEmpty(), s.Origin)
			lists[s.Origin] = list
		}
		b.span(list.AppendEmpty(), &s)
	}
	return traces
}

// builder fills pdata. Its maps are built without pcommon.Map's search for a
// repeated key, which is quadratic; keys were made unique on the way in.
type builder struct {
	top xpdata.MapBuilder
}

func (b *builder) origin(resource ptrace.ResourceSpans, o *span.Origin) ptrace.SpanSlice {
	resource.SetSchemaUrl(o.ResourceSchema)
	resource.Resource().SetDroppedAttributesCount(o.ResourceDropped)
	fillMap(&b.top, resource.Resource().Attributes(), o.Resource)
	scope := resource.ScopeSpans().AppendEmpty()
	scope.SetSchemaUrl(o.ScopeSchema)
	scope.Scope().SetName(o.Scope)
	scope.Scope().SetVersion(o.ScopeVersion)
	scope.Scope().SetDroppedAttributesCount(o.ScopeDropped)
	fillMap(&b.top, scope.Scope().Attributes(), o.ScopeAttrs)
	return scope.Spans()
}

func (b *builder) span(out ptrace.Span, s *span.Span) {
	out.SetTraceID(pcommon.TraceID(s.TraceID))
	out.SetSpanID(pcommon.SpanID(s.ID))
	out.SetParentSpanID(pcommon.SpanID(s.Parent))
	out.TraceState().FromRaw(s.TraceState)
	out.SetFlags(s.Flags)
	out.SetName(s.Name)
	out.SetKind(ptrace.SpanKind(s.Kind))
	out.SetStartTimestamp(pcommon.Timestamp(s.Start))
	out.SetEndTimestamp(pcommon.Timestamp(s.End))
	out.Status().SetCode(ptrace.StatusCode(s.Status))
	out.Status().SetMessage(s.StatusMessage)
	out.SetDroppedAttributesCount(s.DroppedAttrs)
	out.SetDroppedEventsCount(s.DroppedEvents)
	out.SetDroppedLinksCount(s.DroppedLinks)
	fillMap(&b.top, out.Attributes(), s.Attrs)
	for _, e := range s.Events {
		event := out.Events().AppendEmpty()
		event.SetTimestamp(pcommon.Timestamp(e.Time))
		event.SetName(e.Name)
		event.SetDroppedAttributesCount(e.DroppedAttrs)
		fillMap(&b.top, event.Attributes(), e.Attrs)
	}
	for _, l := range s.Links {
		link := out.Links().AppendEmpty()
		link.SetTraceID(pcommon.TraceID(l.TraceID))
		link.SetSpanID(pcommon.SpanID(l.ID))
		link.TraceState().FromRaw(l.TraceState)
		link.SetFlags(l.Flags)
		link.SetDroppedAttributesCount(l.DroppedAttrs)
		fillMap(&b.top, link.Attributes(), l.Attrs)
	}
}

func fillMap(pairs *xpdata.MapBuilder, out pcommon.Map, attrs span.Attrs) {
	pairs.EnsureCapacity(len(attrs))
	for i := range attrs {
		fillValue(pairs.AppendEmpty(attrs[i].Key), &attrs[i].Value)
	}
	pairs.UnsafeIntoMap(out)
}

func fillValue(out pcommon.Value, v *span.Value) {
	switch v.Kind {
	case span.StringValue:
		out.SetStr(v.Str)
	case span.BoolValue:
		out.SetBool(v.Bool())
	case span.IntValue:
		out.SetInt(v.Int())
	case span.DoubleValue:
		out.SetDouble(v.Double())
	case span.BytesValue:
		out.SetEmptyBytes().FromRaw(view.Bytes(v.Str))
	case span.ArrayValue:
		items := out.SetEmptySlice()
		items.EnsureCapacity(len(v.Items))
		for i := range v.Items {
			fillValue(items.AppendEmpty(), &v.Items[i].Value)
		}
	case span.MapValue:
		fillMap(&xpdata.MapBuilder{}, out.SetEmptyMap(), v.Items)
	case span.EmptyValue:
	}
}
