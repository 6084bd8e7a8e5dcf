package span

// callCounters are those that every tracer may report. The first five are at the positions of their numbers.
var callCounters = [...]Counter{Input, Output, CacheRead, CacheWrite, Reasoning, Cost}

// CallCounts is a Usage without its counts by modality, for tables of many calls. The order is stored on disk.
type CallCounts [len(callCounters)]int64

// Add adds the counts of u.
func (c *CallCounts) Add(u *Usage) {
	for i, counter := range callCounters {
		c[i] += u.Get(counter)
	}
}

// Usage returns those of the counts that were reported.
func (c *CallCounts) Usage(reported CounterSet, source CostSource) Usage {
	usage := Usage{CostSource: source}
	for i, counter := range callCounters {
		if reported&(1<<counter) != 0 {
			usage.Set(counter, c[i])
		}
	}
	return usage
}
