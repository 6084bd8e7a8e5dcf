package pipeline

import (
	"tracefixd/internal/status/account"
	"tracefixd/span"
	"tracefixd/span/view"
	"tracefixd/splice"
)

// item is a span, a fragment or a memo of a Request. Its strings are borrowed.
type item struct {
	itemHead
	record, labels string
	// These are only for what counts as a span. The event is for the account.
	dialect, event string
}

// itemHead holds no pointers, so that a chunk can take it as bytes.
type itemHead struct {
	traceID span.TraceID
	origin  int32 // its position in Request.origins, or noOrigin
	verdict splice.Verdict
	route   route
	isPart  bool // or a memo

	isSpan, isRecalled, failed bool
	// isClientsOwn says that it is the root of a trace that a provider's client has started.
	isClientsOwn bool
	rank         account.Rank
	// lengths are those of the texts, which follow the head in a chunk.
	lengths [4]uint32
}

const noOrigin = -1

func memoItem(id span.TraceID, to route, record string) *item {
	return &item{itemHead: itemHead{traceID: id, route: to, origin: noOrigin, isPart: true}, record: record}
}

func (it *item) texts() [4]*string {
	return [...]*string{&it.record, &it.labels, &it.dialect, &it.event}
}

func (it *item) append(b []byte) []byte {
	for i, text := range it.texts() {
		it.lengths[i] = uint32(len(*text))
	}
	b = append(b, view.Raw(&it.itemHead)...)
	for _, text := range it.texts() {
		b = append(b, *text...)
	}
	return b
}

// readItems appends the items in encoded, and lends them its strings.
func readItems(items []item, encoded string) []item {
	for encoded != "" {
		items = append(items, item{})
		it := &items[len(items)-1]
		encoded = encoded[copy(view.Raw(&it.itemHead), encoded):]
		for i, text := range it.texts() {
			*text, encoded = encoded[:it.lengths[i]], encoded[it.lengths[i]:]
		}
	}
	return items
}
