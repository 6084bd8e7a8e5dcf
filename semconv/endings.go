package semconv

import "strings"

// endings finds the hint for the last words of a key, in any letter case and whatever joins the words.
// It is a trie over letters, read backwards, so that most keys are left after a few.
type endings []endingNode

type endingNode struct {
	next [26]uint16
	hint *hint
}

func (e *endings) add(h hint) {
	if len(*e) == 0 {
		*e = make(endings, 1)
	}
	var at uint16
	for i := len(h.ending) - 1; i >= 0; i-- {
		letter := h.ending[i] - 'a'
		if letter >= 26 {
			continue
		}
		if (*e)[at].next[letter] == 0 {
			(*e)[at].next[letter] = uint16(len(*e))
			*e = append(*e, endingNode{})
		}
		at = (*e)[at].next[letter]
	}
	(*e)[at].hint = &h
}

// find returns the hint for the longest ending that is all of key or follows a dot, or nil, and what is before it.
func (e endings) find(key string) (found *hint, start string) {
	var at uint16
	for i := len(key) - 1; i >= 0; i-- {
		letter := (key[i] | ('a' - 'A')) - 'a'
		if letter >= 26 {
			if strings.IndexByte("._-", key[i]) < 0 {
				break
			}
			continue
		}
		at = e[at].next[letter]
		if at == 0 {
			break
		}
		if e[at].hint != nil && (i == 0 || key[i-1] == '.') {
			found, start = e[at].hint, key[:i]
		}
	}
	return found, start
}
