package metrics

import (
	"encoding/json"
	"maps"

	"tracefixd/span"
)

// A process that is ending is seldom scraped again. So what it counts then is carried over to the next.

// carriedSeries is stored on disk.
type carriedSeries struct {
	Labels  [labelCount]string     `json:"labels"`
	Tokens  map[span.Counter]int64 `json:"tokens"`
	USD     float64                `json:"usd"`
	Seconds float64                `json:"seconds"`
	Buckets []uint64               `json:"buckets"`
}

// Freeze keeps the series as they are. What is observed from now on is for Carried.
func (u *Usage) Freeze() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.later == nil {
		u.later = NewUsage(u.maxSeries)
	}
}

// Carried encodes what has been observed since Freeze, which must have been called.
func (u *Usage) Carried() ([]byte, error) {
	var all []carriedSeries
	for _, s := range u.later.snapshot() {
		all = append(all, carriedSeries{s.labels, maps.Collect(s.tokens.All()), s.usd, s.seconds, s.buckets})
	}
	return json.Marshal(all)
}

// AddCarried adds what Carried returned in an earlier process.
func (u *Usage) AddCarried(encoded []byte) error {
	var all []carriedSeries
	if err := json.Unmarshal(encoded, &all); err != nil {
		return err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, carried := range all {
		s := u.find(string(appendLabels(nil, &carried.Labels)))
		s.usd += carried.USD
		s.seconds += carried.Seconds
		for c := range span.Cost + 1 {
			if n, isReported := carried.Tokens[c]; isReported {
				s.tokens.Add(c, n)
			}
		}
		for i := range min(len(s.buckets), len(carried.Buckets)) {
			s.buckets[i] += carried.Buckets[i]
			s.calls += carried.Buckets[i]
		}
	}
	return nil
}
