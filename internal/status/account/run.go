package account

import (
	"cmp"
	"strings"
	"time"

	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/splice"
)

// Run is the summary of a trace, sampled or not. It is whole however much of the trace's account is forgotten.
type Run struct {
	ID span.TraceID
	// Began tells apart the runs that have had one id, more than splice.remember apart.
	Began time.Duration
	Heading
	Conversation string
	splice.Sums
	Start, End uint64
	State      State
	// Position is that of the latest entry that queued spans.
	Position uint64
	// Changed is when a span last came or went, in Unix seconds.
	Changed int64
}

type runKey struct {
	id    span.TraceID
	began time.Duration
}

func (r *Run) key() runKey { return runKey{r.ID, r.Began} }

// State is a set of facts about a run.
type State uint8

// The facts. The numbers are stored on disk.
const (
	HasAI State = 1 << iota
	Open        // its top has not come
	// Late says that it had ended before its latest change, so that more may follow.
	Late
	HasSampled
	HasUnsampled
	HasWaiting
	// Provisional says that it has no trace yet, so that its id only names the group in which its records wait.
	// It is listed while it is open. Then its trace takes its place.
	Provisional
)

// Is reports whether the run has any of the given facts.
func (r *Run) Is(facts State) bool { return r.State&facts != 0 }

// Duration is the time from the first start to the last end, in nanoseconds.
func (r *Run) Duration() uint64 { return max(r.End, r.Start) - r.Start }

// Tokens adds up the input and the output.
func (r *Run) Tokens() uint64 { return uint64(r.Input) + uint64(r.Output) }

// Heading is the part of a summary that only the account needs. A trace keeps it in its state.
type Heading struct {
	Title, Service string
	// Received counts the spans that have come, repeats included. It shows when the account lacks some.
	Received   int64
	IsRecalled bool

	// The title is from a span of that rank and start.
	rank       Rank
	titleStart uint64
}

// Rank says how well a span stands for its run.
type Rank uint8

const (
	rankOther Rank = iota + 1
	rankTop
	rankAI
	rankNamesAgent
	rankAgent
)

// Rank returns the span's rank.
func (a *Arrival) Rank() Rank {
	switch {
	case a.Type == span.TypeAgent:
		return rankAgent
	case a.Agent != "":
		return rankNamesAgent
	case a.Type == span.TypeLLM, a.Type == span.TypeTool, a.Type == span.TypeMCP, a.Type == span.TypeMedia, a.Tokens.Reported != 0:
		return rankAI
	case a.Parent.IsZero() || a.ParentElsewhere:
		return rankTop
	}
	return rankOther
}

// HasAI reports whether an agent, a call of a model or a tool, or any usage has come. Steps alone are only plumbing.
func (h *Heading) HasAI() bool { return h.rank >= rankAI }

// Offer takes the title from the event of a span's arrival, if that stands better for the run, and reports so.
// Of several agents, the outermost wins.
func (h *Heading) Offer(rank Rank, event string) (isTaken bool) {
	if rank <= h.rank && rank != rankAgent {
		return false
	}
	outer := tagged.Read(event)
	outer.Next()
	ref, rest := readRef(outer.Text())
	if rank == h.rank && ref.Start > h.titleStart {
		return false
	}
	h.rank, h.titleStart = rank, ref.Start
	var title, service string
	for r := tagged.Read(rest[arrivalFields:]); r.Next() && r.Number() <= spanAgent; {
		switch r.Number() {
		case spanName, spanAgent:
			title = r.Text()
		case spanService:
			service = r.Text()
		}
	}
	setText(&h.Title, title)
	setText(&h.Service, service)
	return true
}

func setText(kept *string, view string) {
	if *kept != view {
		*kept = strings.Clone(view)
	}
}

// The fields of a Run, of which the first are its Heading's.
const (
	runReceived = iota + 1
	runIsRecalled
	runTitle
	runService
	runRank
	runTitleStart
	runID
	runBegan
	runConversation
	runSums
	runStart
	runLength
	runState
	runPosition
	runChanged
)

// Append encodes the counts of h, and its title too if asked.
func (h *Heading) Append(b []byte, withTitle bool) []byte {
	b = tagged.Uint(b, runReceived, h.Received)
	b = tagged.Flag(b, runIsRecalled, h.IsRecalled)
	if withTitle && h.rank > 0 {
		b = tagged.Text(b, runTitle, h.Title)
		b = tagged.Text(b, runService, h.Service)
		b = tagged.Uint(b, runRank, h.rank)
		b = tagged.Fixed64(b, runTitleStart, h.titleStart)
	}
	return b
}

// Apply adds what Append wrote.
func (h *Heading) Apply(message string) {
	run := Run{Heading: *h}
	run.Read(message)
	*h = run.Heading
	h.Title, h.Service = strings.Clone(h.Title), strings.Clone(h.Service)
}

// append encodes r as a record.
func (r *Run) append(b []byte) []byte {
	b, start := tagged.Begin(b, recordRun)
	b = tagged.Text(b, runID, r.ID[:])
	b = tagged.Uint(b, runBegan, r.Began)
	b = r.Heading.Append(b, false)
	b = tagged.Text(b, runTitle, r.Title)
	b = tagged.Text(b, runService, r.Service)
	b = tagged.Text(b, runConversation, Shortened(r.Conversation))
	b = r.Sums.Append(b, runSums)
	b = tagged.Fixed64(b, runStart, cmp.Or(r.Start, r.titleStart))
	b = tagged.Uint(b, runLength, r.End-min(r.Start, r.End))
	b = tagged.Uint(b, runState, r.State)
	b = tagged.Uint(b, runPosition, r.Position)
	b = tagged.Uint(b, runChanged, r.Changed)
	return tagged.End(b, start)
}

// Read adds the fields of a message to r. Its texts are views into that.
func (r *Run) Read(message string) {
	for f := tagged.Read(message); f.Next(); {
		switch f.Number() {
		case runReceived:
			r.Received = int64(f.Uint())
		case runIsRecalled:
			r.IsRecalled = true
		case runTitle:
			r.Title = f.Text()
		case runService:
			r.Service = f.Text()
		case runRank:
			r.rank = Rank(f.Uint())
		case runTitleStart:
			r.titleStart = f.Fixed64()
		case runID:
			copy(r.ID[:], f.Text())
		case runBegan:
			r.Began = time.Duration(f.Uint())
		case runConversation:
			r.Conversation = f.Text()
		case runSums:
			r.Sums.Read(f.Text())
		case runStart:
			r.Start, r.End = f.Fixed64(), f.Fixed64()
		case runLength:
			r.End += f.Uint()
		case runState:
			r.State = State(f.Uint())
		case runPosition:
			r.Position = f.Uint()
		case runChanged:
			r.Changed = int64(f.Uint())
		}
	}
}
