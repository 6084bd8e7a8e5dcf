package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"tracefixd/internal/status/account"
	"tracefixd/span"
)

// Tone is how a note stands out.
type Tone uint8

// The tones.
const (
	Quiet   Tone = iota
	Removed      // the span is not sent
	Changed      // it is sent, but not as it came or not as the rules say
	Warning
	Failure
)

func (t Tone) String() string {
	return [...]string{"quiet", "removed", "changed", "warning", "failure"}[t]
}

// Note is a remark on a row. Its texts are safe to print.
type Note struct {
	Tone Tone
	// Label is a few words; Detail may be long or empty.
	Label, Detail string
}

var keptReasons = [len(span.KeptNames)]string{
	span.KeptPinned:    "pinned, as a child was already sent under it",
	span.KeptRoot:      "it is a root that has, or may get, several children",
	span.KeptUsage:     "no other span could take its token counts",
	span.KeptLongLived: "it lasted so long that children sent under it may be forgotten",
	span.KeptFailure:   "it failed, and no span above it still waited to record that",
}

// Orphan labels a row whose parent is not in its view.
const Orphan = "orphan"

// Marks returns what a reader of the tree must know of the row: a failure, or a parent that is not above it.
func (r *Row) Marks() (notes []Note) {
	if r.Failed {
		notes = append(notes, Note{Tone: Failure, Label: "failed"})
	}
	switch {
	case r.Loop:
		notes = append(notes, Note{Warning, "loop", "its parent is itself or below it"})
	case r.Missing.IsZero():
	case r.ParentElsewhere:
		notes = append(notes, Note{Quiet, "remote parent", r.Missing.String()})
	default:
		notes = append(notes, Note{Warning, Orphan, "parent " + r.Missing.String() + " not seen"})
	}
	if r.Depth > maxIndent {
		notes = append(notes, Note{Tone: Quiet, Label: "depth " + strconv.Itoa(r.Depth)})
	}
	return notes
}

// Account returns the row's Marks, and all that was done to its span.
func (r *Row) Account() []Note {
	notes := r.Marks()
	if fate := r.fate(); fate.Label != "" {
		notes = append(notes, fate)
	}
	if r.Recalled != "" {
		notes = append(notes, Note{Changed, "recalled", "by sampler.keep." + Escape(r.Recalled)})
	}
	if copies := r.Copies; copies > 0 && (r.Fate != account.Duplicate || copies > 1) {
		notes = append(notes, Note{Tone: Removed, Label: Plural(copies, "duplicate") + " dropped"})
	}
	if r.MergedCopies > 0 {
		notes = append(notes, Note{Tone: Removed, Label: Plural(r.MergedCopies, "repeat") + " merged"})
	}
	if r.Repairs != 0 {
		notes = append(notes, Note{Changed, "repaired", strings.Join(r.Repairs.Names(), ", ")})
	}
	if len(r.Stripped) > 0 {
		notes = append(notes, Note{Quiet, "stripped", Escape(strings.Join(keyFamilies(r.Stripped), ", "))})
	}
	return notes
}

// fate has no label for a span that was simply sent.
func (r *Row) fate() Note {
	switch r.Fate {
	case account.Sent:
		if r.Kept == span.NotKept {
			return Note{}
		}
		return Note{Changed, "kept against " + ruleName(r.Rule), keptReasons[r.Kept]}
	case account.Spliced, account.Pruned:
		return Note{Tone: Removed, Label: r.Fate.String() + " by " + ruleName(r.Rule)}
	case account.Waiting:
		return Note{Warning, "waiting", "in case more of its trace comes"}
	case account.Parked:
		return Note{Warning, "parked", "unsampled, in case sampler.keep wants its run"}
	case account.Duplicate:
		return Note{Removed, "duplicate", "of a span received earlier"}
	case account.Rejected:
		return Note{Failure, "rejected", Escape(r.Rejection)}
	case account.Unrecorded:
		return Note{Warning, r.Fate.String(), "it no longer waits, and the history lacks why"}
	case account.Merged:
		return Note{Removed, "merged", "into another span"}
	}
	return Note{Tone: Removed, Label: r.Fate.String()}
}

func ruleName(rule account.Rule) string {
	if rule.Number == 0 {
		return "a rule"
	}
	return "rule " + strconv.Itoa(rule.Number)
}

// Legend spells out the rules that the account of a trace names, as they were when they matched.
func Legend(t *account.Trace) (notes []Note) {
	named := map[account.Rule]bool{}
	for _, s := range t.Spans {
		if s.Rule.Text != "" && (s.Fate != account.Sent || s.Kept != span.NotKept) {
			named[s.Rule] = true
		}
	}
	byNumber := func(a, b account.Rule) int {
		return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Text, b.Text))
	}
	for _, rule := range slices.SortedFunc(maps.Keys(named), byNumber) {
		notes = append(notes, Note{Removed, ruleName(rule), Escape(rule.Text)})
	}
	return notes
}

// keyFamilies lists each key once, and the keys of a flattened list, such as messages.0.role, as one: messages.*.
func keyFamilies(keys []string) (families []string) {
	seen := map[string]bool{}
	for _, key := range keys {
		at := 0
		for part := range strings.SplitSeq(key, ".") {
			if at > 0 && part != "" && strings.Trim(part, "0123456789") == "" {
				key = key[:at] + "*"
				break
			}
			at += len(part) + 1
		}
		if !seen[key] {
			seen[key], families = true, append(families, key)
		}
	}
	return families
}

// Outcome counts the spans of a trace by fate, such as "10 sent" and "4 spliced". sent is the word for the first.
func Outcome(t *account.Trace, sent string) (notes []Note) {
	var counts [account.Unrecorded + 1]int
	for _, s := range t.Spans {
		counts[account.Merged] += s.MergedCopies
		if counts[account.Duplicate] += s.Copies; s.Fate != account.Duplicate {
			counts[s.Fate]++
		}
	}
	tones := [len(counts)]Tone{Warning, Quiet, Removed, Removed, Removed, Removed, Removed, Warning, Failure, Warning}
	for fate, count := range counts {
		name := account.Fate(fate).String()
		if account.Fate(fate) == account.Sent {
			name = sent
		}
		if count > 0 {
			notes = append(notes, Note{Tone: tones[fate], Label: fmt.Sprint(count, " ", name)})
		}
	}
	return notes
}
