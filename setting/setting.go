// Package setting has the value types that the stages' configs share.
//
// A config struct names its keys with yaml tags. A field of a type with
// UnmarshalText explains its own mistakes; what involves several fields goes in
// a method "Validate() error", which the loader calls on every struct it fills.
// A single value is accepted wherever a list is expected.
package setting

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/gobwas/glob"
)

// KeyError blames one key, named relative to the struct that was validated.
type KeyError struct {
	Key, Problem string
}

// Errorf returns a KeyError.
func Errorf(key, format string, args ...any) error {
	return &KeyError{Key: key, Problem: fmt.Sprintf(format, args...)}
}

func (e *KeyError) Error() string { return e.Key + ": " + e.Problem }

// Size is a number of bytes, written like 32MiB.
type Size int64

// Units of Size.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
)

// UnmarshalText reads a size.
func (s *Size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > math.MaxInt64 || slices.Contains(text, ',') { // 1,5GiB would be read as 15GiB
		return errors.New("expected a size such as 32MiB")
	}
	*s = Size(n)
	return nil
}

// String spells the size exactly, in the largest unit that divides it.
func (s Size) String() string {
	unit, units := "B", []string{"KiB", "MiB", "GiB"}
	for ; s != 0 && s%KiB == 0 && len(units) > 0; s /= KiB {
		unit, units = units[0], units[1:]
	}
	return fmt.Sprintf("%d%s", int64(s), unit)
}

// Secret is text that must not be printed. string(secret) is the value.
type Secret string

func (s Secret) String() string {
	if s == "" {
		return ""
	}
	return "<redacted>"
}

// Glob is a pattern in which * matches any text, ? one character, and {a,b} either choice.
type Glob struct {
	text    string
	pattern *glob.Pattern
}

// MustGlob compiles a pattern that is known to be valid.
func MustGlob(text string) Glob { return Glob{text, glob.MustCompile(text)} }

// UnmarshalText compiles a pattern.
func (g *Glob) UnmarshalText(text []byte) error {
	pattern, err := glob.Compile(string(text))
	if err != nil {
		return errors.New(`expected a glob such as "GET /health*"; write \[ and \{ for those characters themselves`)
	}
	*g = Glob{string(text), pattern}
	return nil
}

func (g Glob) String() string { return g.text }

// Globs matches what any of its patterns matches.
type Globs []Glob

// Match reports whether any pattern matches all of text.
func (gs Globs) Match(text string) bool {
	for _, g := range gs {
		if g.pattern.Match(text) {
			return true
		}
	}
	return false
}

// IsPattern reports whether text means more than itself as a Glob.
func IsPattern(text string) bool { return strings.ContainsAny(text, `*?[{\`) }
