package receiver

import (
	"bytes"
	"errors"
	"fmt"

	"tracefixd/receiver/decode"
	"tracefixd/receiver/saved"
	"tracefixd/span"
)

// Explain adds to a decoder's error what body seems to be, and where that is taken. Other errors pass unchanged.
func Explain(err error, body []byte) error {
	_, limit := errors.AsType[*decode.LimitError](err)
	_, unavailable := errors.AsType[*decode.UnavailableError](err)
	if err == nil || limit || unavailable {
		return err
	}
	for name, magic := range map[string][]byte{"gzip": gzipMagic, "zstd": zstdMagic, "snappy": snappyMagic} {
		if bytes.HasPrefix(body, magic) {
			return fmt.Errorf("%w; it looks compressed: send it with Content-Encoding: %s", err, name)
		}
	}
	other := errors.Is(err, decode.ErrOtherFormat)
	var format *decode.Format
	if other {
		format = Recognize(body)
	}
	switch {
	case format == &saved.Format:
		return fmt.Errorf("%w; it looks like spans that Jaeger, Zipkin or an SDK saved: read it with fix --format %s", err, format.Name)
	case format != nil:
		return suggest(err, format)
	case !other && isProtoTraces(body):
		return suggest(err, &otlpProto)
	case bytes.HasPrefix(body, []byte("C")) && IsBase64(body): // how a request's first byte is encoded
		return fmt.Errorf("%w; it looks like base64 of %s: decode it, or use --format %[2]s", err, otlpProto.Name)
	}
	return err
}

func suggest(err error, format *decode.Format) error {
	return fmt.Errorf("%w; it looks like %s: post it to %s, or use --format %[2]s", err, format.Name, routeOf(format))
}

func routeOf(format *decode.Format) string {
	switch format.Encoding {
	case decode.OTLPJSON:
		return otlpServices[format.Signal].route + " as " + jsonType
	case decode.OTLPProto:
		return otlpServices[format.Signal].route + " as " + protoType
	}
	return eventsRoute + format.Name
}

func isProtoTraces(body []byte) bool {
	var finder spanFinder
	return otlpProto.Decode(body, DefaultConfig().Options(), &finder) == nil && finder.found
}

// IsBase64 reports whether text is nothing but base64, in any number of lines.
func IsBase64(text []byte) bool {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/= \t\r\n"
	return len(bytes.TrimSpace(text)) > 0 && len(bytes.TrimLeft(text, alphabet)) == 0
}

// spanFinder is a sink that only notes whether there was a span.
type spanFinder struct{ found bool }

func (f *spanFinder) Span(int, *span.Span) { f.found = true }
func (*spanFinder) Filter(*span.Span)      {}
func (*spanFinder) Memo(*span.Memo)        {}
func (*spanFinder) Reject(int, string)     {}
