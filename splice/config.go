package splice

import (
	"math"
	"time"

	"tracefixd/setting"
)

// Config is the splice section of the configuration.
type Config struct {
	// Hold is how long a span waits for the rest of its trace.
	Hold time.Duration `yaml:"hold"`
	// Remember is how long a trace's skeleton outlives its last activity.
	Remember time.Duration `yaml:"remember"`
	// MaxMemory is the size of the cache of traces. It changes speed, never a result.
	MaxMemory setting.Size `yaml:"max_memory"`
	// WaitForRemoteParents is for a daemon that all services of a trace send to.
	WaitForRemoteParents bool  `yaml:"wait_for_remote_parents"`
	Rules                Rules `yaml:"rules"`
}

// DefaultConfig returns the defaults.
func DefaultConfig() Config {
	return Config{Hold: 5 * time.Minute, Remember: 15 * time.Minute, MaxMemory: 8 * setting.MiB}
}

// Validate checks the limits.
func (c *Config) Validate() error {
	switch {
	case c.Remember <= 0:
		return setting.Errorf("remember", "expected a duration above 0")
	case c.MaxMemory < setting.KiB:
		return setting.Errorf("max_memory", "expected a size of at least 1KiB, such as 16MiB")
	case len(c.Rules) > math.MaxUint16:
		return setting.Errorf("rules", "expected at most %d rules", math.MaxUint16)
	}
	return nil
}
