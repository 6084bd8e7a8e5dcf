package splice

import (
	"math"
	"strings"
	"time"

	"tracefixd/setting"
	"tracefixd/span"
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
	WaitForRemoteParents bool `yaml:"wait_for_remote_parents"`
	// Inherit lists the keys that go down the tree, besides those of agent, conversation, session and user.
	Inherit []string `yaml:"inherit"`
	Rules   Rules    `yaml:"rules"`
}

// DefaultConfig returns the defaults.
func DefaultConfig() Config {
	return Config{Hold: 5 * time.Minute, Remember: 15 * time.Minute, MaxMemory: 8 * setting.MiB}
}

// maxInherit leaves room in a keySet for the built-in keys, and for those of an earlier configuration.
const maxInherit = 24

// Validate checks the limits and the keys.
func (c *Config) Validate() error {
	switch {
	case c.Remember <= 0:
		return setting.Errorf("remember", "expected a duration above 0")
	case c.MaxMemory < setting.KiB:
		return setting.Errorf("max_memory", "expected a size of at least 1KiB, such as 16MiB")
	case len(c.Rules) > math.MaxUint16:
		return setting.Errorf("rules", "expected at most %d rules", math.MaxUint16)
	case len(c.Inherit) > maxInherit:
		return setting.Errorf("inherit", "expected at most %d keys", maxInherit)
	}
	for _, key := range c.Inherit {
		switch {
		case key == "" || setting.IsPattern(key):
			return setting.Errorf("inherit", "expected whole attribute keys, such as app.tenant")
		case strings.HasPrefix(key, span.OwnPrefix) || strings.HasPrefix(key, span.UsagePrefix):
			return setting.Errorf("inherit", "%q cannot go down the tree, since it says something of one span", key)
		}
	}
	return nil
}
