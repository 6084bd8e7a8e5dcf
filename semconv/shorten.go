package semconv

import (
	"tracefixd/semconv/content"
	"tracefixd/span"
)

// shortenSpan cuts every string that is left to max_value_size. It comes after masking, which a cut would mislead.
func (r *reading) shortenSpan() {
	s := r.span
	if message := span.Str(s.StatusMessage); r.shorten(&message) {
		noteSizes(&s.Attrs, span.Attrs{{Key: KeyStatusMessage, Value: span.Int(int64(len(s.StatusMessage)))}})
		s.StatusMessage = message.Str
	}
	r.shortenList(&s.Attrs)
	for i := range s.Events {
		r.shortenList(&s.Events[i].Attrs)
	}
	for i := range s.Links {
		r.shortenList(&s.Links[i].Attrs)
	}
}

func (r *reading) shortenList(attrs *span.Attrs) {
	if r.config.MaxValueSize == 0 {
		return
	}
	var sizes span.Attrs
	for i := range *attrs {
		a := &(*attrs)[i]
		if len(a.Items) == 0 && len(a.Str) <= int(r.config.MaxValueSize)/3 {
			continue
		}
		size := sizeOf(&a.Value)
		if r.shorten(&a.Value) {
			sizes.Add(a.Key, span.Int(int64(size)))
		}
	}
	if sizes != nil {
		noteSizes(attrs, sizes)
	}
}

func (r *reading) shorten(v *span.Value) bool {
	if r.config.MaxValueSize == 0 {
		return false
	}
	changed, repaired := content.Shorten(v, int(r.config.MaxValueSize))
	if repaired {
		r.span.Repairs |= span.RepairText
	}
	return changed
}

// noteSizes records original sizes by key. Those of an earlier pass go last, where they win when keys are made unique.
func noteSizes(attrs *span.Attrs, sizes span.Attrs) {
	if earlier := attrs.Get(KeyOriginalSizes); earlier != nil && earlier.Kind == span.MapValue {
		sizes = append(sizes, earlier.Items...)
	}
	attrs.Set(KeyOriginalSizes, span.Map(sizes))
}
