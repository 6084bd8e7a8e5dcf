package metrics

import (
	"encoding/json"
	"maps"

	"tracefixd/span"
)

// A process that is ending is seldom scraped again. So what it counts then is carried over to the next.

// carried is stored on disk. It has the latest calls too, since their twins may come after the stop.
type carried struct {
	Series   []carriedSeries `json:"series"`
	Arrived  []knownCall     `json:"arrived"`
	Counted  []knownCall     `json:"counted"`
	Partners partners        `json:"partners"`
}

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
	u.mu.Lock()
	defer u.mu.Unlock()
	u.observeHeld(func(*heldSpan) bool { return false })
	all := carried{Arrived: u.twins.arrived.lastToEnd(), Counted: u.twins.counted.lastToEnd(), Partners: u.twins.partners}
	for _, s := range u.later.snapshot() {
		all.Series = append(all.Series, carriedSeries{s.labels, maps.Collect(s.tokens.All()), s.usd, s.seconds, s.buckets})
	}
	return json.Marshal(all)
}

// AddCarried adds what Carried returned in an earlier process.
func (u *Usage) AddCarried(encoded []byte) error {
	var all carried
	if err := json.Unmarshal(encoded, &all); err != nil {
		return err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.Copy(u.twins.partners, all.Partners)
	for i := range all.Arrived {
		u.twins.noteScope(&all.Arrived[i].record)
		u.twins.arrived.add(&all.Arrived[i])
	}
	for i := range all.Counted {
		u.twins.noteScope(&all.Counted[i].record)
		u.twins.counted.add(&all.Counted[i])
	}
	for _, carried := range all.Series {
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
