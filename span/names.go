package span

import (
	"fmt"
	"slices"
	"strings"
)

// Type is what a span does, as splice rules name it.
type Type uint8

// The span types. The numbers are stored on disk.
const (
	TypeOther Type = iota
	TypeAgent
	TypeTool
	TypeLLM
	TypeHTTP // an outgoing call that is nothing else
	TypeMCP
	TypeMedia
	TypeMessage
	TypeStep // framework plumbing: chains, graph nodes, turns
)

var (
	typeNames   = []string{"other", "agent", "tool", "llm", "http", "mcp", "media", "message", "step"}
	kindNames   = []string{"unspecified", "internal", "server", "client", "producer", "consumer"}
	statusNames = []string{"unset", "ok", "error"}
)

func (t Type) String() string   { return typeNames[t] }
func (k Kind) String() string   { return kindNames[k] }
func (s Status) String() string { return statusNames[s] }

// UnmarshalText reads a type's name in any letter case.
func (t *Type) UnmarshalText(text []byte) error { return ParseName(t, typeNames, string(text)) }

// UnmarshalText reads a kind's name in any letter case.
func (k *Kind) UnmarshalText(text []byte) error { return ParseName(k, kindNames, string(text)) }

// UnmarshalText reads a status's name in any letter case.
func (s *Status) UnmarshalText(text []byte) error { return ParseName(s, statusNames, string(text)) }

// ParseName sets an enum to the position of text among names, in any letter case.
func ParseName[E ~uint8](enum *E, names []string, text string) error {
	at := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, text) })
	if at < 0 {
		return fmt.Errorf("expected one of %s", strings.Join(names, ", "))
	}
	*enum = E(at)
	return nil
}
