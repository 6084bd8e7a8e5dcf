package semconv

import (
	"strings"

	"tracefixd/semconv/content"
	"tracefixd/semconv/price"
	"tracefixd/setting"
	"tracefixd/span"
)

// Content says what becomes of conversation content.
type Content uint8

// The content modes.
const (
	ContentNone       Content = iota // stripped
	ContentEvents                    // rebuilt in the conventions' shape, on span events
	ContentAttributes                // as events, until Narrow makes span attributes of them, in JSON
)

var contentNames = []string{"none", "events", "attributes"}

func (c Content) String() string { return contentNames[c] }

// UnmarshalText reads a mode's name in any letter case.
func (c *Content) UnmarshalText(text []byte) error {
	return span.ParseName(c, contentNames, string(text))
}

// Config is the semconv section of the configuration.
type Config struct {
	Content Content `yaml:"content"`
	// Keep names keys that the content policy must leave. Drop names keys to remove, and wins.
	Keep setting.Globs `yaml:"keep"`
	Drop setting.Globs `yaml:"drop"`
	// Mask adds patterns to what is masked in kept text. Unmask names built-in kinds to leave.
	Mask   content.Patterns     `yaml:"mask"`
	Unmask []content.SecretKind `yaml:"unmask"`
	// MaxValueSize shortens longer strings; 0 turns that off.
	MaxValueSize setting.Size `yaml:"max_value_size"`
	Rename       []Rename     `yaml:"rename"`
	// Prices win over the built-in table, and the first that matches over the others.
	Prices []price.Price `yaml:"prices"`
}

// DefaultConfig strips content, and shortens values to the size at which Tempo would cut them.
func DefaultConfig() Config { return Config{MaxValueSize: 2 * setting.KiB} }

// minValueSize leaves room for ids and for the words that give messages their shape.
const minValueSize = 64

// Validate checks the size, and that the renames do not depend on their order.
func (c Config) Validate() error {
	if c.MaxValueSize != 0 && c.MaxValueSize < minValueSize {
		return setting.Errorf("max_value_size", "expected at least %dB, or 0 for no limit", minValueSize)
	}
	sources := make(map[string]bool)
	for _, rename := range c.Rename {
		if sources[rename.From] {
			return setting.Errorf("rename", "%q is renamed twice", rename.From)
		}
		sources[rename.From] = true
	}
	for _, rename := range c.Rename {
		if sources[rename.To] {
			return setting.Errorf("rename", "%q is both a target and a source; rename straight to the final key", rename.To)
		}
	}
	return nil
}

// Rename gives a span attribute another key before the span is read.
type Rename struct {
	From string    `yaml:"from"`
	To   string    `yaml:"to"`
	Type ValueType `yaml:"type"`
}

// Validate checks that both keys are usable, and that Type agrees with the conventions.
func (r Rename) Validate() error {
	switch {
	case r.From == "":
		return setting.Errorf("from", "expected an attribute key")
	case r.To == "" || r.To == r.From:
		return setting.Errorf("to", "expected an attribute key other than from")
	case strings.HasPrefix(r.To, span.OwnPrefix):
		return setting.Errorf("to", "keys that start with %q are reserved", span.OwnPrefix)
	}
	for _, f := range fields {
		if f.key == r.To && r.Type != asIs && r.Type != f.as {
			return setting.Errorf("type", "%s has the type %s", f.key, f.as)
		}
	}
	return nil
}

// rename applies the user's renames. A renamed value replaces one that has the
// key already; a value that cannot take the type is left as it came.
func (r *reading) rename() {
	attrs := &r.span.Attrs
	for _, rename := range r.config.Rename {
		source := attrs.Get(rename.From)
		if source == nil {
			continue
		}
		value := *source
		if r.convert(&value, rename.Type) {
			attrs.Delete(rename.From)
			attrs.Set(rename.To, value)
		}
	}
}
