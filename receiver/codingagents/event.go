package codingagents

import (
	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// Keys that spans are given.
const (
	keyOperation      = "gen_ai.operation.name"
	keyConversation   = "gen_ai.conversation.id"
	keyProvider       = "gen_ai.provider.name"
	keyAgentName      = "gen_ai.agent.name"
	keyAgentID        = "gen_ai.agent.id"
	keyCallID         = "gen_ai.tool.call.id"
	keyHTTPStatus     = "http.response.status_code"
	keyDialect        = span.OwnPrefix + "dialect"
	keyOriginalName   = span.OwnPrefix + "original_name"
	keyPurpose        = span.OwnPrefix + "purpose"
	keyApproval       = span.OwnPrefix + "approval.decision"
	keyApprovalSource = span.OwnPrefix + "approval.source"
)

// kind is what an event tells of. The numbers are stored on disk.
type kind uint8

const (
	kindRun     kind = iota // a turn, or a subagent's work on one task
	kindModel               // an attempt at a model call
	kindTool                // a tool call
	kindSession             // the session as a whole
)

var operations = [...]*decode.Operation{&decode.InvokeAgent, &decode.Chat, &decode.ExecuteTool, &decode.InvokeAgent}

// source is a way of telling of a call. A call has one event of each at most, and any number of notes.
// The numbers are stored on disk, and give the order in which events are matched.
type source uint8

const (
	logStart source = iota
	spanStart
	logEnd
	spanEnd
	note // a detail, such as an approval
)

// trait is something that is true of an event, and so of its call. The bits are stored on disk.
type trait uint32

const (
	isLogged    trait = 1 << iota // it came in a log record
	isComplete                    // no more need come
	lacksStart                    // it ends the latest call that has begun
	keepsIDs                      // its fragment is a span that keeps its ids
	endsTurn                      // the run's end is that of the turn
	isAside                       // the model call, or the whole session, serves no prompt
	isUtility                     // the model call calls no tools
	spawns                        // the tool starts a subagent
	wraps                         // the tool runs other tools
	isWrapped                     // and this is one of those
	lacksAgent                    // the tool may be a subagent's
	isAnonymous                   // agent names a type of subagent, not one of them

	// The Mender sets these on what it has sent.
	hasTokens
	hasFailed
	isAmended // late events have come
)

// event is what one record says about one run or call.
type event struct {
	kind   kind
	source source
	traits trait
	// product names the coding agent. agent is the id of a subagent, and empty for the main one.
	product, session, agent string
	// related is, for a tool, the end of the id of the subagent that it started, and for a session, the one that started it.
	related string
	// Events of one call have the same id, or the same own span, or else the same key and about the same time.
	id, span, key span.ID
	// turn is the agent's id for the turn, if it has one. trace is the agent's own.
	turn  span.ID
	trace span.TraceID
	// stamp is the same when the record is sent again.
	stamp      span.ID
	start, end uint64
	// hops counts the sessions that have passed it on.
	hops uint8

	// part is its fragment: the span that it would give alone.
	part *span.Span
}

func (e *event) facts(f *decode.Facts) {
	decode.Int(f, "kind", &e.kind)
	decode.Int(f, "source", &e.source)
	decode.Int(f, "traits", &e.traits)
	f.Str("product", &e.product)
	f.Str("session", &e.session)
	f.Str("agent", &e.agent)
	f.Str("related", &e.related)
	f.ID("id", &e.id)
	f.ID("span", &e.span)
	f.ID("key", &e.key)
	f.ID("turn", &e.turn)
	f.Bytes("trace", e.trace[:])
	f.ID("stamp", &e.stamp)
	decode.Int(f, "start", &e.start)
	decode.Int(f, "end", &e.end)
	decode.Int(f, "hops", &e.hops)
}

func (e *event) is(t trait) bool { return e.traits&t != 0 }

func (e *event) mark(t trait, isTrue bool) {
	if isTrue {
		e.traits |= t
	}
}

// group is that of its session. An event that does not know its session waits with its trace, to find out.
func (e *event) group() decode.Group {
	if e.session == "" {
		return traceGroup(e.trace)
	}
	return decode.Group{Mender: Mender, Key: decode.HashID(e.product, e.session)}
}

// hold has the event wait in its group, and sets the timers that it calls for.
func (e *event) hold(sink decode.Sink, position int) {
	group := e.group()
	switch {
	case e.session == "" && e.kind == kindRun: // which spans the sightings of its subagents too
		sink.Memo(group.Address(decode.NewTimer(span.WaitMoment), false))
	case e.kind != kindRun || e.agent != "" || e.source == note:
	case e.is(endsTurn):
		endTurns(sink, group, e.end+1)
	default:
		endTurns(sink, group, e.start)
	}
	e.wait(sink, position, span.WaitSilence)
}

func (e *event) wait(sink decode.Sink, position int, wait span.Wait) {
	e.group().Enter(e.part, wait, e.facts)
	e.part.Part.Trigger = e.kind == kindSession && e.related != "" || e.session == "" && e.kind != kindRun
	sink.Span(position, e.part)
}

// hashOf returns the zero id for no text.
func hashOf(text string) span.ID {
	if text == "" {
		return span.ID{}
	}
	return decode.HashID(text)
}
