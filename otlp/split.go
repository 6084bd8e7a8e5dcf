package otlp

import (
	"slices"

	"tracefixd/span/tagged"
	"tracefixd/span/view"
)

// Split divides the items evenly among at most parts records. Each item keeps its resource and scope.
// Those that cannot be read are in none.
func (r *Record) Split(parts int) (result []Record) {
	each := (r.Count + parts - 1) / parts
	for from := 0; from < r.Count; from += each {
		s := selection{from: from, to: from + each}
		request := s.appendFields(nil, view.String(r.Request), services[r.Signal].lists)
		if s.taken > 0 {
			result = append(result, Record{Signal: r.Signal, Request: request, Count: s.taken, Policy: r.Policy})
		}
	}
	return result
}

// selection copies a range of a request's items.
type selection struct {
	from, to    int
	seen, taken int
}

// appendFields copies a message without the items outside the range, and without the messages that this empties.
// lists has, for each depth, the fields that lead to the items.
func (s *selection) appendFields(b []byte, message string, lists [][]tagged.Number) []byte {
	start := 0
	for r := tagged.Read(message); r.Next(); start = len(message) - r.Remaining() {
		field := message[start : len(message)-r.Remaining()]
		switch {
		case !slices.Contains(lists[0], r.Number()):
			b = append(b, field...)
		case len(lists) == 1:
			if s.from <= s.seen && s.seen < s.to {
				b = append(b, field...)
				s.taken++
			}
			s.seen++
		default:
			taken := s.taken
			longer, inner := tagged.Begin(b, r.Number())
			longer = s.appendFields(longer, r.Text(), lists[1:])
			if s.taken > taken {
				b = tagged.End(longer, inner)
			}
		}
	}
	return b
}
