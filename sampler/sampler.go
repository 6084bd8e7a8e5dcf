// Package sampler gives the verdict on a trace. Each algorithm is a pure
// function of the trace, so separate daemons agree without talking.
package sampler

import (
	"encoding/binary"
	"hash/fnv"

	"tracefixd/setting"
	"tracefixd/span"
)

// Attributes that say why a span was kept.
const (
	KeyRate   = "tracefix.sampling.rate"
	KeyReason = "tracefix.sampling.reason"
	// KeyPartial marks the spans of a recalled run whose earliest spans had left the window.
	KeyPartial = "tracefix.sampling.partial"
)

// Algorithm is a way to choose traces.
type Algorithm uint8

// The algorithms.
const (
	Hash   Algorithm = iota // the Collector's default
	W3C                     // OpenTelemetry's consistent probability sampling
	LLMSDK                  // @combycode/llm-sdk's, on the readable id
)

var algorithmNames = []string{"hash", "w3c", "llm-sdk"}

func (a Algorithm) String() string { return algorithmNames[a] }

// UnmarshalText reads an algorithm's name.
func (a *Algorithm) UnmarshalText(text []byte) error {
	return span.ParseName(a, algorithmNames, string(text))
}

// Config is the sampler section of the configuration.
type Config struct {
	Rate      float64   `yaml:"rate"`
	Algorithm Algorithm `yaml:"algorithm"`
	Seed      uint32    `yaml:"seed"`
	Keep      Keep      `yaml:"keep"`
}

// DefaultConfig keeps everything.
func DefaultConfig() Config { return Config{Rate: 1, Keep: Keep{Window: defaultWindow}} }

// Validate checks the rate and the seed.
func (c *Config) Validate() error {
	if inRange := c.Rate >= 0 && c.Rate <= 1; !inRange {
		return setting.Errorf("rate", "expected a share from 0 to 1, such as 0.1 for 10%%")
	}
	if c.Seed != 0 && c.Algorithm != Hash {
		return setting.Errorf("seed", "only the hash algorithm has a seed")
	}
	return nil
}

// Sampler is safe for concurrent use.
type Sampler struct {
	Config
	buckets   uint32
	threshold uint64
}

// The Collector's sampler sorts trace ids into this many buckets.
const hashBuckets = 1 << 14

// New returns a Sampler.
func New(config Config) *Sampler {
	// The Collector works in float32 percent; its rounding decides the last bucket.
	buckets := uint32(float32(config.Rate*100) * (hashBuckets / 100.0))
	return &Sampler{Config: config, buckets: buckets, threshold: thresholdFor(config.Rate)}
}

// Samples reports whether the rate keeps the trace of s.
func (sa *Sampler) Samples(s *span.Span) bool {
	if sa.Rate == 1 {
		return true
	}
	switch sa.Algorithm {
	case W3C:
		return randomness(s) >= sa.threshold
	case LLMSDK:
		return llmSDKShare(s) < sa.Rate
	default:
		var input [4 + len(s.TraceID)]byte
		binary.LittleEndian.PutUint32(input[:], sa.Seed)
		copy(input[4:], s.TraceID[:])
		hash := fnv.New32a()
		_, _ = hash.Write(input[:]) // it never fails
		return hash.Sum32()%hashBuckets < sa.buckets
	}
}

// Mark records on a sampled span the share of traces that it stands for.
func (sa *Sampler) Mark(s *span.Span) {
	rate := sa.Rate
	if sa.Algorithm == W3C {
		rate = min(rate, sa.writeThreshold(s))
	} else if rate < 1 {
		s.TraceState = withThreshold(s.TraceState, "") // it no longer tells the probability
	}
	if rate == 1 {
		return
	}
	if earlier := s.Attrs.Get(KeyRate); earlier != nil && earlier.Kind == span.DoubleValue {
		rate = min(rate, earlier.Double())
	}
	s.Attrs.Set(KeyRate, span.Double(rate))
}
