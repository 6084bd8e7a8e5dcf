package admin

import (
	"net"
	"strconv"

	"tracefixd/setting"
)

// Config is the admin section of the configuration.
type Config struct {
	// Listen is the address of the pages, probes and metrics. Empty turns them off.
	Listen string `yaml:"listen"`
	// Token, if set, guards the pages and the profiles, but not the metrics and the probes.
	Token setting.Secret `yaml:"token"`
	// Pprof serves Go's profiles under /debug/pprof/.
	Pprof bool `yaml:"pprof"`
	// HistorySize is the disk for recent runs and their accounts, up to a sixteenth of the store. 0 keeps none.
	HistorySize setting.Size `yaml:"history_size"`
	// UsageMetrics counts tokens and calls, under at most MaxSeries sets of labels.
	UsageMetrics bool `yaml:"usage_metrics"`
	MaxSeries    int  `yaml:"max_series"`
}

// DefaultConfig listens on loopback.
func DefaultConfig() Config {
	return Config{Listen: "127.0.0.1:9464", HistorySize: 32 * setting.MiB, UsageMetrics: true, MaxSeries: 1000}
}

// Validate checks the address and the limits.
func (c *Config) Validate() error {
	_, port, err := net.SplitHostPort(c.Listen)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	switch {
	case err != nil && c.Listen != "":
		return setting.Errorf("listen", `expected host:port such as 127.0.0.1:9464, or "" to turn it off`)
	case c.HistorySize < 0:
		return setting.Errorf("history_size", "expected a size such as 32MiB, or 0 for no history")
	case c.MaxSeries <= 0:
		return setting.Errorf("max_series", "must be more than 0; usage_metrics: false turns the series off")
	}
	return nil
}
