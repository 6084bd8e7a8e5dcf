package span

// Signal is a kind of telemetry. Its values are stored.
type Signal uint8

// The signals.
const (
	Traces Signal = iota
	Logs
	Metrics
)

// String returns the signal's name in OTLP's routes.
func (s Signal) String() string { return [...]string{"traces", "logs", "metrics"}[s] }
