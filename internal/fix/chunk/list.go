package chunk

import (
	"cmp"
	"slices"

	"tracefixd/receiver"
	"tracefixd/receiver/saved"
)

// keyedList follows the lists that are members of a record, such as the traces in Jaeger's {"data": […]}.
// Its places count from the start of the record.
type keyedList struct {
	// header ends with the bracket of the record's first list.
	header int
	// item and comma are where the last whole element starts and ends, and next where the one after it starts.
	item, comma, next int
	isOpen            bool
}

// token takes a token that is directly in the record, or directly in one of its members.
func (l *keyedList) token(b byte, at, depth int) {
	switch {
	case depth == 1 && b == '[':
		*l = keyedList{header: cmp.Or(l.header, at+1), next: at + 1, isOpen: true}
	case depth == 1:
		*l = keyedList{header: l.header}
	case b == ',' && l.isOpen:
		l.item, l.comma, l.next = l.next, at, at+1
	}
}

// cutList cuts inside a record that is longer than a chunk, if that is a list of saved spans or traces.
// The rest of the list keeps the members that came before it. It returns nil if it cannot cut.
func (c *jsonCutter) cutList() (chunk []byte) {
	l, record := c.list, c.pending[c.latest.at:]
	if l.comma == 0 || len(record) < chunkSize || c.inArray || receiver.Recognize(record[l.item:l.comma]) != &saved.Format {
		return nil
	}
	chunk = slices.Concat(c.pending[:c.latest.at+l.comma], []byte("]}"))
	rest := slices.Delete(record, l.header, l.next)
	dropped := len(c.pending) - len(rest)
	c.pending = c.pending[:copy(c.pending, rest)]
	c.scanned, c.lastAt, c.latest = c.scanned-dropped, c.lastAt-dropped, boundary{}
	c.list = keyedList{header: l.header, next: l.header, isOpen: true}
	return chunk
}
