package codingagents

import (
	"tracefixd/receiver/decode"
	"tracefixd/span"
)

// Keys that spans are given.
const (
	keyOperation      = "gen_ai.operation.name"
	keyProvider       = "gen_ai.provider.name"
	keyModel          = "gen_ai.request.model"
	keyAgentName      = span.KeyAgentName
	keyAgentID        = "gen_ai.agent.id"
	keyCallID         = "gen_ai.tool.call.id"
	keyHTTPStatus     = "http.response.status_code"
	keyDialect        = span.KeyDialect
	keyOriginalName   = span.KeyOriginalName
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
	fails                         // the call failed
	succeeds                      // it is known not to have
	isAttempt                     // it is a failed HTTP request of a model call
	isGuess                       // it shows that a tool ran, but not which call that was
	isFirst                       // the run began with its session, which may be one that another has started

	// The Mender sets these on a turn.
	isTraced   // its model calls are all in one trace of the agent's
	inOwnTrace // it is sent in that trace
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

	// name is that of a tool that wraps others, or what the events of a subagent call it.
	name string

	// part is its fragment: the span that it would give alone. It is nil in an event that is only remembered.
	part *span.Span
	// Of the events of a call, the one that leads has what was sent.
	sending
}

// sending is what has been sent of a run or call.
type sending struct {
	// sentTrace and sentID are set once a span has named it as its parent, or it has been sent.
	sentTrace span.TraceID
	sentID    span.ID
	state     sendingState
	reported  span.CounterSet
}

// sendingState is stored on disk.
type sendingState uint8

const (
	notSent sendingState = iota
	sent
	sentAsFailed
)

func (s *sending) isSent() bool { return s.state != notSent }

// fields lists what is stored of an event. A node or a sighting adds its own, from 32 on.
func (e *event) fields(c *codec) {
	duration := e.end - e.start
	number(c, 1, &e.kind)
	number(c, 2, &e.source)
	number(c, 3, &e.traits)
	number(c, 4, &e.start)
	number(c, 5, &duration)
	c.id(6, e.stamp[:])
	c.id(7, e.id[:])
	c.id(8, e.span[:])
	c.id(9, e.key[:])
	c.id(10, e.turn[:])
	c.id(11, e.sentID[:])
	number(c, 12, &e.reported)
	number(c, 13, &e.state)
	c.text(14, &e.agent)
	c.text(15, &e.product)
	c.text(16, &e.session)
	c.text(17, &e.related)
	c.text(18, &e.name)
	c.id(19, e.trace[:])
	c.id(20, e.sentTrace[:])
	number(c, 21, &e.hops)
	e.end = e.start + duration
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
	group, opens := e.group(), false
	switch {
	case e.session == "" && e.kind == kindRun: // which spans the sightings of its subagents too
		sink.Memo(group.Address(decode.NewTimer(span.WaitMoment), false))
	case e.kind != kindRun || e.agent != "" || e.source == note:
	case e.is(endsTurn):
		endTurns(sink, group, e.end+1)
	default:
		endTurns(sink, group, e.start)
		opens = true
	}
	wait := span.WaitSilence
	if e.session == "" {
		wait = span.WaitLong
	}
	e.enter(wait)
	if opens {
		e.part.Part.Opens = e.product
		e.part.Attrs.Set(span.KeyConversation, span.Str(e.session))
	}
	sink.Span(position, e.part)
}

// enter makes the event's fragment one of its group.
func (e *event) enter(wait span.Wait) {
	e.group().Enter(e.part, wait, encode(e.fields))
	e.part.Part.Trigger = e.kind == kindSession && e.related != "" || e.session == "" && e.kind != kindRun
}

// hashOf returns the zero id for no text.
func hashOf(text string) span.ID {
	if text == "" {
		return span.ID{}
	}
	return decode.HashID(text)
}
