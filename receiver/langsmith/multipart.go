package langsmith

import (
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

// IsMultipart reports whether body has a boundary. No line of JSON starts with two dashes.
func IsMultipart(body []byte) bool {
	boundary, _ := skipPreamble(view.String(body))
	return boundary != ""
}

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

// skipPreamble returns the first boundary line and what follows it, or "". A file has no Content-Type to name
// the boundary, so it is the first line of dashes that the headers of a form's field follow.
func skipPreamble(text string) (boundary, rest string) {
	const header = "content-disposition:"
	for rest = strings.TrimLeft(text, space); rest != ""; {
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		if !strings.HasPrefix(line, "--") {
			continue
		}
		for next := range strings.Lines(rest) {
			if strings.HasPrefix(next, "--") || !strings.Contains(next, ":") {
				break
			}
			if len(next) > len(header) && strings.EqualFold(next[:len(header)], header) {
				return strings.TrimRight(line, space), rest
			}
		}
	}
	return "", ""
}

// parts yields the parts of one or more bodies in a row, as views, and skips the text around the bodies.
// mime/multipart copies every part, and takes longer than all the rest of decoding.
func parts(text string) iter.Seq2[part, error] {
	return func(yield func(part, error) bool) {
		for boundary, text := skipPreamble(text); boundary != ""; boundary, text = skipPreamble(text[len("--"):]) {
			delimiter := "\n" + boundary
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
		for parameter := range strings.SplitSeq(header, ";") {
			key, value, _ := strings.Cut(parameter, "=")
			if strings.EqualFold(strings.TrimSpace(key), "name") {
				p.name = strings.Trim(value, `"`+space)
			}
		}
	}
}
