package sampler

import (
	"unicode/utf16"

	"tracefixd/span"
)

// llmSDKShare places a trace in [0, 1) as @combycode/llm-sdk does: by FNV-1a 32
// from the SDK's seed, over the UTF-16 code units of the readable trace id.
func llmSDKShare(s *span.Span) float64 {
	const seed, prime = 0x9E3779B9, 16777619
	text := s.TraceText
	if text == "" {
		text = s.TraceID.String()
	}
	hash := uint32(seed)
	for _, r := range text {
		var units [2]uint16
		for _, unit := range utf16.AppendRune(units[:0], r) {
			hash = (hash ^ uint32(unit)) * prime
		}
	}
	return float64(hash) / (1 << 32)
}
