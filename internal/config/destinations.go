package config

import (
	"maps"
	"regexp"
	"slices"

	"tracefixd/internal/pipeline"
	"tracefixd/otlp"
	"tracefixd/semconv"
	"tracefixd/setting"
)

// otlpName is the name that the otlp section has among the destinations.
const otlpName = "otlp"

// Destinations is the destinations section, by name.
type Destinations map[string]Destination

var destinationName = regexp.MustCompile(`^[\w-]{1,64}$`)

// Validate checks the names, which become labels of metrics.
func (all Destinations) Validate() error {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if name == otlpName || !destinationName.MatchString(name) {
			return setting.Errorf(name, "expected a name of letters, digits, - and _, other than %s", otlpName)
		}
	}
	return nil
}

// Destination is a backend beside that of the otlp section.
type Destination struct {
	otlp.Config
	Content      semconv.Content   `yaml:"content"`
	MaxValueSize setting.Size      `yaml:"max_value_size"`
	WhenFull     pipeline.WhenFull `yaml:"when_full"`
}

// SetDefaults inherits nothing from the other sections, so that a new destination gets no content.
func (d *Destination) SetDefaults() {
	*d = Destination{Config: otlp.DefaultConfig(), MaxValueSize: semconv.DefaultConfig().MaxValueSize}
}

// Validate checks the endpoint and the size.
func (d *Destination) Validate() error {
	if !d.Endpoint.IsSet() || d.Endpoint.IsStdout() {
		return setting.Errorf("endpoint", "expected a URL such as https://llm-tool.internal/v1/traces")
	}
	if err := d.Config.Validate(); err != nil {
		return err
	}
	return semconv.Config{MaxValueSize: d.MaxValueSize}.Validate()
}

// Backend is a destination with its name.
type Backend struct {
	Name string
	Destination
}

// Section returns the key of the backend's settings.
func (b *Backend) Section() string {
	if b.Name == otlpName {
		return otlpName
	}
	return "destinations." + b.Name
}

// Backends lists the otlp section, if it has an endpoint, and then the destinations by name.
func (c *Config) Backends() (all []Backend) {
	if c.OTLP.Endpoint.IsSet() {
		all = append(all, c.otlpDestination())
	}
	for _, name := range slices.Sorted(maps.Keys(c.Destinations)) {
		all = append(all, Backend{name, c.Destinations[name]})
	}
	return all
}

func (c *Config) otlpDestination() Backend {
	return Backend{otlpName, Destination{Config: c.OTLP, Content: c.Semconv.Content, MaxValueSize: c.Semconv.MaxValueSize}}
}
