// Package content tells labels from conversation text and secrets, masks and
// shortens what is sent, and rebuilds messages in the conventions' shape.
//
// It knows no emitter. A value is judged by the words of its key and by its own shape.
package content

import (
	"hash/maphash"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"tracefixd/span"
)

// Policy judges and masks values. It is safe for concurrent use.
type Policy struct {
	secrets  detectors
	patterns []*regexp.Regexp
	// keys caches by hash, several to a set, since two keys that evict each other would be slow on every span.
	keys [2048][8]atomic.Pointer[Key]
	// labels caches the texts that were admitted unchanged. It holds only hashes, with a secret seed.
	labels [4096]atomic.Uint64
	seed   maphash.Seed
}

// NewPolicy returns a Policy that masks the patterns too, and leaves the unmasked kinds.
func NewPolicy(mask Patterns, unmask []SecretKind) *Policy {
	p := &Policy{secrets: allDetectors, seed: maphash.MakeSeed()}
	for _, secret := range unmask {
		p.secrets &^= 1 << secret
	}
	for _, pattern := range mask {
		p.patterns = append(p.patterns, pattern.regexp)
	}
	return p
}

// Key is what is known about an attribute's key.
type Key struct {
	Name  string
	Class Class
	// Glob matches the key, and those that differ from it only in their indexes.
	Glob string
}

// Key classifies a key.
func (p *Policy) Key(name string) *Key {
	if len(name) > maxIdentifierBytes {
		return &sensitiveKey
	}
	set := &p.keys[xxhash.Sum64String(name)%uint64(len(p.keys))]
	place := 0
	for ; place < len(set) && set[place].Load() != nil; place++ {
		if key := set[place].Load(); key.Name == name {
			return key
		}
	}
	if place == len(set) {
		place = rand.IntN(len(set))
	}
	name = strings.Clone(name)
	key := &Key{Name: name, Class: Sensitive}
	if p.isShowable(name) {
		key.Class, key.Glob = ClassOf(name), GlobOf(name)
	}
	set[place].Store(key)
	return key
}

var sensitiveKey = Key{Class: Sensitive}

func (p *Policy) isShowable(key string) bool {
	return !isProse(key, false) && !strings.Contains(key, `":`) && CutURLs(key) == key &&
		maskSecrets(key, p.secrets&^findAssignments) == key
}

// Admit reports whether v may be sent under a key of the class without being
// asked for. If so, it has cut the URLs and masked the secrets in v, in place.
// A map or an array is admitted only if everything in it is.
func (p *Policy) Admit(v *span.Value, class Class) bool {
	// More numbers than these, under a key that names content, are a vector or a tokenised text.
	const maxNumbers = 16
	switch v.Kind {
	case span.StringValue:
		return p.admitText(&v.Str, class)
	case span.IntValue, span.DoubleValue:
		return p.admitNumber(v, class)
	case span.BytesValue:
		const longestBinaryID = 32
		if utf8.ValidString(v.Str) {
			return p.admitText(&v.Str, class)
		}
		return len(v.Str) <= longestBinaryID && (class == Identifier || p.admitText(&v.Str, class))
	case span.ArrayValue:
		if class >= Result && len(v.Items) > maxNumbers {
			return false
		}
	default:
	}
	for i := range v.Items {
		item, inner := &v.Items[i], class
		if v.Kind == span.MapValue {
			inner = p.Key(item.Key).Class
			if inner < Personal && class >= Result {
				inner = max(class, Text)
			}
		}
		if inner == Sensitive || !p.Admit(&item.Value, inner) {
			return false
		}
	}
	return class != Sensitive
}

// cached returns the place in p.labels that holds hash if the text is known to pass unchanged under the class.
func (p *Policy) cached(text string, class Class) (place *atomic.Uint64, hash uint64) {
	hash = maphash.String(p.seed, text) + uint64(class)
	return &p.labels[hash%uint64(len(p.labels))], hash
}

func (p *Policy) admitText(text *string, class Class) bool {
	cached, hash := p.cached(*text, class)
	if cached.Load() == hash {
		return true
	}
	label := *text
	if u, ok := SplitURL(label); ok && class < ErrorClass {
		label = u.Origin() // first, since a whole URL is often too long for a label
	}
	if !isLabel(label, class) {
		return false
	}
	if class == Harmless {
		label = cutQuery(label)
	} else {
		label = CutURLs(label)
	}
	label = maskSecrets(label, p.detectorsFor(class))
	if label == *text {
		cached.Store(hash)
	} else if !isLabel(label, class) {
		return false
	}
	*text = label
	return true
}

// AdmitName is Admit for the name of a span, an event or a scope. It returns the name to send.
func (p *Policy) AdmitName(name string) (string, bool) {
	ok := p.admitText(&name, Name)
	return name, ok
}

// TraceState removes the members of a W3C tracestate that are text, or hold a secret or a whole URL as Sentry's do.
func (p *Policy) TraceState(state string) string {
	for member := range strings.SplitSeq(state, ",") {
		if p.isPrivateMember(member) {
			return strings.Join(slices.DeleteFunc(strings.Split(state, ","), p.isPrivateMember), ",")
		}
	}
	return state
}

func (p *Policy) isPrivateMember(member string) bool {
	key, value, _ := strings.Cut(strings.TrimSpace(member), "=")
	isText := p.Key(key).Class >= Text || isProse(value, false) || isSerialised(value)
	hasURL := CutURLs(value) != value || strings.Contains(value, "%3A%2F%2F")
	return isText || hasURL || maskSecrets(value, p.detectorsFor(Identifier)) != value
}
