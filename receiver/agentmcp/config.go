package agentmcp

import (
	"time"

	"tracefixd/setting"
)

// Config says which database to follow.
type Config struct {
	// Database is the path of agent-mcp's SQLite file. Empty turns the follower off.
	Database string `yaml:"database"`
	// Service is the service.name of its spans. Whoever decodes the delivered bodies passes it in decode.Options.
	Service string `yaml:"service"`
	// Interval is the time between two looks at the file.
	Interval time.Duration `yaml:"interval"`
}

// DefaultConfig follows no database.
func DefaultConfig() Config {
	return Config{Service: formatName, Interval: time.Second}
}

// Validate refuses an interval that would keep a core busy.
func (c *Config) Validate() error {
	const shortest = 10 * time.Millisecond
	if c.Interval < shortest {
		return setting.Errorf("interval", "must be at least %s", shortest)
	}
	return nil
}
