package pipeline

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// A trace is in memory as a whole, and its spans' claims to tokens take several times their size in a request.
const (
	mostClaims = 170_000
	// A claim that is no model call's may have to be set against those below it.
	wrapperWeight = 4
)

var errTooManyClaims = &decode.LimitError{
	Setting: "the limit on one trace's spans with token counts in a request",
	Limit:   "170,000 model calls, or a quarter as many other spans",
}

// claimCounts weighs the claims of a request, by a hash of their trace id. Traces that share a place add little.
type claimCounts [256]int32

func (c *claimCounts) add(s *span.Span) {
	if s.Tokens.Reported == 0 {
		return
	}
	weight := int32(wrapperWeight)
	if s.Type == span.TypeLLM {
		weight = 1
	}
	c[uint8(xxhash.Sum64(s.TraceID[:]))] += weight
}

func (c *claimCounts) check() error {
	if slices.Max(c[:]) > mostClaims {
		return errTooManyClaims
	}
	return nil
}
