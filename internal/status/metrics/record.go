package metrics

import (
	"time"

	"github.com/cespare/xxhash/v2"

	"tracefixd/span"
)

// record is what tells whether two spans are of one call. It is stored on disk.
type record struct {
	Start, End uint64
	Subject    subject
	// These are hashes. Name is that of an agent, and Response the id of a model's response. Either may be 0.
	Trace, Service, Scope, Name, Response uint32
	// Input, Uncached and Output are as reported, if HasInput.
	Input, Uncached, Output uint32
	Family                  span.Family
	HasInput, Failed        bool
	// IsClients says that a provider's client has reported it, or an instrumentation of one.
	IsClients bool
	// IsMeasured says that the histograms have it.
	IsMeasured bool
}

// subject is one of these, or else hashes an operation and its tool.
type subject uint32

const (
	arrivedCall subject = iota // a model call that has come, and is yet to be counted
	modelCall
	agentRun
	otherSubjects
)

func hashOf(text string) uint32 { return uint32(xxhash.Sum64String(text)) }

func newRecord(of subject, service string, trace span.TraceID, o *span.Outline, tokens *span.Tokens) record {
	input, cached := tokens.Get(span.Input), tokens.Get(span.CacheRead)+tokens.Get(span.CacheWrite)
	return record{
		Start: o.Start, End: o.End, Failed: o.Failed, Subject: of,
		Trace: uint32(xxhash.Sum64(trace[:])), Service: hashOf(service[:min(len(service), longestLabel)]),
		Scope: tokens.Scope, Response: tokens.Response, Family: tokens.Family,
		Input: uint32(input), Uncached: uint32(input - cached), Output: uint32(tokens.Get(span.Output)),
		HasInput: of <= modelCall && tokens.Has(span.Input), IsClients: tokens.IsExact || tokens.WrapsClient,
	}
}

func recordOf(encodedLabels string, packed span.Borrowed, isMeasured bool) record {
	labels := readLabels(encodedLabels)
	operation := labels[labelOperation]
	of, name := modelCall, uint32(0)
	switch histogram := durations[operation]; {
	case histogram == agentDuration:
		of, name = agentRun, hashOf(labels[labelAgent])
	case histogram != inferenceDuration && operation != "":
		of = max(subject(hashOf(operation)*31+hashOf(labels[labelTool])), otherSubjects)
	}
	outline, details := packed.OutlineAndDetails()
	r := newRecord(of, labels[labelService], details.TraceID(), &outline, new(details.Tokens()))
	r.Name, r.IsMeasured = name, isMeasured && operation != ""
	return r
}

const (
	// near is how far apart two tracers' callbacks for the end of a call may run.
	near = uint64(25 * time.Millisecond)
	// far is for a start, at which a tracer may set itself up, and for the end of a call that its counts identify.
	far = uint64(250 * time.Millisecond)
)

// reach returns how far from its own end that of another span of the call may be.
func (r *record) reach() uint64 {
	if r.Subject <= modelCall {
		return far
	}
	return near
}

func gap(a, b uint64) uint64 { return max(a, b) - min(a, b) }

func (r *record) distance(other *record) uint64 {
	return gap(r.Start, other.Start) + gap(r.End, other.End)
}

// mayBe reports whether nothing speaks against two spans being of one call.
func (r *record) mayBe(other *record) bool {
	switch {
	case r.Subject != other.Subject || gap(r.End, other.End) > r.reach() || r.Start >= other.End || other.Start >= r.End:
		return false
	case r.Family.Contradicts(other.Family) || r.Trace == other.Trace && r.Name != other.Name:
		return false
	case !r.HasInput || !other.HasInput:
		return r.Subject != modelCall || r.Failed == other.Failed
	}
	sameInput := r.Input == other.Input || r.Input == other.Uncached || r.Uncached == other.Input || r.Uncached == other.Uncached
	lacksResponse := r.Response == 0 || other.Response == 0
	return sameInput && (r.hasResponseOf(other) || lacksResponse && r.Output == other.Output)
}

func (r *record) hasResponseOf(other *record) bool {
	return r.Response != 0 && r.Response == other.Response
}

// isPartOf reports whether two spans that may be of one call share it out within a trace, as where one has only the cache counts.
func (r *record) isPartOf(other *record) bool {
	return r.Trace == other.Trace && (!r.IsMeasured || !other.IsMeasured)
}

// isTwinOf reports whether two spans that may be of one call are two tracers' own accounts of it.
// areRelated says that their services are known to be one process, so that less will do as proof.
func (r *record) isTwinOf(other *record, areRelated bool) bool {
	coincide := gap(r.Start, other.Start) <= far && gap(r.End, other.End) <= near
	switch {
	case r.Scope == other.Scope:
		return false
	case r.HasInput && other.HasInput:
		return r.Trace != other.Trace && (coincide || r.hasResponseOf(other) || areRelated && (r.IsClients || other.IsClients))
	}
	return areRelated && coincide
}
