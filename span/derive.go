package span

import (
	"encoding/binary"
	"unicode/utf16"
)

// This is the one rule by which a readable id becomes an OTLP id, in every input format and on the
// admin pages. It is that of @combycode/llm-sdk, so that its events and its own OTLP export agree.

const fnvPrime = 16777619

// seeds are FNV's offset basis, plus 0x9E3779B9 from each to the next.
var seeds = hashes{0x811C9DC5, 0x1F54177E, 0xBD8B9137, 0x5BC30AF0}

// hashes are four FNV-1a 32 hashes of one text. Side by side they take no longer than one.
type hashes struct{ a, b, c, d uint32 }

func (h hashes) unit(u uint32) hashes {
	return hashes{(h.a ^ u) * fnvPrime, (h.b ^ u) * fnvPrime, (h.c ^ u) * fnvPrime, (h.d ^ u) * fnvPrime}
}

// text goes over UTF-16 code units, as JavaScript does.
func (h hashes) text(text string) hashes {
	for _, r := range text {
		if r > 0xFFFF {
			high, low := utf16.EncodeRune(r)
			h = h.unit(uint32(high))
			r = low
		}
		h = h.unit(uint32(r))
	}
	return h
}

// DeriveTraceID hashes a readable trace id.
func DeriveTraceID(text string) (id TraceID) {
	derive(id[:], text)
	return id
}

// DeriveID hashes a readable span id within its readable trace id.
func DeriveID(traceText, text string) (id ID) {
	derive(id[:], traceText, "|", text)
	return id
}

func derive(id []byte, parts ...string) {
	h := seeds
	for _, part := range parts {
		h = h.text(part)
	}
	words, bits := [...]uint32{h.a, h.b, h.c, h.d}, uint32(0)
	for i, word := range words[:len(id)/4] {
		binary.BigEndian.PutUint32(id[4*i:], word)
		bits |= word
	}
	if bits == 0 {
		id[len(id)-1] = 1
	}
}
