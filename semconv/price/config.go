package price

import (
	"errors"
	"strconv"
	"strings"

	"tracefixd/setting"
)

// Price is an entry of semconv.prices.
type Price struct {
	// Provider matches any provider if it is empty.
	Provider setting.Globs `yaml:"provider"`
	Model    setting.Globs `yaml:"model"`
	Input    Rate          `yaml:"input,omitempty"`
	// CacheRead and CacheWrite are Input unless they are set.
	CacheRead  Rate `yaml:"cache_read,omitempty"`
	CacheWrite Rate `yaml:"cache_write,omitempty"`
	Output     Rate `yaml:"output,omitempty"`
}

// Validate checks that no token is free by oversight.
func (p *Price) Validate() error {
	switch {
	case len(p.Model) == 0:
		return setting.Errorf("model", `expected a glob such as "my-model*"`)
	case p.Input.usd == nil:
		return setting.Errorf("input", "%v", errRate)
	case p.Output.usd == nil:
		return setting.Errorf("output", "%v", errRate)
	}
	return nil
}

func (p *Price) matches(provider, name string) bool {
	isAmong := func(globs setting.Globs, text string) bool {
		return globs.Match(text) || globs.Match(strings.ToLower(text))
	}
	return (len(p.Provider) == 0 || isAmong(p.Provider, provider)) && isAmong(p.Model, name)
}

func (p *Price) model() *model {
	named := map[string]rate{
		"input": p.Input.usd, "cache_read": p.CacheRead.usd, "cache_write": p.CacheWrite.usd, "output": p.Output.usd,
	}
	return &model{schedules: []schedule{{Rates: ratesNamed(named)}}}
}

// Rate is a price in USD a million tokens. Its zero value is one that is not set.
type Rate struct{ usd rate }

var errRate = errors.New("expected USD a million tokens, such as 2.5 or 0")

// UnmarshalText reads a number.
func (r *Rate) UnmarshalText(text []byte) error {
	usd, err := strconv.ParseFloat(string(text), 64)
	isInRange := usd >= 0 && usd <= 1e9 // which NaN is not
	if err != nil || !isInRange {
		return errRate
	}
	r.usd = rate{usd}
	return nil
}

func (r Rate) String() string {
	if r.usd == nil {
		return ""
	}
	return strconv.FormatFloat(r.usd[0], 'f', -1, 64)
}
