package decode

import (
	"slices"

	"tracefixd/span"
	"tracefixd/span/tagged"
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
	// filter is nil for a memo, which leaves content out.
	filter *filter
	// inner converts the structs within, one at a time.
	inner *Facts
	// lists holds the encodings of the lists in attrs.
	lists []byte
}

// WriteFacts returns the fields that list names.
func WriteFacts(list func(*Facts)) span.Attrs {
	f := Facts{attrs: make(span.Attrs, 0, 4)}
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
		for c, n := range field.AllTokens() {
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

// Content converts conversation text. Only what the content policy leaves of it is written.
func (f *Facts) Content(key string, field *Content) {
	if !f.reading {
		if f.filter != nil && !field.IsEmpty() {
			f.attrs.Add(key, span.Bytes(f.filter.apply(field)))
		}
	} else if value := f.attrs.Get(key); value != nil {
		*field = filtered.Of(value.Str)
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
	var items []*T
	if !f.reading && *field != nil {
		items = []*T{*field}
	}
	List(f, key, &items, list)
	if len(items) > 0 {
		*field = items[0]
	}
}

// List converts a list of structs, whose fields list names. They are one value, so that
// a long list takes little memory, and costs a Mender nothing unless it is read.
func List[T any](f *Facts, key string, field *[]*T, list func(*T, *Facts)) {
	if !f.reading {
		start := len(f.lists)
		for _, item := range *field {
			list(item, f.nested())
			f.lists = f.inner.attrs.Append(f.lists, 1)
		}
		if len(f.lists) > start {
			f.attrs.Add(key, span.Bytes(view.String(f.lists[start:])))
		}
	} else if value := f.attrs.Get(key); value != nil {
		for items := tagged.Read(value.Str); items.Next(); {
			item := new(T)
			f.nested().attrs.Read(items.Text())
			list(item, f.inner)
			*field = append(*field, item)
		}
	}
}

// nested empties f.inner, and returns it.
func (f *Facts) nested() *Facts {
	if f.inner == nil {
		f.inner = &Facts{attrs: make(span.Attrs, 0, 8), reading: f.reading, filter: f.filter}
	}
	f.inner.attrs, f.inner.lists = f.inner.attrs[:0], f.inner.lists[:0]
	return f.inner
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
