package codingagents

import (
	"slices"

	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/span/view"
)

// codec converts numbered fields, which a type lists once, by ascending number, for writing and for reading.
// It is decode.Facts in a third of the bytes: a session remembers every event, and is read for every request.
type codec struct {
	out       []byte
	in        tagged.Reader
	isReading bool
	hasNext   bool
}

func encode(fields func(*codec)) span.Attrs {
	c := codec{out: make([]byte, 0, 160)}
	fields(&c)
	return span.Attrs{{Key: "fields", Value: span.Bytes(view.String(c.out))}}
}

// read fills the fields from what encode gave. Strings are views into it.
func read(encoded span.Attrs, fields func(*codec)) {
	if len(encoded) > 0 {
		new(codec).read(encoded[0].Str, fields)
	}
}

func (c *codec) read(message string, fields func(*codec)) {
	c.in, c.isReading = *tagged.Read(message), true
	c.hasNext = c.in.Next()
	fields(c)
}

// isAt moves on to a field, and reports whether it is there.
func (c *codec) isAt(field tagged.Number) bool {
	for c.hasNext && c.in.Number() < field {
		c.hasNext = c.in.Next()
	}
	return c.hasNext && c.in.Number() == field
}

func number[T tagged.Integer](c *codec, field tagged.Number, n *T) {
	if !c.isReading {
		c.out = tagged.Uint(c.out, field, *n)
	} else if c.isAt(field) {
		*n = T(c.in.Uint())
	}
}

func (c *codec) text(field tagged.Number, text *string) {
	if c.isReading && c.isAt(field) {
		*text = c.in.Text()
	} else if !c.isReading && *text != "" {
		c.out = tagged.Text(c.out, field, *text)
	}
}

func (c *codec) id(field tagged.Number, id []byte) {
	if c.isReading && c.isAt(field) {
		copy(id, c.in.Text())
	} else if !c.isReading && slices.Max(id) != 0 {
		c.out = tagged.Text(c.out, field, id)
	}
}

func list[T any](c *codec, field tagged.Number, items *[]*T, fields func(*T, *codec)) {
	if !c.isReading {
		for _, item := range *items {
			var start int
			c.out, start = tagged.Begin(c.out, field)
			fields(item, c)
			c.out = tagged.End(c.out, start)
		}
		return
	}
	for inner := new(codec); c.isAt(field); c.hasNext = c.in.Next() {
		item := new(T)
		inner.read(c.in.Text(), func(c *codec) { fields(item, c) })
		*items = append(*items, item)
	}
}
