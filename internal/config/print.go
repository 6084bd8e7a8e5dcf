package config

import (
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// Print writes the configuration as YAML, without its secrets.
func (c *Config) Print(out io.Writer) error {
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	if err := encoder.Encode(nodeOf(reflect.ValueOf(*c))); err != nil {
		return err
	}
	return encoder.Close()
}

// scalar escapes what would be read as a variable.
func scalar(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: variable.ReplaceAllString(text, "$$$0")}
}

func nodeOf(value reflect.Value) *yaml.Node {
	switch v := value.Interface().(type) {
	case time.Duration: // 15m, not 15m0s
		return scalar(strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(v.String()))
	case fmt.Stringer:
		return scalar(v.String())
	case string:
		return scalar(v)
	}
	node := &yaml.Node{Kind: yaml.MappingNode}
	switch value.Kind() {
	case reflect.Struct:
		for _, field := range fieldsOf(value.Type()) {
			inner := value.FieldByIndex(field.Index)
			if !strings.HasSuffix(field.Tag.Get("yaml"), ",omitempty") || !inner.IsZero() {
				node.Content = append(node.Content, scalar(keyOf(field)), nodeOf(inner))
			}
		}
	case reflect.Map:
		for _, key := range slices.SortedFunc(slices.Values(value.MapKeys()), func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) }) {
			node.Content = append(node.Content, scalar(key.String()), nodeOf(value.MapIndex(key)))
		}
	case reflect.Slice:
		node.Kind, node.Style = yaml.SequenceNode, yaml.FlowStyle
		for i := range value.Len() {
			if node.Content = append(node.Content, nodeOf(value.Index(i))); node.Content[i].Kind == yaml.MappingNode {
				node.Style = 0
			}
		}
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(value.Interface())}
	}
	return node
}

// Differences lists the keys whose values differ between two configurations.
func Differences(a, b *Config) []string {
	return differences(reflect.ValueOf(*a), reflect.ValueOf(*b), "")
}

func differences(a, b reflect.Value, key string) (keys []string) {
	if _, isValue := a.Interface().(fmt.Stringer); isValue || a.Kind() != reflect.Struct {
		isList := a.Kind() == reflect.Slice || a.Kind() == reflect.Map
		if bothEmpty := isList && a.Len()+b.Len() == 0; !bothEmpty && !reflect.DeepEqual(a.Interface(), b.Interface()) {
			keys = append(keys, key)
		}
		return keys
	}
	for _, field := range fieldsOf(a.Type()) {
		keys = append(keys, differences(a.FieldByIndex(field.Index), b.FieldByIndex(field.Index), join(key, keyOf(field)))...)
	}
	return keys
}
