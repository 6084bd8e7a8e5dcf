package sampler

import (
	"math"
	"time"

	"tracefixd/setting"
	"tracefixd/span"
)

const defaultWindow = time.Hour

// Keep names the runs that are kept whatever the rate.
type Keep struct {
	Errors     bool          `yaml:"errors"`
	SlowerThan time.Duration `yaml:"slower_than"`
	// TokensOver is on input plus output.
	TokensOver uint32 `yaml:"tokens_over"`
	// Window is how long the spans of other runs stay parked, in case a reason shows up.
	Window time.Duration `yaml:"window"`
}

// Validate checks the window.
func (k *Keep) Validate() error {
	if k.Window <= 0 {
		return setting.Errorf("window", "expected a duration above 0")
	}
	return nil
}

// Any reports whether there is any reason to keep an unsampled run.
func (k *Keep) Any() bool { return k.Errors || k.SlowerThan > 0 || k.TokensOver > 0 }

// Reason is why an unsampled run is kept.
type Reason uint8

// The reasons. The numbers are stored on disk.
const (
	NoReason Reason = iota
	Failed
	Slow
	Costly
)

func (r Reason) String() string { return [...]string{"", "errors", "slower_than", "tokens_over"}[r] }

// Run is what is known of an unsampled run. There is one for each parked trace, so it is small.
type Run struct {
	// Milliseconds that wrap around; only differences within 24 days have meaning.
	start, end uint32
	tokens     uint32
}

// Note adds a span to the run, and returns any reason that this gives to keep it.
func (k *Keep) Note(r *Run, start, end uint64, failed bool) Reason {
	const milli = uint64(time.Millisecond)
	from, to := uint32(start/milli), uint32(end/milli)
	isFirst := r.start == 0 && r.end == 0
	if isFirst || int32(from-r.start) < 0 {
		r.start = from
	}
	if isFirst || int32(to-r.end) > 0 {
		r.end = to
	}
	switch length := max(end-start, uint64(r.end-r.start)*milli); {
	case k.Errors && failed:
		return Failed
	case k.SlowerThan > 0 && length > uint64(k.SlowerThan):
		return Slow
	}
	return NoReason
}

// Spend adds tokens that were counted once to the run, and returns any reason that this gives to keep it.
func (k *Keep) Spend(r *Run, usage *span.Usage) Reason {
	for _, c := range [...]span.Counter{span.Input, span.Output} {
		r.tokens += uint32(min(usage.Get(c), int64(math.MaxUint32-r.tokens)))
	}
	if k.TokensOver > 0 && r.tokens > k.TokensOver {
		return Costly
	}
	return NoReason
}

// MarkRecalled records on a span why its unsampled run was kept.
func MarkRecalled(s *span.Span, reason Reason, partial bool) {
	s.Attrs.Set(KeyReason, span.Str(reason.String()))
	if partial {
		s.Attrs.Set(KeyPartial, span.Bool(true))
	}
	s.TraceState = withThreshold(s.TraceState, "") // it stands for no other trace
}
