package otlpin

import (
	"errors"

	"github.com/go-faster/jx"

	"tracefixd/receiver/decode"
	"tracefixd/span"
	"tracefixd/span/view"
)

// jx's own errors quote the body.
var errNotJSON = errors.New("the body is not valid JSON")

// jsonReader walks JSON without building it. After an error every read gives a zero value.
type jsonReader struct {
	*builder
	in jx.Decoder
	// peeked is the type of the next value, or jx.Invalid if that is not known yet.
	peeked jx.Type
	// requests counts the values that were OTLP requests. foreign says what the first other value was.
	requests int
	foreign  error
}

func (r *jsonReader) check(err error) {
	if err != nil {
		r.fail(errNotJSON)
	}
}

// peek returns the type of the next value, which several callers ask for in turn.
func (r *jsonReader) peek() jx.Type {
	if r.peeked == jx.Invalid {
		r.peeked = r.in.Next()
	}
	return r.peeked
}

// take returns the decoder, to read on with.
func (r *jsonReader) take() *jx.Decoder {
	r.peeked = jx.Invalid
	return &r.in
}

// raw passes over the next value and returns its text.
func (r *jsonReader) raw() []byte {
	kind := r.peek()
	raw, err := r.take().Raw()
	r.check(err)
	if (kind == jx.Object || kind == jx.Array) && decode.TooDeep(raw, r.options.MaxDepth-r.depth) {
		r.fail(decode.DepthError(r.options))
	}
	return raw
}

// within runs read on a value that raw returned earlier.
func (r *jsonReader) within(raw []byte, read func()) {
	outer := r.in
	r.take().ResetBytes(raw)
	read()
	*r.take() = outer
}

// members calls each for every member of the object that comes next. It must read the value.
func (r *jsonReader) members(each func(key string)) {
	r.descend()
	if r.err == nil {
		r.check(r.take().ObjBytes(func(_ *jx.Decoder, key []byte) error {
			each(view.String(key))
			return r.err
		}))
	}
	r.depth--
}

// fields calls each for the members that are among names and not null, under their proper names.
// It reports whether it passed over a member that could have held spans.
func (r *jsonReader) fields(names []string, each func(name string)) (hasUnknown bool) {
	if r.peek() != jx.Object {
		r.skipWrongType()
		return true
	}
	r.members(func(key string) {
		at, kind := decode.FieldIndex(names, key), r.peek()
		if at < 0 || kind == jx.Null {
			hasUnknown = hasUnknown || kind != jx.Null
			r.raw()
			return
		}
		if names[at] != key {
			r.repairs |= span.RepairKeys
		}
		each(names[at])
	})
	return hasUnknown
}

// elements calls each for every element of the array that comes next. It must read the element.
func (r *jsonReader) elements(each func()) {
	r.descend()
	if r.err == nil {
		r.check(r.take().Arr(func(*jx.Decoder) error {
			each()
			return r.err
		}))
	}
	r.depth--
}

// repeated calls each for the elements of a repeated field that are not null. A lone value is a list of one.
func (r *jsonReader) repeated(each func()) {
	if r.peek() != jx.Array {
		r.repairs |= span.RepairValue
		each()
		return
	}
	r.elements(func() {
		if r.peek() == jx.Null {
			r.raw()
		} else {
			each()
		}
	})
}

// skipWrongType passes over a value that its field cannot hold.
func (r *jsonReader) skipWrongType() {
	r.repairs |= span.RepairValue
	r.raw()
}

// scalar returns the text of a string, or the spelling of any other value.
func (r *jsonReader) scalar() string {
	raw := r.raw()
	if len(raw) == 0 || raw[0] != '"' {
		return view.String(raw)
	}
	return r.unescape(raw[1 : len(raw)-1])
}

// str reads a field that should be a string.
func (r *jsonReader) str() string {
	if r.peek() != jx.String {
		r.repairs |= span.RepairValue
	}
	return r.scalar()
}
