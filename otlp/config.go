// Package otlp delivers a queue of OTLP requests to a backend, over gRPC or HTTP.
package otlp

import (
	"errors"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"tracefixd/setting"
	"tracefixd/span"
)

// Config is the otlp section of the configuration, and the part of a destination that says how to reach it.
type Config struct {
	Endpoint    Endpoint                  `yaml:"endpoint"`
	Protocol    Protocol                  `yaml:"protocol"`
	Compression Compression               `yaml:"compression"`
	Signals     []span.Signal             `yaml:"signals"`
	Headers     map[string]setting.Secret `yaml:"headers"`
	TLS         setting.TLS               `yaml:"tls"`
	// Timeout limits one attempt, and DrainTimeout the sending that follows a signal to stop.
	Timeout      time.Duration `yaml:"timeout"`
	DrainTimeout time.Duration `yaml:"drain_timeout"`
}

// DefaultConfig returns the defaults, which name no endpoint.
func DefaultConfig() Config {
	return Config{Signals: []span.Signal{span.Traces}, Timeout: 30 * time.Second, DrainTimeout: 10 * time.Second}
}

// Validate checks that the settings fit the endpoint.
func (c *Config) Validate() error {
	for name, value := range c.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(string(value)) {
			return setting.Errorf("headers."+name, "expected a header name, and a value without line breaks")
		}
	}
	address := c.Endpoint.url
	switch {
	case c.Timeout <= 0:
		return setting.Errorf("timeout", "expected a duration above 0")
	case len(c.Signals) == 0:
		return setting.Errorf("signals", "expected at least one of traces, logs, metrics")
	case address == nil:
	case c.Protocol == GRPC && strings.Trim(address.Path, "/") != "":
		return setting.Errorf("endpoint", "a gRPC endpoint has no path; for OTLP/HTTP set protocol to http")
	case address.Scheme == "http" && c.TLS != setting.TLS{}:
		return setting.Errorf("tls", "has no effect on an http:// endpoint; use https://")
	}
	return nil
}

// Endpoint is a backend's URL, or stdout, or unset.
type Endpoint struct {
	url    *url.URL
	stdout bool
}

const stdoutName = "stdout"

// IsSet reports whether an endpoint was given.
func (e Endpoint) IsSet() bool { return e.stdout || e.url != nil }

// IsStdout reports whether traces are to be printed rather than sent.
func (e Endpoint) IsStdout() bool { return e.stdout }

// UnmarshalText reads an endpoint.
func (e *Endpoint) UnmarshalText(text []byte) error {
	*e = Endpoint{stdout: strings.EqualFold(string(text), stdoutName)}
	if e.stdout || len(text) == 0 {
		return nil
	}
	address, err := url.Parse(string(text))
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		return errors.New("expected a URL such as http://tempo:4317 (plain text) or https://tempo:4317 (TLS), or stdout")
	}
	if address.User != nil {
		return errors.New("expected a URL without a user or password; put credentials in headers")
	}
	e.url = address
	return nil
}

// String leaves out the query, which may hold a key.
func (e Endpoint) String() string {
	switch {
	case e.stdout:
		return stdoutName
	case e.url == nil:
		return ""
	}
	shown := *e.url
	if shown.RawQuery != "" {
		shown.RawQuery = setting.Secret(shown.RawQuery).String()
	}
	return shown.String()
}

// Protocol is an OTLP transport.
type Protocol uint8

// The protocols.
const (
	GRPC Protocol = iota
	HTTP
)

// Compression is how requests are compressed.
type Compression uint8

// The compressions.
const (
	Gzip Compression = iota
	Uncompressed
)

var (
	protocolNames    = []string{"grpc", "http"}
	compressionNames = []string{"gzip", "none"}
)

func (p Protocol) String() string    { return protocolNames[p] }
func (c Compression) String() string { return compressionNames[c] }

// UnmarshalText reads a protocol's name.
func (p *Protocol) UnmarshalText(text []byte) error {
	return span.ParseName(p, protocolNames, string(text))
}

// UnmarshalText reads a compression's name.
func (c *Compression) UnmarshalText(text []byte) error {
	return span.ParseName(c, compressionNames, string(text))
}
