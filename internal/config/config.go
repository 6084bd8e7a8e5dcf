// Package config reads the YAML configuration. Each stage owns its section's struct, defaults and checks.
package config

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"tracefixd/internal/pipeline"
	"tracefixd/internal/status/admin"
	"tracefixd/otlp"
	"tracefixd/receiver"
	"tracefixd/sampler"
	"tracefixd/semconv"
	"tracefixd/span"
	"tracefixd/splice"
	"tracefixd/store"
)

// Config is the whole configuration.
type Config struct {
	Receiver     receiver.Config `yaml:"receiver"`
	Admin        admin.Config    `yaml:"admin"`
	Sampler      sampler.Config  `yaml:"sampler"`
	Semconv      semconv.Config  `yaml:"semconv"`
	Splice       splice.Config   `yaml:"splice"`
	Store        store.Config    `yaml:"store"`
	OTLP         otlp.Config     `yaml:"otlp"`
	Destinations Destinations    `yaml:"destinations"`
	Log          Log             `yaml:"log"`
}

// Log is the log section.
type Log struct {
	Level Level `yaml:"level"`
}

// Level is the least severity that is logged. Its values are zerolog's.
type Level uint8

var levelNames = []string{"debug", "info", "warn", "error"}

func (l Level) String() string { return levelNames[l] }

// UnmarshalText reads a level's name.
func (l *Level) UnmarshalText(text []byte) error { return span.ParseName(l, levelNames, string(text)) }

// Default returns the defaults.
func Default() Config {
	return Config{
		Receiver: receiver.DefaultConfig(), Admin: admin.DefaultConfig(), Sampler: sampler.DefaultConfig(),
		Semconv: semconv.DefaultConfig(), Splice: splice.DefaultConfig(), Store: store.DefaultConfig(),
		OTLP: otlp.DefaultConfig(), Log: Log{Level(zerolog.InfoLevel)},
	}
}

// Load reads the file at path over the defaults. An empty path gives the defaults.
// If endpoint is not empty, it replaces otlp.endpoint.
func Load(path, endpoint string) (Config, error) {
	config := Default()
	if path != "" {
		text, err := os.ReadFile(path)
		if err != nil {
			return config, err
		}
		if err := parse(text, &config); err != nil {
			return config, fmt.Errorf("%s: %w", path, err)
		}
	}
	if endpoint == "" {
		return config, nil
	}
	err := config.OTLP.Endpoint.UnmarshalText([]byte(endpoint))
	if err == nil {
		err = config.OTLP.Validate()
	}
	if err != nil {
		return config, fmt.Errorf("--endpoint: %w", err)
	}
	return config, nil
}

// Pipeline returns the stages' sections, for a run that prints its traces under the policy of the otlp section.
func (c *Config) Pipeline() pipeline.Config {
	printer := c.otlpDestination()
	printer.Signals = []span.Signal{span.Traces}
	return c.pipelineTo(printer)
}

// DaemonPipeline returns the stages' sections, with every destination.
func (c *Config) DaemonPipeline() pipeline.Config { return c.pipelineTo(c.Backends()...) }

func (c *Config) pipelineTo(backends ...Backend) pipeline.Config {
	stages := pipeline.Config{Sampler: c.Sampler, Semconv: c.Semconv, Splice: c.Splice}
	for _, b := range backends {
		stages.Destinations = append(stages.Destinations, pipeline.Destination{
			Name: b.Name, Signals: b.Signals, Content: b.Content, MaxValueSize: b.MaxValueSize, WhenFull: b.WhenFull,
		})
	}
	return stages
}

// Reloads reports whether a running daemon can apply a change to the key.
func Reloads(key string) bool {
	section, _, _ := strings.Cut(key, ".")
	return key == "splice.rules" || slices.Contains([]string{"sampler", "semconv", "otlp", "destinations"}, section)
}

// ErrNoEndpoint says that the daemon has nowhere to send spans.
var ErrNoEndpoint = errors.New("no endpoint to send spans to: pass --endpoint http://tempo:4317, or set otlp.endpoint in the config; --endpoint stdout prints traces instead")

// CheckForDaemon checks what only the daemon needs: endpoints other than itself, and its TLS files.
func (c *Config) CheckForDaemon() error {
	backends := c.Backends()
	if len(backends) == 0 {
		return ErrNoEndpoint
	}
	if !slices.ContainsFunc(backends, func(b Backend) bool { return slices.Contains(b.Signals, span.Traces) }) {
		return errors.New("no destination takes traces: add them to otlp.signals, or to the signals of a destination")
	}
	if _, err := c.Receiver.TLS.Load(); err != nil {
		return fmt.Errorf("receiver.tls: %w", err)
	}
	for _, b := range backends {
		address, err := url.Parse(b.Endpoint.String())
		if err == nil && (reaches(address, c.Receiver.GRPC) || reaches(address, c.Receiver.HTTP)) {
			return fmt.Errorf("%s.endpoint is this daemon's own address; move the backend, or receiver.grpc and receiver.http, to other ports", b.Section())
		}
		if _, err := b.TLS.Load(); err != nil {
			return fmt.Errorf("%s.tls: %w", b.Section(), err)
		}
	}
	return nil
}

func reaches(backend *url.URL, listen string) bool {
	host, port, _ := net.SplitHostPort(listen) // validated, or empty
	name := strings.ToLower(backend.Hostname())
	local := []string{"localhost", "127.0.0.1", "0.0.0.0", "", "::"}
	return port != "" && port == backend.Port() && (name == host || slices.Contains(local, name) && slices.Contains(local, host))
}
