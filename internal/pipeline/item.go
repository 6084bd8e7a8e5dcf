package pipeline

import (
	"tracefixd/internal/status/account"
	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/splice"
)

// item is a span, a fragment or a memo of a Request. Its strings are borrowed.
type item struct {
	traceID span.TraceID
	route   route
	origin  int // its position in Request.origins, or noOrigin
	record  string
	isPart  bool // or a memo
	verdict splice.Verdict
	labels  string

	// The rest is only for what counts as a span.
	isSpan, isRecalled, failed bool
	dialect                    string
	event                      string // for the account
	rank                       account.Rank
}

const noOrigin = -1

func memoItem(id span.TraceID, to route, record string) *item {
	return &item{traceID: id, route: to, origin: noOrigin, record: record, isPart: true}
}

// The fields of an item. The record comes last, and ends it.
const (
	itemTraceID = iota + 1
	itemRoute
	itemOrigin
	itemIsPart
	itemAction
	itemRule
	itemDemotedAction
	itemDemotedRule
	itemLabels
	itemIsSpan
	itemIsRecalled
	itemFailed
	itemDialect
	itemEvent
	itemRank
	itemRecord
)

func (it *item) append(b []byte) []byte {
	b = tagged.Text(b, itemTraceID, it.traceID[:])
	b = tagged.Uint(b, itemRoute, it.route)
	b = tagged.Uint(b, itemOrigin, it.origin)
	b = tagged.Flag(b, itemIsPart, it.isPart)
	b = tagged.Uint(b, itemAction, it.verdict.Action)
	b = tagged.Uint(b, itemRule, it.verdict.Rule)
	b = tagged.Uint(b, itemDemotedAction, it.verdict.DemotedAction)
	b = tagged.Uint(b, itemDemotedRule, it.verdict.DemotedRule)
	b = tagged.Text(b, itemLabels, it.labels)
	b = tagged.Flag(b, itemIsSpan, it.isSpan)
	b = tagged.Flag(b, itemIsRecalled, it.isRecalled)
	b = tagged.Flag(b, itemFailed, it.failed)
	b = tagged.Text(b, itemDialect, it.dialect)
	b = tagged.Text(b, itemEvent, it.event)
	b = tagged.Uint(b, itemRank, it.rank)
	b = tagged.Header(b, itemRecord, len(it.record))
	return append(b, it.record...)
}

// readItems appends the items in encoded, and lends them its strings.
func readItems(items []item, encoded string) []item {
	var it item
	for r := tagged.Read(encoded); r.Next(); {
		switch r.Number() {
		case itemTraceID:
			copy(it.traceID[:], r.Text())
		case itemRoute:
			it.route = route(r.Uint())
		case itemOrigin:
			it.origin = int(r.Uint())
		case itemIsPart:
			it.isPart = true
		case itemAction:
			it.verdict.Action = splice.Action(r.Uint())
		case itemRule:
			it.verdict.Rule = uint16(r.Uint())
		case itemDemotedAction:
			it.verdict.DemotedAction = splice.Action(r.Uint())
		case itemDemotedRule:
			it.verdict.DemotedRule = uint16(r.Uint())
		case itemLabels:
			it.labels = r.Text()
		case itemIsSpan:
			it.isSpan = true
		case itemIsRecalled:
			it.isRecalled = true
		case itemFailed:
			it.failed = true
		case itemDialect:
			it.dialect = r.Text()
		case itemEvent:
			it.event = r.Text()
		case itemRank:
			it.rank = account.Rank(r.Uint())
		case itemRecord:
			it.record = r.Text()
			items = append(items, it)
			it = item{}
		}
	}
	return items
}
