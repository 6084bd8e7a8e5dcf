package span

// Signal is a kind of telemetry. Its values are stored.
type Signal uint8

// The signals.
const (
	Traces Signal = iota
	Logs
	Metrics
	SignalCount
)

var signalNames = []string{"traces", "logs", "metrics"}

// String returns the signal's name in OTLP's routes.
func (s Signal) String() string { return signalNames[s] }

// Item names what the signal is counted in.
func (s Signal) Item() string { return [...]string{"span", "log record", "data point"}[s] }

// UnmarshalText reads a signal's name in any letter case.
func (s *Signal) UnmarshalText(text []byte) error { return ParseName(s, signalNames, string(text)) }
