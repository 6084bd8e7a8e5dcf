package span

import (
	"encoding/binary"
	"unicode/utf16"
)

// Readable ids become hex the way @combycode/llm-sdk does it, so that its
// events and its OTLP export agree. Other producers need only a stable rule,
// and share this one.

const (
	fnvOffset = 0x811C9DC5
	fnvPrime  = 16777619
	seedStep  = 0x9E3779B9
)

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
			h, r = h.unit(uint32(high)), low
		}
		h = h.unit(uint32(r))
	}
	return h
}

// HashText is FNV-1a 32 from seed over the UTF-16 code units of text.
func HashText(seed uint32, text string) uint32 { return hashes{a: seed}.text(text).a }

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
	h := hashes{fnvOffset, (fnvOffset + seedStep) % (1 << 32), (fnvOffset + 2*seedStep) % (1 << 32), (fnvOffset + 3*seedStep) % (1 << 32)}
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
