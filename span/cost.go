package span

import "math"

// Cost is the counter after those of tokens. It is in trillionths of a US dollar, so that sums are exact in any order.
const Cost = Counter(len(CounterNames))

const costPerUSD = 1e12

// The attributes of a counted cost.
const (
	KeyCost       = "tracefix.cost.usd"
	KeyCostSource = "tracefix.cost.source"
)

// USD converts a count of Cost.
func USD(cost int64) float64 { return float64(cost) / costPerUSD }

// CostOf converts an amount in USD, which must not be negative, without overflowing.
func CostOf(usd float64) int64 {
	if cost := math.Round(usd * costPerUSD); cost < math.MaxInt64 {
		return int64(cost)
	}
	return math.MaxInt64
}

// CostSource is where a cost comes from.
type CostSource uint8

// The sources, the best first. The numbers are stored on disk.
const (
	CostReported CostSource = iota
	CostConfigured
	CostFromTable
)

var costSourceNames = []string{"reported", "config", "table"}

func (s CostSource) String() string { return costSourceNames[s] }

// UnmarshalText reads a source's name.
func (s *CostSource) UnmarshalText(text []byte) error {
	return ParseName(s, costSourceNames, string(text))
}
