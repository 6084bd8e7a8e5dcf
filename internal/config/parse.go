package config

import (
	"bytes"
	"encoding"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"tracefixd/receiver/decode"
	"tracefixd/setting"
)

// The YAML library parses; this file walks its nodes beside the structs, so
// that every mistake gets its line, its key and what was expected, and none quotes a value.

type filler struct {
	variables variables
	// lines holds the line of each key that was read.
	lines map[string]int
}

func parse(text []byte, config *Config) error {
	f := filler{lines: map[string]int{}}
	text = f.variables.hide(decode.Text(text))
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var document, another yaml.Node
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return nil
	} else if err != nil {
		return syntaxError(err, text)
	}
	if err := decoder.Decode(&another); err == nil && !isNull(another.Content[0]) || err != nil && !errors.Is(err, io.EOF) {
		return errors.New("expected one YAML document, but there is more after it")
	}
	return f.fill(document.Content[0], reflect.ValueOf(config).Elem(), "")
}

func syntaxError(err error, text []byte) error {
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	// This one has no line, and quotes what may be a secret that starts with *.
	if name, ok := strings.CutPrefix(problem, "unknown anchor '"); ok {
		before, _, _ := bytes.Cut(text, []byte("*"+strings.TrimSuffix(name, "' referenced")))
		problem = fmt.Sprintf("line %d: unknown anchor", 1+bytes.Count(before, []byte("\n")))
	}
	return fmt.Errorf("%s; expected YAML, indented with spaces, with quotes around values that start with punctuation", problem)
}

// isSwallowed reports whether YAML took the start of a value for a tag or an anchor.
func isSwallowed(node *yaml.Node) bool {
	return !strings.HasPrefix(node.ShortTag(), "!!") || node.Anchor != "" && isNull(node)
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func (f *filler) errorf(key, format string, args ...any) error {
	line := 0
	for known := key; line == 0 && known != ""; known = known[:max(strings.LastIndexAny(known, ".["), 0)] {
		line = f.lines[known]
	}
	if key == "" {
		return fmt.Errorf("line 1: "+format, args...)
	}
	if at := strings.IndexAny(key, ": ="); at >= 0 { // without a space after its colon, a value is part of its key
		key = key[:at+1] + "…"
	}
	return fmt.Errorf("line %d: %s: %s", line, key, fmt.Sprintf(format, args...))
}

func join(key, below string) string {
	if key == "" || strings.HasPrefix(below, "[") {
		return key + below
	}
	return key + "." + below
}

func (f *filler) fill(node *yaml.Node, target reflect.Value, key string) (err error) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	_, isText := target.Addr().Interface().(encoding.TextUnmarshaler)
	switch kind := target.Kind(); {
	case isSwallowed(node):
		err = f.errorf(key, "expected quotes around a value that starts with ! or &")
	case kind == reflect.Slice:
		err = f.fillList(node, target, key)
	case isNull(node):
	case !isText && (kind == reflect.Struct || kind == reflect.Map):
		err = f.fillKeys(node, target, key)
	default:
		err = f.fillValue(node, target, key)
	}
	section, hasChecks := target.Addr().Interface().(interface{ Validate() error })
	if err != nil || !hasChecks {
		return err
	}
	err = section.Validate()
	if blamed, ok := errors.AsType[*setting.KeyError](err); ok {
		return f.errorf(join(key, blamed.Key), "%s", blamed.Problem)
	} else if err != nil {
		return f.errorf(key, "%v", err)
	}
	return nil
}

// fillList takes a single value for a list of one, and nothing for an empty list.
func (f *filler) fillList(node *yaml.Node, target reflect.Value, key string) error {
	items := node.Content
	if node.Kind != yaml.SequenceNode && !isNull(node) {
		items = []*yaml.Node{node}
	}
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	for i, item := range items {
		itemKey := fmt.Sprintf("%s[%d]", key, i)
		if f.lines[itemKey] = item.Line; isNull(item) {
			return f.errorf(itemKey, "expected a value")
		}
		if err := f.fill(item, target.Index(i), itemKey); err != nil {
			return err
		}
	}
	return nil
}

func (f *filler) fillKeys(node *yaml.Node, target reflect.Value, key string) error {
	names := keysOf(target.Type())
	if node.Kind != yaml.MappingNode && len(names) == 0 {
		return f.errorf(key, "expected keys with values")
	} else if node.Kind != yaml.MappingNode {
		return f.errorf(key, "expected keys with values, among %s", strings.Join(names, ", "))
	}
	if target.Kind() == reflect.Map {
		target.Set(reflect.MakeMap(target.Type()))
	}
	for pair := range slices.Chunk(node.Content, 2) {
		name, err := f.variables.expand(pair[0].Value)
		below := join(key, name)
		earlier := f.lines[below]
		f.lines[below] = pair[0].Line
		switch field := slices.Index(names, name); {
		case err != nil:
			err = f.errorf(key, "%v", err)
		case earlier != 0:
			err = f.errorf(below, "already set on line %d", earlier)
		case target.Kind() == reflect.Map:
			value := reflect.New(target.Type().Elem()).Elem()
			if section, hasDefaults := value.Addr().Interface().(interface{ SetDefaults() }); hasDefaults {
				section.SetDefaults()
			}
			err = f.fill(pair[1], value, below)
			target.SetMapIndex(reflect.ValueOf(name), value)
		case field < 0:
			err = f.errorf(below, "unknown key; expected one of %s", strings.Join(names, ", "))
		default:
			err = f.fill(pair[1], target.FieldByIndex(fieldsOf(target.Type())[field].Index), below)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// fieldsOf returns the fields of a struct that have a key, those of embedded structs included.
func fieldsOf(t reflect.Type) []reflect.StructField {
	if t.Kind() != reflect.Struct {
		return nil
	}
	return slices.DeleteFunc(reflect.VisibleFields(t), func(field reflect.StructField) bool { return field.Anonymous })
}

func keyOf(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
	return key
}

func keysOf(t reflect.Type) (keys []string) {
	for _, field := range fieldsOf(t) {
		keys = append(keys, keyOf(field))
	}
	return keys
}

func (f *filler) fillValue(node *yaml.Node, target reflect.Value, key string) error {
	if node.Kind != yaml.ScalarNode {
		return f.errorf(key, "expected a single value")
	}
	text, err := f.variables.expand(node.Value)
	if err == nil {
		err = setValue(target, text)
	}
	if err != nil {
		return f.errorf(key, "%v", err)
	}
	return nil
}

func setValue(target reflect.Value, text string) error {
	var expected string
	var err error
	switch value := target.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return value.UnmarshalText([]byte(text))
	case *time.Duration:
		if *value, err = time.ParseDuration(text); err != nil || *value < 0 {
			return errors.New("expected a duration such as 30s, 15m or 1h")
		}
	case *bool:
		word := &yaml.Node{Kind: yaml.ScalarNode, Value: strings.ToLower(text)}
		if isNull(word) || word.Decode(value) != nil {
			return errors.New("expected true or false")
		}
	case *float64:
		expected = "a number such as 0.1"
		*value, err = strconv.ParseFloat(text, 64)
	case *int:
		expected = "a whole number"
		*value, err = strconv.Atoi(text)
	case *uint32:
		var n uint64
		n, err = strconv.ParseUint(text, 10, 32)
		expected, *value = "a whole number from 0 to 4294967295", uint32(n)
	default:
		target.SetString(text)
	}
	if err != nil {
		return errors.New("expected " + expected)
	}
	return nil
}
