package config_test

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"tracefixd/internal/config"
)

// key is a setting as the code has it. Those of a list's items have [] in their name.
type key struct {
	name, kind string
	value      reflect.Value
}

func keysBelow(prefix string, section reflect.Value) (keys []key) {
	for field, value := range section.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		k := key{prefix + name, kindOf(field.Type), value}
		switch {
		case field.Anonymous: // the keys of otlp
		case field.Type == reflect.TypeFor[config.Destinations]():
			var destination config.Destination
			destination.SetDefaults()
			keys = append(keys, keysBelow(k.name+".NAME.", reflect.ValueOf(destination))...)
		case k.kind == "":
			keys = append(keys, keysBelow(k.name+".", value)...)
		case k.kind == "list":
			keys = append(append(keys, k), keysBelow(k.name+"[].", reflect.Zero(field.Type.Elem()))...)
		default:
			keys = append(keys, k)
		}
	}
	return keys
}

// kindOf names a type as the reference does, and is empty for a section.
func kindOf(t reflect.Type) string {
	named := map[string]string{
		"Size": "size", "Duration": "duration", "Globs": "globs", "Patterns": "regexps", "Secret": "secret", "Endpoint": "URL",
		"Rate": "number",
	}
	switch {
	case named[t.Name()] != "":
		return named[t.Name()]
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return "choice"
	case t.Kind() == reflect.Slice && kindOf(t.Elem()) == "choice":
		return "choices"
	case t == reflect.TypeFor[[]string]():
		return "texts"
	}
	return map[reflect.Kind]string{
		reflect.String: "text", reflect.Bool: "boolean", reflect.Int: "integer", reflect.Uint32: "integer",
		reflect.Float64: "number", reflect.Slice: "list", reflect.Map: "map",
	}[t.Kind()]
}

func allKeys() []key { return keysBelow("", reflect.ValueOf(config.Default())) }

// lookUp returns the node of a dotted key in a YAML text, or nil.
func lookUp(t *testing.T, text, name string) *yaml.Node {
	t.Helper()
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		t.Fatal(err)
	}
	node := document.Content[0]
	for part := range strings.SplitSeq(name, ".") {
		at := slices.IndexFunc(node.Content, func(n *yaml.Node) bool { return n.Value == part })
		if at < 0 {
			return nil
		}
		node = node.Content[at+1]
	}
	return node
}

func TestTheExampleNamesEveryKeyWithItsDefault(t *testing.T) {
	example := read(t, "config.example.yaml")
	for _, k := range allKeys() {
		if !strings.Contains(k.name, "[]") && !strings.Contains(k.name, "NAME") && lookUp(t, example, k.name) == nil {
			t.Errorf("%s is missing", k.name)
		}
	}
	if got := fmt.Sprint(config.Differences(mustLoad(t, example), new(config.Default()))); got != "[splice.rules otlp.endpoint]" {
		t.Errorf("the example differs from the defaults in %s", got)
	}
}

func TestTheReferenceAgreesWithTheCode(t *testing.T) {
	rows := regexp.MustCompile("(?m)^\\| `([a-z]+\\.[^`]+)` (\\|.*\\|) .+ \\|$").FindAllStringSubmatch(read(t, "docs/configuration.md"), -1)
	documented := map[string]string{}
	for _, row := range rows {
		documented[row[1]] = strings.NewReplacer(" ", "", "`", "").Replace(row[2])
	}
	defaults := printed(t, new(config.Default()))
	for _, k := range allKeys() {
		value, reloads := "", "no"
		if node := lookUp(t, defaults, k.name); node != nil && len(node.Content) == 0 {
			value = node.Value
		} else if node != nil || k.kind == "choice" || k.kind == "size" {
			value = fmt.Sprint(k.value)
		}
		if outer, _, _ := strings.Cut(k.name, "[]"); config.Reloads(outer) {
			reloads = "yes"
		}
		if want := fmt.Sprintf("|%s|%s|%s|", k.kind, value, reloads); documented[k.name] != want {
			t.Errorf("%s: the reference has %s, and the code %s", k.name, cmp.Or(documented[k.name], "nothing"), want)
		}
		delete(documented, k.name)
	}
	if len(documented) > 0 {
		t.Errorf("no such keys: %v", documented)
	}
}

func TestTheSamplingPagesExampleLoads(t *testing.T) {
	_, example, _ := strings.Cut(read(t, "docs/sampling.md"), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	if !mustLoad(t, example).Sampler.Keep.Any() {
		t.Errorf("it keeps nothing:\n%s", example)
	}
}

func TestTheRecipesLoad(t *testing.T) {
	examples := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(read(t, "docs/destinations.md"), -1)
	t.Setenv("LLM_TOOL_KEY", "made-up")
	for _, example := range examples {
		loaded := mustLoad(t, example[1])
		if err := loaded.CheckForDaemon(); err != nil || len(loaded.Backends()) < 2 {
			t.Errorf("%v in:\n%s", err, example[1])
		}
	}
	if len(examples) < 3 {
		t.Errorf("%d examples", len(examples))
	}
}
