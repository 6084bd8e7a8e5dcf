package price

import (
	_ "embed"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// tableText is written by generate.py from the data of Pydantic's genai-prices; see table.LICENSE.
// It is searched as it stands, so that it takes no heap.
//
// Its first line has its date and source. Then each provider has a paragraph, of lines with these columns:
//
//	id, the match for its other names, the match for the models that it makes, the providers whose models it sells too
//	for each model: the match for its names, and its schedules in JSON
//
// A match has alternatives between ";", and each of those has tests between "&". A test's first byte says what it is.
//
//go:embed table.tsv
var tableText string

// TableVersion returns the date of the built-in table, and the package that it was made from.
func TableVersion() (date, source string) {
	line, _, _ := strings.Cut(tableText, "\n")
	date, source, _ = strings.Cut(line, "\t")
	return date, source
}

type provider struct {
	id           string
	names, makes match
	resells      []string
	models       string
}

var providers = sync.OnceValue(func() (all []*provider) {
	for _, paragraph := range strings.Split(tableText, "\n\n")[1:] {
		head, models, _ := strings.Cut(paragraph, "\n")
		columns := strings.Split(head, "\t")
		all = append(all, &provider{columns[0], match(columns[1]), match(columns[2]), strings.Fields(columns[3]), models})
	}
	return all
})

// tableIDs has the names of providers that the table's own matches miss or mistake.
var tableIDs = map[string]string{
	"azure.ai.openai": "azure", "azure.ai.inference": "azure", "azure_ai": "azure", "azure_openai": "azure",
	"gcp.gen_ai": "google", "x_ai": "x-ai", "fireworks_ai": "fireworks", "togetherai": "together",
}

// providerNamed returns nil for a provider that the table lacks.
func providerNamed(name string) *provider {
	if id, ok := tableIDs[name]; ok {
		name = id
	}
	if p := findProvider(func(p *provider) bool { return p.id == name }); p != nil {
		return p
	}
	return findProvider(func(p *provider) bool { return p.names.holds(name) })
}

func findProvider(is func(*provider) bool) *provider {
	at := slices.IndexFunc(providers(), is)
	if at < 0 {
		return nil
	}
	return providers()[at]
}

var compactDate = regexp.MustCompile(`-(20\d\d)(\d\d)(\d\d)(-|:|$)`)

// find returns the model that p sells under a name, or nil. p may be nil.
func (p *provider) find(name string) *model {
	if p == nil {
		return nil
	}
	for _, name := range slices.Compact([]string{name, compactDate.ReplaceAllString(name, "-$1-$2-$3$4")}) {
		if m := p.findOwn(name); m != nil {
			return m
		}
		for _, id := range p.resells {
			if m := providerNamed(id).findOwn(name); m != nil {
				m.schedules = slices.DeleteFunc(m.schedules, func(s schedule) bool { return s.Service != "" })
				return m
			}
		}
	}
	return nil
}

func (p *provider) findOwn(name string) *model {
	for line := range strings.Lines(p.models) {
		names, schedules, _ := strings.Cut(line, "\t")
		if !match(names).holds(name) {
			continue
		}
		m := &model{}
		if err := json.Unmarshal([]byte(schedules), &m.schedules); err != nil {
			panic(err) // the tests read every line
		}
		return m
	}
	return nil
}

// match is a condition on a name in lower case.
type match string

func (m match) holds(name string) bool {
	if m == "" {
		return false
	}
	for alternative := range strings.SplitSeq(string(m), ";") {
		if passesAll(alternative, name) {
			return true
		}
	}
	return false
}

func passesAll(tests, name string) bool {
	for test := range strings.SplitSeq(tests, "&") {
		if !passes(test[0], test[1:], name) {
			return false
		}
	}
	return true
}

func passes(kind byte, text, name string) bool {
	switch kind {
	case '=':
		return name == text
	case '^':
		return strings.HasPrefix(name, text)
	case '$':
		return strings.HasSuffix(name, text)
	case '*':
		return strings.Contains(name, text)
	}
	return compiled(text).MatchString(name) == (kind == '~') // or '!'
}

var expressions sync.Map

func compiled(expression string) *regexp.Regexp {
	known, ok := expressions.Load(expression)
	if !ok {
		known, _ = expressions.LoadOrStore(expression, regexp.MustCompile(expression))
	}
	return known.(*regexp.Regexp)
}
