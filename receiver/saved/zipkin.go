package saved

import (
	"bytes"
	"math"
	"strings"

	"github.com/go-faster/jx"
	"github.com/tidwall/gjson"
)

// sharedSpans has the calls whose two sides have one id, as Zipkin allows, by trace id and span id.
type sharedSpans map[[2]string]sharedSpan

type sharedSpan struct {
	hasClient, hasServer bool
	client, server       string // their services
}

func findShared(text []byte) sharedSpans {
	if !bytes.Contains(text, []byte(`hared"`)) && !bytes.Contains(text, []byte(`HARED"`)) {
		return nil
	}
	shared := sharedSpans{}
	w := walker{reject: func(string) {}, budget: math.MaxInt}
	w.span = func(f *fields, around *enclosing) {
		key := [2]string{around.traceID.Raw, f.SpanID.Raw}
		call := shared[key]
		if f.Shared.Bool() {
			call.hasServer, call.server = true, around.service.Raw
		} else {
			call.hasClient, call.client = true, around.service.Raw
		}
		shared[key] = call
	}
	w.walkText(text)
	return shared
}

// separate puts the server's side of a shared id below the client's, with the children that are not of the client's service.
// The ids are JSON. otlpin derives a proper one from the text that a server gets.
func (s sharedSpans) separate(around *enclosing, f *fields, id, parent string) (newID, newParent string) {
	if f.Shared.Bool() && s[[2]string{around.traceID.Raw, id}].hasClient {
		return quote("server " + id), id
	}
	call := s[[2]string{around.traceID.Raw, parent}]
	service := around.service.Raw
	if call.hasClient && call.hasServer && (service == call.server || service != call.client) {
		return id, quote("server " + parent)
	}
	return id, parent
}

// annotation returns, as JSON, the name and the attributes of the event that an exporter put into an annotation.
// Python writes {"name": {…}}, the specification has "name":{…}, and the Collector writes name|{…}|0.
func annotation(value string) (name, attributes string) {
	value = strings.TrimPrefix(value, "{")
	at := strings.IndexByte(value, '{')
	if at < 0 {
		return quote(value), ""
	}
	attributes = gjson.Get("["+value[at:], "0").Raw
	if !jx.Valid([]byte(attributes)) {
		attributes = ""
	}
	return quote(strings.Trim(value[:at], `":| `)), attributes
}
