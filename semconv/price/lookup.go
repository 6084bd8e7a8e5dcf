package price

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// gateways serve any maker's models at the maker's price. OpenAI's client is used for them all.
var gateways = []string{"", "openai", "litellm", "gateway"}

var (
	// closedWeights matches the models that nobody can host for themselves.
	closedWeights = regexp.MustCompile(`claude|gemini|grok|^gpt-\d|^o\d`)
	dateSuffix    = regexp.MustCompile(`[-@]20\d\d-?\d\d-?\d\d$`)
	// atBedrock matches Bedrock's names for Claude. Anthropic's clients name Anthropic as the provider there too.
	atBedrock = regexp.MustCompile(`^([a-z-]+\.)?anthropic\.claude`)
)

// lookUp returns the table's entry for a model, or nil. Both names are in lower case.
func lookUp(host, name string) *model {
	if m := lookUpAt(host, name); m != nil {
		return m
	}
	if atBedrock.MatchString(name) {
		return lookUpAt("aws", name)
	}
	if host == "aws.bedrock" && (strings.HasPrefix(name, "nova-") || strings.HasPrefix(name, "titan-")) {
		return lookUpAt(host, "amazon."+name) // OpenLLMetry drops the maker
	}
	return lookUpAt(host, WithoutDate(name))
}

// WithoutDate takes the date of a snapshot from the end of a model's name.
func WithoutDate(name string) string {
	if !strings.Contains(name, "20") { // the expression would copy it
		return name
	}
	return dateSuffix.ReplaceAllString(name, "")
}

// lookUpAt asks the host first. A gateway leads on to the provider in a prefix such as "groq/", or to the
// model's maker. Any other host does so only for a closed model: an open one costs what its host asks, or nothing.
func lookUpAt(host, name string) *model {
	seller := providerNamed(host)
	if m := seller.find(name); m != nil {
		return m
	}
	isGateway := slices.Contains(gateways, host)
	prefix, rest := "", name
	if at := strings.IndexAny(name, "/:"); at > 0 {
		prefix, rest = name[:at], name[at+1:]
	}
	if isGateway && providerNamed(prefix) != nil {
		if m := lookUpAt(prefix, rest); m != nil {
			return m
		}
	}
	last := name[strings.LastIndexByte(name, '/')+1:]
	if m := seller.find(last); m != nil && !isGateway {
		return m
	}
	if !isGateway || prefix != "" && makerOf(name) == nil {
		name = last
		if !closedWeights.MatchString(name) {
			return nil
		}
	}
	return cmp.Or(makerOf(name), providerNamed("openai")).find(name)
}

func makerOf(name string) *provider {
	return findProvider(func(p *provider) bool { return p.makes.holds(name) })
}
