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
	// requests counts the values that were OTLP requests. foreign says what the first other value was.
	requests int
	foreign  error
}

func (r *jsonReader) check(err error) {
	if err != nil {
		r.fail(errNotJSON)
	}
}

// raw passes over the next value and returns its text.
func (r *jsonReader) raw() []byte {
	kind := r.in.Next()
	raw, err := r.in.Raw()
	r.check(err)
	if (kind == jx.Object || kind == jx.Array) && decode.TooDeep(raw, r.options.MaxDepth-r.depth) {
		r.fail(decode.DepthError(r.options))
	}
	return raw
}

// within runs read on a value that raw returned earlier.
func (r *jsonReader) within(raw []byte, read func()) {
	outer := r.in
	r.in.ResetBytes(raw)
	read()
	r.in = outer
}

// members calls each for every member of the object that comes next. It must read the value.
func (r *jsonReader) members(each func(key string)) {
	r.descend()
	if r.err == nil {
		r.check(r.in.ObjBytes(func(_ *jx.Decoder, key []byte) error {
			each(view.String(key))
			return r.err
		}))
	}
	r.depth--
}

// fields calls each for the members that are among names and not null, under their proper names.
// It reports whether it passed over a member that could have held spans.
func (r *jsonReader) fields(names []string, each func(name string)) (hasUnknown bool) {
	if r.in.Next() != jx.Object {
		r.skipWrongType()
		return true
	}
	r.members(func(key string) {
		at, kind := decode.FieldIndex(names, key), r.in.Next()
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
		r.check(r.in.Arr(func(*jx.Decoder) error {
			each()
			return r.err
		}))
	}
	r.depth--
}

// repeated calls each for the elements of a repeated field that are not null. A lone value is a list of one.
func (r *jsonReader) repeated(each func()) {
	if r.in.Next() != jx.Array {
		r.repairs |= span.RepairValue
		each()
		return
	}
	r.elements(func() {
		if r.in.Next() == jx.Null {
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
	if r.in.Next() != jx.String {
		r.repairs |= span.RepairValue
	}
	return r.scalar()
}
