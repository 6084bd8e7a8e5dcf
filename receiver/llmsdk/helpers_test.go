package llmsdk

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"tracefixd/receiver/decode"
	"tracefixd/receiver/decode/decodetest"
	"tracefixd/receiver/otlpin"
	"tracefixd/span"
)

const samples = "../../testdata/producers/llm-sdk/"

// anyForm reads the OTLP form too, as the daemon's two routes together do.
func anyForm() decode.Format {
	otlp, _ := otlpin.Formats(otlpin.Diversion{Scope: Scope, New: func() otlpin.Collector { return new(Export) }})
	format := Format
	format.Decode = func(body []byte, options decode.Options, sink decode.Sink) error {
		if strings.HasPrefix(string(body[:min(len(body), 20)]), `{"resourceSpans"`) {
			return otlp.Decode(body, options, sink)
		}
		return Format.Decode(body, options, sink)
	}
	return format
}

func daemon(t testing.TB) *decodetest.Daemon { return decodetest.New(t, anyForm()) }

func sample(t testing.TB, name string) []byte { return decodetest.Read(t, samples+name) }

func attr(s *span.Span, key string) string {
	if value := s.Attrs.Get(key); value != nil {
		return value.Text()
	}
	return ""
}

// label gives A for an agent, L with its input tokens, a tool's name, h for http, and "~" for ambiguous.
func label(s *span.Span) string {
	text := s.Type.String()
	switch s.Type {
	case span.TypeAgent:
		text = "A"
	case span.TypeLLM:
		text = "L" + attr(s, "gen_ai.usage.input_tokens")
	case span.TypeTool:
		text = cmp.Or(attr(s, keyToolName), attr(s, oldKeyToolName))
	case span.TypeHTTP:
		text = "h"
	default:
	}
	if s.Attrs.Get(decode.KeyAmbiguous) != nil {
		text += "~"
	}
	return text + decodetest.Failed(s)
}

func wantTree(t *testing.T, spans []*span.Span, want string) {
	t.Helper()
	if got := decodetest.Tree(spans, label); got != want {
		t.Errorf("\ngot  %s\nwant %s", got, want)
	}
}

// identities lists what must agree between the forms of a run for them to be duplicates.
func identities(spans []*span.Span) (list []string) {
	for _, s := range decodetest.Distinct(spans) {
		list = append(list, fmt.Sprint(s.TraceID, s.ID, s.Parent, s.ParentElsewhere, s.Start, s.End, s.Type, s.Status))
	}
	slices.Sort(list)
	return list
}

const epoch = 1798868826000

// event writes an onTrace event. attrs are keys and values in turn, and times count milliseconds.
func event(trace, id, parent string, start, end int, attrs ...string) []byte {
	kind, _, _ := strings.Cut(id, ":")
	if strings.Contains(id, ":msg") {
		kind = "message"
	}
	var members []string
	for pair := range slices.Chunk(attrs, 2) {
		members = append(members, fmt.Sprintf("%q:%q", pair[0], pair[1]))
	}
	return fmt.Appendf(nil, `{"type":%q,"traceId":%q,"spanId":%q,"parentSpanId":%q,"name":%q,"startTime":%d,"endTime":%d,"status":"ok","attributes":{%s}}`+"\n",
		kind, trace, id, parent, kind, epoch+start, epoch+end, strings.Join(members, ","))
}

// The events of a run in trace "x:r".
func agent(id, parent string, start, end int, agentID string) []byte {
	return event("x:r", "agent:"+id, parent, start, end, keyAgentID, agentID)
}

func tool(name, parent string, start, end int, agentID string) []byte {
	return event("x:r", "tool:"+name, parent, start, end, keyAgentID, agentID, keyToolName, name)
}

func call(id, parent string, start, end int, conversation string) []byte {
	return event("x:r", "llm:"+id, parent, start, end, span.KeyConversation, conversation)
}

func request(id, parent string, start, end int) []byte {
	return event("x:r", "http:"+id, parent, start, end)
}

func mcp(name string, start, end int) []byte {
	return event("x:r", fmt.Sprint("mcp:", name, start), "", start, end, "mcp.server", "s", "mcp.tool", name)
}

// postSlowly lets splice.hold pass after each request.
func postSlowly(d *decodetest.Daemon, requests ...[]byte) *decodetest.Daemon {
	for _, body := range requests {
		d.Post(body).Expire(span.WaitMoment, span.WaitHold)
	}
	return d
}
