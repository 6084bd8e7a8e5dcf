package langsmith

import (
	"bytes"
	"errors"
	"iter"
	"strings"

	"github.com/go-faster/jx"
	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/span/view"
)

const space = " \t\r\n"

var errCutShort = errors.New("the multipart body ends before its closing boundary")

// IsMultipart reports whether body starts with a boundary.
func IsMultipart(body []byte) bool { return bytes.HasPrefix(bytes.TrimLeft(body, space), []byte("--")) }

// readMultipart reads parts named post.ID or patch.ID, each followed by its large fields as post.ID.inputs and so on.
func (d *decoder) readMultipart(body []byte) error {
	var r record
	var owner string // names the create or update in r
	finish := func() {
		if owner != "" {
			d.gather(&r, strings.HasPrefix(owner, "post."))
		}
		r, owner = record{}, ""
	}
	for p, err := range parts(view.String(body)) {
		if err != nil {
			return err
		}
		operation, rest, _ := strings.Cut(p.name, ".")
		id, field, _ := strings.Cut(rest, ".")
		switch {
		case operation == "attachment" || operation == "feedback":
			continue
		case operation != "post" && operation != "patch" || id == "":
			d.reject("the part's name starts with neither post nor patch")
			continue
		case field == "" && decode.TooDeep(view.Bytes(p.content), d.options.MaxDepth):
			return decode.DepthError(d.options)
		case field == "" && !jx.Valid(view.Bytes(p.content)):
			d.reject("the part is not valid JSON")
			continue
		}
		if name := p.name[:len(operation)+1+len(id)]; name != owner || field == "" {
			finish()
			owner = name
		}
		r.setField(field, gjson.Parse(p.content))
		r.ID.Str = id
	}
	finish()
	return nil
}

// setField reads one field, or without a name all those that have no part of their own.
func (r *record) setField(name string, value decode.Record) {
	if value.Type == gjson.Null {
		return
	}
	switch name {
	case "":
		decode.Fields(value, r)
	case "inputs":
		r.Inputs = value
	case "outputs":
		r.Outputs = value
	case "extra":
		r.Extra = value
	case "error":
		r.Error = value
	}
}

type part struct{ name, content string }

// parts yields the parts of one or more bodies in a row, as views. The boundary is that of the first line, since a file
// has no Content-Type. mime/multipart copies every part, and takes longer than all the rest of decoding.
func parts(text string) iter.Seq2[part, error] {
	return func(yield func(part, error) bool) {
		for text = strings.TrimLeft(text, space); text != ""; text = strings.TrimLeft(text[len("--"):], space) {
			var line string
			line, text, _ = strings.Cut(text, "\n")
			delimiter := "\n" + strings.TrimRight(line, space)
			for isLast := false; !isLast; isLast = strings.HasPrefix(text, "--") {
				raw, rest, found := strings.Cut(text, delimiter)
				if !found {
					yield(part{}, errCutShort)
					return
				}
				if !yield(readPart(raw), nil) {
					return
				}
				text = rest
			}
		}
	}
}

func readPart(raw string) (p part) {
	p.content = strings.TrimLeft(raw, space)
	for {
		var header string
		header, p.content, _ = strings.Cut(p.content, "\n")
		if header == "" || header == "\r" {
			p.content = strings.TrimSuffix(p.content, "\r")
			return p
		}
		if _, name, ok := strings.Cut(header, " name="); ok {
			name, _, _ = strings.Cut(name, ";")
			p.name = strings.Trim(name, `"`+space)
		}
	}
}
