package content

import (
	"cmp"
	"slices"
	"strconv"
	"sync"

	"github.com/gobwas/glob"
)

// maxTallied bounds the globs that a Tally tells apart.
const maxTallied = 100

// Tally counts stripped values by the glob that would keep them. The zero value is ready, and safe for concurrent use.
type Tally struct {
	mu     sync.Mutex
	counts map[string]int64
}

// StrippedKey is one row of a Tally.
type StrippedKey struct {
	// Glob is empty in the row for the keys that did not fit.
	Glob  string
	Count int64
}

// KeepLine returns the line, under semconv in the configuration, that would keep the key.
func (k StrippedKey) KeepLine() string {
	return "keep: [" + strconv.Quote(k.Glob) + "]"
}

// Add counts one value. The Tally keeps glob, which must not be a view.
func (t *Tally) Add(glob string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = make(map[string]int64)
	}
	if len(t.counts) >= maxTallied && t.counts[glob] == 0 {
		glob = ""
	}
	t.counts[glob]++
}

// Rows returns the counts, the largest first.
func (t *Tally) Rows() (rows []StrippedKey) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for glob, count := range t.counts {
		rows = append(rows, StrippedKey{glob, count})
	}
	slices.SortFunc(rows, func(a, b StrippedKey) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Glob, b.Glob))
	})
	return rows
}

// GlobOf escapes a key, and puts * for each index in it: turns.0.text gives turns.*.text.
func GlobOf(key string) string {
	e := editor{text: glob.QuoteMeta(validText(key))}
	for at := 1; at < len(e.text); at++ {
		end := skip(e.text, at, isDigit)
		if end > at && !isAlphanumeric(e.text[at-1]) && !isLetter(byteAt(e.text, end)) {
			e.replace(at, end, "*")
		}
		at = end
	}
	return e.result()
}
