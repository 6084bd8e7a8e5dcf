package decode

import (
	"slices"

	"tracefixd/span"
	"tracefixd/span/view"
)

// Facts converts a producer's own type to and from the facts of a memo or the hints of a fragment.
// The type lists its fields once, in a function that runs for writing and for reading:
//
//	func (h *half) facts(f *decode.Facts) {
//		f.ID("id", &h.id)
//		f.Bool("alone", &h.alone)
//	}
//
// The keys are stored on disk. A zero value is left out, so a field can be added later.
type Facts struct {
	attrs   span.Attrs
	reading bool
	// contents are those of the record. It is nil for a memo, which leaves them out.
	contents *[]Content
}

// WriteFacts returns the fields that list names.
func WriteFacts(list func(*Facts)) span.Attrs {
	var f Facts
	list(&f)
	return f.attrs
}

// ReadFacts fills the fields that list names. Strings are views into facts.
func ReadFacts(facts span.Attrs, list func(*Facts)) { list(&Facts{attrs: facts, reading: true}) }

// NewMemo returns a memo of the fields that list names, for a Mender's own group.
func NewMemo(kind string, wait span.Wait, list func(*Facts)) *span.Memo {
	return &span.Memo{Kind: kind, Wait: wait, Facts: WriteFacts(list)}
}

// KindTimer is the kind of a memo without facts, whose only use is to run the Mender when it is due.
const KindTimer = "timer"

// NewTimer returns a memo of KindTimer.
func NewTimer(wait span.Wait) *span.Memo { return &span.Memo{Kind: KindTimer, Wait: wait} }

// Str converts a label. It must not be content.
func (f *Facts) Str(key string, field *string) {
	if f.reading {
		*field = f.attrs.Str(key)
	} else {
		f.attrs.AddStr(key, *field)
	}
}

// Bool converts a flag.
func (f *Facts) Bool(key string, field *bool) {
	if f.reading {
		*field = f.attrs.Bool(key)
	} else if *field {
		f.attrs.Add(key, span.Bool(true))
	}
}

// ID converts a span id, or a hash that HashID made.
func (f *Facts) ID(key string, field *span.ID) { f.Bytes(key, field[:]) }

// Bytes converts a field of a fixed size.
func (f *Facts) Bytes(key string, field []byte) {
	if !f.reading {
		if slices.Max(field) != 0 {
			f.attrs.Add(key, span.Bytes(string(field)))
		}
	} else if value := f.attrs.Get(key); value != nil {
		copy(field, value.Str)
	}
}

// Attrs converts attributes that hold no content.
func (f *Facts) Attrs(key string, field *span.Attrs) {
	if !f.reading {
		if len(*field) > 0 {
			f.attrs.Add(key, span.Map(*field))
		}
	} else if value := f.attrs.Get(key); value != nil {
		*field = value.Items
	}
}

// Usage converts token counts, each under the name of its counter.
func (f *Facts) Usage(field *span.Usage) {
	if !f.reading {
		for c, n := range field.All() {
			f.attrs.Add(span.CounterNames[c], span.Int(n))
		}
		return
	}
	for c := range span.Reasoning + 1 {
		if value := f.attrs.Get(span.CounterNames[c]); value != nil {
			field.Set(c, value.Int())
		}
	}
}

// Content converts conversation text. The facts only number it; it travels in a fragment of its own.
func (f *Facts) Content(key string, field *Content) {
	switch {
	case f.contents == nil:
	case f.reading:
		if n := int(f.attrs.Int(key)); n > 0 && n <= len(*f.contents) {
			*field = (*f.contents)[n-1]
		}
	case !field.isEmpty():
		*f.contents = append(*f.contents, *field)
		f.attrs.Add(key, span.Int(int64(len(*f.contents))))
	}
}

// Int converts a number.
func Int[T ~int | ~int64 | ~uint8 | ~uint32 | ~uint64](f *Facts, key string, field *T) {
	if f.reading {
		*field = T(f.attrs.Int(key))
	} else if *field != 0 {
		f.attrs.Add(key, span.Int(int64(*field)))
	}
}

// Optional converts a struct that may be missing, whose fields list names.
func Optional[T any](f *Facts, key string, field **T, list func(*T, *Facts)) {
	if !f.reading {
		if *field != nil {
			f.attrs.Add(key, writeNested(f, *field, list))
		}
	} else if value := f.attrs.Get(key); value != nil {
		*field = readNested(f, value, list)
	}
}

// List converts a list of structs, whose fields list names.
func List[T any](f *Facts, key string, field *[]*T, list func(*T, *Facts)) {
	var items span.Attrs
	if f.reading {
		f.Attrs(key, &items)
		for i := range items {
			*field = append(*field, readNested(f, &items[i].Value, list))
		}
		return
	}
	for _, item := range *field {
		items.Add("", writeNested(f, item, list))
	}
	f.Attrs(key, &items)
}

// IDs converts a list of span ids or hashes.
func (f *Facts) IDs(key string, field *[]span.ID) {
	if !f.reading {
		var joined []byte
		for _, id := range *field {
			joined = append(joined, id[:]...)
		}
		f.attrs.Add(key, span.Bytes(string(joined)))
	} else if value := f.attrs.Get(key); value != nil {
		for rest := view.Bytes(value.Str); len(rest) >= len(span.ID{}); rest = rest[len(span.ID{}):] {
			*field = append(*field, span.ID(rest))
		}
	}
}

func writeNested[T any](outer *Facts, value *T, list func(*T, *Facts)) span.Value {
	inner := Facts{contents: outer.contents}
	list(value, &inner)
	return span.Map(inner.attrs)
}

func readNested[T any](outer *Facts, stored *span.Value, list func(*T, *Facts)) *T {
	value := new(T)
	list(value, &Facts{attrs: stored.Items, reading: true, contents: outer.contents})
	return value
}
