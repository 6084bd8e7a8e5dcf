package span

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"tracefixd/span/view"
)

// Why a span cannot be made valid.
var (
	ErrNoTraceID = errors.New("the trace id is missing or all zeros")
	ErrNoSpanID  = errors.New("the span id is missing or all zeros")
	ErrNoTime    = errors.New("there is neither a start nor an end time")
)

const unnamed = "unnamed"

// Tidy makes everything in s valid OTLP except its text, and notes what it
// changed in s.Repairs. Text waits for [Span.TidyText], after content is
// stripped, so that prompts are never scanned.
func (s *Span) Tidy() error {
	switch {
	case s.TraceID.IsZero():
		return ErrNoTraceID
	case s.ID.IsZero():
		return ErrNoSpanID
	case s.Start == 0 && s.End == 0:
		return ErrNoTime
	case s.Start == 0 || s.End == 0:
		// One with a status has ended, although it does not say when.
		if s.End == 0 && s.Status == StatusUnset {
			s.Repairs |= RepairUnended
		}
		s.Start = max(s.Start, s.End)
		s.End = s.Start
		s.Repairs |= RepairTime
	case s.End < s.Start:
		s.End = s.Start
		s.Repairs |= RepairEndTime
	}
	if s.Kind > KindConsumer {
		s.Kind = KindUnspecified
		s.Repairs |= RepairEnum
	}
	if s.Status > StatusError {
		s.Status = StatusUnset
		s.Repairs |= RepairEnum
	}
	if s.Status != StatusError {
		s.StatusMessage = ""
	}
	s.ParentElsewhere = !s.Parent.IsZero() && (s.ParentElsewhere || s.hasRemoteParent())
	s.Repairs |= tidyName(&s.Name) | tidyKeys(&s.Attrs)
	for i := range s.Events {
		e := &s.Events[i]
		s.Repairs |= tidyName(&e.Name) | tidyKeys(&e.Attrs)
		if e.Time == 0 {
			e.Time = s.Start
			s.Repairs |= RepairTime
		}
	}
	s.tidyLinks()
	return nil
}

// hasRemoteParent takes the entry to a service to have one, unless its flags say otherwise. Many SDKs set no flags.
func (s *Span) hasRemoteParent() bool {
	if s.Kind == KindServer || s.Kind == KindConsumer {
		return s.Flags&flagsParent != flagsLocalParent
	}
	return s.Flags&flagsParent == flagsRemoteParent
}

func (s *Span) tidyLinks() {
	before := len(s.Links)
	s.Links = slices.DeleteFunc(s.Links, func(l Link) bool { return l.TraceID.IsZero() || l.ID.IsZero() })
	if dropped := before - len(s.Links); dropped > 0 {
		s.DroppedLinks += uint32(dropped)
		s.Repairs |= RepairLink
	}
	for i := range s.Links {
		s.Repairs |= tidyKeys(&s.Links[i].Attrs)
	}
}

// TidyText replaces invalid UTF-8 in s and makes the keys of its nested maps unique.
func (s *Span) TidyText() {
	s.Repairs |= tidyText(&s.Name) | tidyText(&s.TraceState) | tidyText(&s.StatusMessage) | tidyList(&s.Attrs)
	for i := range s.Events {
		s.Repairs |= tidyText(&s.Events[i].Name) | tidyList(&s.Events[i].Attrs)
	}
	for i := range s.Links {
		s.Repairs |= tidyText(&s.Links[i].TraceState) | tidyList(&s.Links[i].Attrs)
	}
}

// Tidy makes o valid OTLP. Origins may share attribute lists, so it works on copies.
func (o *Origin) Tidy() {
	for _, text := range [...]*string{&o.ResourceSchema, &o.Scope, &o.ScopeVersion, &o.ScopeSchema} {
		tidyText(text)
	}
	for _, attrs := range [...]*Attrs{&o.Resource, &o.ScopeAttrs} {
		*attrs = attrs.clone()
		attrs.Tidy()
	}
}

// Tidy makes a valid OTLP, in place.
func (a *Attrs) Tidy() {
	tidyKeys(a)
	tidyList(a)
}

func (a Attrs) clone() Attrs {
	a = slices.Clone(a)
	for i := range a {
		a[i].Items = a[i].Items.clone()
	}
	return a
}

func tidyName(name *string) Repairs {
	if *name != "" {
		return 0
	}
	*name = unnamed
	return RepairName
}

// isASCII looks at eight bytes at a time, also at the end, where utf8.ValidString spends most on a short text.
func isASCII(text string) bool {
	var bits uint64
	b := view.Bytes(text)
	if len(b) < 8 {
		for _, c := range b {
			bits |= uint64(c)
		}
		return bits < utf8.RuneSelf
	}
	for bits = binary.LittleEndian.Uint64(b[len(b)-8:]); len(b) > 8; b = b[8:] {
		bits |= binary.LittleEndian.Uint64(b)
	}
	return bits&0x8080808080808080 == 0
}

func tidyText(text *string) Repairs {
	if isASCII(*text) || utf8.ValidString(*text) {
		return 0
	}
	*text = strings.ToValidUTF8(*text, "\uFFFD")
	return RepairText
}

// tidyList mends the text of a list whose keys are unique. Mending may make two of them equal.
func tidyList(list *Attrs) (repairs Repairs) {
	for i := range *list {
		repairs |= tidyText(&(*list)[i].Key)
	}
	if repairs != 0 {
		repairs |= tidyKeys(list)
	}
	return repairs | tidyValues(*list)
}

func tidyValues(attrs Attrs) (repairs Repairs) {
	for i := range attrs {
		switch a := &attrs[i]; a.Kind {
		case StringValue:
			repairs |= tidyText(&a.Str)
		case MapValue:
			repairs |= tidyKeys(&a.Items) | tidyList(&a.Items)
		case ArrayValue:
			repairs |= tidyValues(a.Items)
		default:
		}
	}
	return repairs
}

// tidyKeys drops empty keys and, of repeated ones, all but the last, as SDKs do.
func tidyKeys(list *Attrs) Repairs {
	const shortList = 48
	if len(*list) <= shortList && !hasBadKeys(*list) {
		return 0
	}
	attrs, last := *list, lastUses.Get().(map[string]int)
	for i := range attrs {
		last[attrs[i].Key] = i
	}
	kept := 0
	for i := range attrs {
		if attrs[i].Key != "" && (len(last) == len(attrs) || last[attrs[i].Key] == i) {
			attrs[kept] = attrs[i]
			kept++
		}
	}
	clear(last)
	if len(attrs) <= maxPooledKeys {
		lastUses.Put(last)
	}
	*list = attrs[:kept]
	if kept == len(attrs) {
		return 0
	}
	return RepairKeys
}

// hasBadKeys reports whether one is empty or repeated. It looks back only from the keys that have the length of an earlier one.
func hasBadKeys(attrs Attrs) bool {
	var lengths uint64
	for i := range attrs {
		key := attrs[i].Key
		bit := uint64(1) << (len(key) % 64)
		if key == "" || lengths&bit != 0 && attrs[:i].Get(key) != nil {
			return true
		}
		lengths |= bit
	}
	return false
}

// Clearing a map takes time in proportion to its largest size, so only small ones are reused.
const maxPooledKeys = 4096

var lastUses = sync.Pool{New: func() any { return map[string]int{} }}
