package metrics

import (
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"tracefixd/semconv/price"
	"tracefixd/span"
)

// record is what tells whether two spans are of one call. It is stored on disk.
type record struct {
	Start, End uint64
	Subject    subject
	// These are hashes. Name is that of a model or an agent, and Response the id of a model's response. Either is 0 if there is none.
	Trace, Service, Scope, Name, Response uint32
	// Input, Uncached and Output are as reported, if HasInput.
	Input, Uncached, Output uint32
	HasInput, Failed        bool
	// IsClients says that a provider's client has reported it, or an instrumentation of one.
	IsClients bool
	// IsMeasured says that the histograms have it.
	IsMeasured bool
}

// subject is one of these, or else hashes an operation and its tool.
type subject uint32

const (
	modelCall subject = iota
	agentRun
	otherSubjects
)

func hashOf(text string) uint32 {
	if text == "" {
		return 0
	}
	return uint32(xxhash.Sum64String(text))
}

// plainModel drops what only some tracers put around a model's name.
func plainModel(name string) string {
	return price.WithoutDate(name[strings.LastIndexByte(name, '/')+1:])
}

func newRecord(labels *[labelCount]string, trace span.TraceID, o *span.Outline, tokens *span.Tokens) record {
	input, cached := tokens.Get(span.Input), tokens.Get(span.CacheRead)+tokens.Get(span.CacheWrite)
	service, operation := labels[labelService], labels[labelOperation]
	r := record{
		Start: o.Start, End: o.End, Failed: o.Failed, IsClients: tokens.IsExact || tokens.WrapsClient,
		Trace: uint32(xxhash.Sum64(trace[:])), Service: hashOf(service[:min(len(service), longestLabel)]), Scope: tokens.Scope,
		Input: uint32(input), Uncached: uint32(input - cached), Output: uint32(tokens.Get(span.Output)), HasInput: tokens.Has(span.Input),
		Response: tokens.Response,
	}
	switch histogram := durations[operation]; {
	case histogram == agentDuration:
		r.Subject, r.Name = agentRun, hashOf(labels[labelAgent])
	case o.IsLLM || histogram == inferenceDuration || operation == "":
		r.Subject, r.Name = modelCall, hashOf(plainModel(labels[labelModel]))
	default:
		r.Subject = max(subject(hashOf(operation)*31+hashOf(labels[labelTool])), otherSubjects)
	}
	return r
}

const (
	// usually and atMost are how far apart two tracers' callbacks for one event run.
	usually, atMost = uint64(2 * time.Millisecond), uint64(25 * time.Millisecond)
	// settingUp is what a tracer may take as its first run starts.
	settingUp = uint64(250 * time.Millisecond)
)

func (r *record) distance(other *record) uint64 {
	return span.Gap(r.Start, other.Start) + span.Gap(r.End, other.End)
}

// isLike reports whether two spans could be of one call, by their times and by all that both report.
func (r *record) isLike(other *record) bool {
	switch {
	case r.Subject != other.Subject || r.Failed != other.Failed || !r.hasTimesOf(other):
		return false
	case r.Subject == agentRun: // tracers name a run differently, but in one trace another name is another agent
		return r.Trace != other.Trace || r.Name == other.Name
	case r.hasResponseOf(other):
		return r.hasInputOf(other)
	case r.Response != 0 && other.Response != 0, r.Name != other.Name && r.Name != 0 && other.Name != 0:
		return false
	}
	return !r.HasInput || !other.HasInput || r.hasInputOf(other) && r.Output == other.Output
}

func (r *record) hasTimesOf(other *record) bool {
	if span.Gap(r.End, other.End) > atMost || r.Start >= other.End || other.Start >= r.End {
		return false
	}
	switch starts := span.Gap(r.Start, other.Start); {
	case r.Subject == agentRun:
		return starts <= settingUp
	case r.HasInput && other.HasInput && (r.IsClients || other.IsClients): // a framework prepares the request first
		return true
	default:
		return starts <= atMost
	}
}

// hasInputOf takes the cache from one input or both, if need be.
func (r *record) hasInputOf(other *record) bool {
	return r.Input == other.Input || r.Input == other.Uncached || r.Uncached == other.Input || r.Uncached == other.Uncached
}

func (r *record) hasResponseOf(other *record) bool {
	return r.Response != 0 && r.Response == other.Response
}
