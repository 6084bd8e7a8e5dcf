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
	// CostOver is in USD.
	CostOver float64 `yaml:"cost_over"`
	// Window is how long the spans of other runs stay parked, in case a reason shows up.
	Window time.Duration `yaml:"window"`
}

// Validate checks the window and the cost.
func (k *Keep) Validate() error {
	if k.Window <= 0 {
		return setting.Errorf("window", "expected a duration above 0")
	}
	if k.CostOver < 0 || math.IsNaN(k.CostOver) {
		return setting.Errorf("cost_over", "expected an amount in USD, such as 0.5")
	}
	return nil
}

// Any reports whether there is any reason to keep an unsampled run.
func (k *Keep) Any() bool { return k.Errors || k.SlowerThan > 0 || k.NeedsUsage() }

// NeedsUsage reports whether the tokens of unsampled runs must be counted.
func (k *Keep) NeedsUsage() bool { return k.TokensOver > 0 || k.CostOver > 0 }

// Reason is why an unsampled run is kept.
type Reason uint8

// The reasons. The numbers are stored on disk.
const (
	NoReason Reason = iota
	Failed
	Slow
	ManyTokens
	Costly
)

func (r Reason) String() string {
	return [...]string{"", "errors", "slower_than", "tokens_over", "cost_over"}[r]
}

// Judge returns any reason to keep a run with a span that failed or not, and that has lasted so many nanoseconds.
func (k *Keep) Judge(failed bool, length uint64) Reason {
	switch {
	case k.Errors && failed:
		return Failed
	case k.SlowerThan > 0 && length > uint64(k.SlowerThan):
		return Slow
	}
	return NoReason
}

// JudgeUsage returns any reason to keep a run with that many input and output tokens, each counted once, and that cost.
func (k *Keep) JudgeUsage(tokens int64, usd float64) Reason {
	switch {
	case k.TokensOver > 0 && tokens > int64(k.TokensOver):
		return ManyTokens
	case k.CostOver > 0 && usd > k.CostOver:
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
