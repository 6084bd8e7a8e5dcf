package price

import (
	"encoding/json"
	"slices"

	"tracefixd/span"
)

// unit is a kind of token that may have a rate of its own.
type unit struct {
	name    string
	counter span.Counter
	// within lists the counters that include it.
	within []span.Counter
}

var (
	audioInput = counterNamed("audio.input_tokens")
	imageInput = counterNamed("image.input_tokens")
)

// units has each before those that include it.
var units = [...]unit{
	{"audio_cache_read", counterNamed("audio.cache_read.input_tokens"), []span.Counter{audioInput, span.CacheRead, span.Input}},
	{"image_cache_read", counterNamed("image.cache_read.input_tokens"), []span.Counter{imageInput, span.CacheRead, span.Input}},
	{"audio_input", audioInput, []span.Counter{span.Input}},
	{"image_input", imageInput, []span.Counter{span.Input}},
	{"cache_read", span.CacheRead, []span.Counter{span.Input}},
	{"cache_write", span.CacheWrite, []span.Counter{span.Input}},
	{"input", span.Input, nil},
	{"audio_output", counterNamed("audio.output_tokens"), []span.Counter{span.Output}},
	{"image_output", counterNamed("image.output_tokens"), []span.Counter{span.Output}},
	{"reasoning", span.Reasoning, []span.Counter{span.Output}},
	{"output", span.Output, nil},
}

func counterNamed(name string) span.Counter {
	return span.Counter(slices.Index(span.CounterNames[:], name))
}

// rate is a price in USD a million, and then pairs of an input size and the price for calls above it.
// It is nil for tokens that are priced with those that include them.
type rate []float64

func (r rate) at(input int64) float64 {
	price := r[0]
	for i := 1; i < len(r) && float64(input) > r[i]; i += 2 {
		price = r[i+1]
	}
	return price
}

// rates has a rate for each unit, and then one for the call itself.
type rates [len(units) + 1]rate

func ratesNamed(named map[string]rate) (r rates) {
	for i := range units {
		r[i] = named[units[i].name]
	}
	r[len(units)] = named["request"]
	return r
}

func (r *rates) UnmarshalJSON(text []byte) error {
	var named map[string]rate
	err := json.Unmarshal(text, &named)
	*r = ratesNamed(named)
	return err
}

// schedule is some rates, and when they hold.
type schedule struct {
	// Service is a service tier, whose rates replace those of the standard schedule one by one.
	Service string
	// From is in Unix seconds. Daily is from and until which second of the day in UTC, if the two differ.
	From  int64
	Daily [2]int64
	Rates rates
}

func (s *schedule) holds(unix int64) bool {
	const day = 24 * 60 * 60
	length := (s.Daily[1] - s.Daily[0] + day) % day
	return unix >= s.From && (length == 0 || (unix-s.Daily[0]+day)%day < length)
}

// model has the standard schedules first. One that is not sold by the token has none.
type model struct {
	schedules []schedule
}

// cost prices a call's input and output. Each token is priced once, at the most specific rate that there is for it.
func (m *model) cost(call *Call) (cost Cost) {
	standard := &m.schedules[0]
	for i := range m.schedules {
		if s := &m.schedules[i]; s.Service == "" && s.holds(call.Unix) {
			standard = s
		}
	}
	size := call.Usage.Get(span.Input)
	if call.IsSeveral {
		size = 0
	}
	var priced [len(span.CounterNames)]float64
	for i := range units {
		u, r := &units[i], m.rate(i, standard, call)
		if r == nil {
			continue
		}
		count := max(float64(call.Usage.Get(u.counter))-priced[u.counter], 0)
		whole := u.counter
		for _, whole = range u.within {
			priced[whole] += count
		}
		if whole == span.Output {
			cost.Output += count * r.at(size) / 1e6
		} else {
			cost.Input += count * r.at(size) / 1e6
		}
	}
	if r := m.rate(len(units), standard, call); r != nil {
		cost.Input += r.at(size) / 1e6
	}
	return cost
}

func (m *model) rate(position int, standard *schedule, call *Call) rate {
	for i := 0; call.Service != "" && i < len(m.schedules); i++ {
		if s := &m.schedules[i]; s.Service == call.Service && s.Rates[position] != nil && s.holds(call.Unix) {
			return s.Rates[position]
		}
	}
	return standard.Rates[position]
}
