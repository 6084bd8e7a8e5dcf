package receiver

import (
	"net"
	"strconv"
	"time"

	"tracefixd/receiver/agentmcp"
	"tracefixd/receiver/decode"
	"tracefixd/setting"
)

// Config is the receiver section of the configuration.
type Config struct {
	// GRPC and HTTP are the addresses to listen on. Empty turns a server off.
	GRPC string `yaml:"grpc"`
	HTTP string `yaml:"http"`
	// MaxRequestSize limits one body, also after decompression, and MaxInFlight all that are in memory at once.
	MaxRequestSize setting.Size `yaml:"max_request_size"`
	MaxInFlight    setting.Size `yaml:"max_in_flight"`
	// MaxDepth and MaxAttributes are those of decode.Options.
	MaxDepth      int `yaml:"max_depth"`
	MaxAttributes int `yaml:"max_attributes"`
	// ReadTimeout is how long a request may take to arrive, and IdleTimeout how long a connection may go without one.
	ReadTimeout time.Duration `yaml:"read_timeout"`
	IdleTimeout time.Duration `yaml:"idle_timeout"`
	// TLS serves both ports. With a CA file, senders must present a certificate.
	TLS setting.TLS `yaml:"tls"`
	// Token, if set, must come with every request.
	Token    setting.Secret  `yaml:"token"`
	AgentMCP agentmcp.Config `yaml:"agent_mcp"`
}

// DefaultConfig listens on loopback, on OTLP's usual ports.
func DefaultConfig() Config {
	return Config{
		GRPC:           "127.0.0.1:4317",
		HTTP:           "127.0.0.1:4318",
		MaxRequestSize: 32 * setting.MiB,
		MaxInFlight:    64 * setting.MiB,
		MaxDepth:       512,     // SDKs nest values up to 64 deep, and OTLP/JSON takes 4 levels for each
		MaxAttributes:  100_000, // an embedding span can hold dozens of vectors of 3,072 numbers
		ReadTimeout:    30 * time.Second,
		IdleTimeout:    5 * time.Minute,
		AgentMCP:       agentmcp.DefaultConfig(),
	}
}

// The range of max_depth: OTLP/JSON needs 12 levels for an event's attribute, and the JSON parser stops at 10,000.
const minDepth, maxDepth = 16, 5000

// Validate refuses settings under which no request could be served.
func (c *Config) Validate() error {
	switch {
	case !isListenAddress(c.GRPC):
		return setting.Errorf("grpc", `expected host:port such as 127.0.0.1:4317, or "" to turn it off`)
	case !isListenAddress(c.HTTP):
		return setting.Errorf("http", `expected host:port such as 127.0.0.1:4318, or "" to turn it off`)
	case c.GRPC == "" && c.HTTP == "" && c.AgentMCP.Database == "":
		return setting.Errorf("http", "grpc and http are both off and agent_mcp.database is not set, so nothing could come in")
	case c.MaxRequestSize <= 0:
		return setting.Errorf("max_request_size", "must be more than 0")
	case c.MaxInFlight <= 0:
		return setting.Errorf("max_in_flight", "must be more than 0")
	case c.MaxDepth < minDepth || c.MaxDepth > maxDepth:
		return setting.Errorf("max_depth", "must be from %d to %d", minDepth, maxDepth)
	case c.MaxAttributes <= 0:
		return setting.Errorf("max_attributes", "must be more than 0")
	case c.ReadTimeout <= 0:
		return setting.Errorf("read_timeout", "must be more than 0")
	case c.IdleTimeout <= 0:
		return setting.Errorf("idle_timeout", "must be more than 0")
	case c.TLS.CAFile != "" && c.TLS.CertFile == "":
		return setting.Errorf("tls", "ca_file checks senders' certificates, which needs cert_file and key_file too")
	}
	return nil
}

func isListenAddress(address string) bool {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	return err == nil || address == ""
}

// Options returns the limits that decoders enforce.
func (c Config) Options() decode.Options {
	return decode.Options{MaxDepth: c.MaxDepth, MaxAttributes: c.MaxAttributes}
}

const sizeSetting = "receiver.max_request_size"

// SizeError says that a body, or one value of a file, is over receiver.max_request_size.
func SizeError(limit int64) error {
	return &decode.LimitError{Setting: sizeSetting, Limit: setting.Size(limit).String()}
}
