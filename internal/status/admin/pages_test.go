package admin

import (
	"errors"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"tracefixd/internal/status/account"
	"tracefixd/internal/status/metrics"
	"tracefixd/otlp"
	"tracefixd/receiver"
	"tracefixd/receiver/decode"
	"tracefixd/sampler"
	"tracefixd/semconv"
	"tracefixd/setting"
	"tracefixd/span"
	"tracefixd/splice"
	"tracefixd/store"
)

const (
	readableID = "agent:a/b//../c?d#1"
	markup     = "<img src=x onerror=alert(1)>\"'</title><script>alert(2)</script>\x1b[2J\u202e\xff"
	// markupShown is markup as a reader should see it.
	markupShown = `<img src=x onerror=alert(1)>"'</title><script>alert(2)</script>\x1b[2J\u202e\xff`
)

func spanIn(trace span.TraceID, name string, id, parent int) *span.Span {
	const epoch = 1_800_000_000 * uint64(time.Second)
	return &span.Span{
		TraceID: trace, Name: name, ID: span.ID{byte(id >> 8), byte(id)}, Parent: span.ID{byte(parent >> 8), byte(parent)},
		Start: epoch + uint64(id)*1e6, End: epoch + 2e9,
	}
}

// ledger collects the entries of a history.
type ledger []account.Entry

func (l *ledger) note(a account.Arrival, fate account.Fate, recalled string) *account.Entry {
	*l = append(*l, account.Entry{ID: a.TraceID})
	entry := &(*l)[len(*l)-1]
	entry.Events.Received(&a, fate, recalled)
	return entry
}

func (l *ledger) send(s *span.Span, parent span.ID, position uint64) *account.Entry {
	entry := l.note(account.Arrival{Span: s, Service: "shop"}, account.Waiting, "")
	entry.Events.Decided(account.RefOf(s), account.Sent, 0, &span.Edit{ID: s.ID, Parent: parent, Counted: s.Tokens.Usage})
	entry.Position = position
	return entry
}

func remembering(t *testing.T, entries ledger) Source {
	source, disk := idleSource(), store.Temporary(setting.GiB, zerolog.Nop())
	source.History = account.OpenHistory(disk, int64(DefaultConfig().HistorySize), time.Hour)
	source.History.Write(entries)
	t.Cleanup(func() {
		source.History.Close()
		_ = disk.Close()
	})
	return source
}

// busySource has seen one run, at queue positions 5 and 6. text stands wherever a user's text can.
func busySource(t *testing.T, text string, change func(*metrics.Snapshot)) Source {
	id := span.DeriveTraceID(readableID)
	agent, step, chat := spanIn(id, text, 1, 0), spanIn(id, "turn", 2, 1), spanIn(id, "chat", 3, 2)
	chat.Type, chat.Status, chat.Repairs, chat.Stripped, chat.Dialect = span.TypeLLM, span.StatusError, span.RepairTime, []string{text}, text
	chat.Attrs = span.Attrs{{Key: semconv.KeyOperationName, Value: span.Str("chat")}, {Key: semconv.KeyRequestModel, Value: span.Str(text)}}
	chat.Tokens.Set(span.Input, 2700)
	var entries ledger
	entries.note(account.Arrival{Span: step, Service: text, Rules: [2]account.EncodedRule{account.Rule{Number: 1, Text: "splice type=step"}.Encode()}}, account.Waiting, "").
		Events.Decided(account.RefOf(step), account.Spliced, 1, nil)
	entries.send(chat, agent.ID, 5)
	entries.send(agent, span.ID{}, 6).Run = &account.Run{
		ID: id, Heading: account.Heading{Title: text, Service: text}, Conversation: text, Sums: splice.Sums{Input: 2700, Failures: 1},
		Start: agent.Start, End: agent.End, State: account.HasAI | account.HasSampled,
	}

	source := remembering(t, entries)
	source.Refusals.Add(receiver.Refusal{Reason: "too_large", Path: text, Message: text})
	source.Usage = metrics.NewUsage(10)
	source.Usage.Observe(string(metrics.AppendLabels(nil, chat, text)), "", &chat.Tokens.Usage, time.Second, false)
	source.Snapshot = func() metrics.Snapshot {
		s := metrics.Snapshot{
			Received: map[metrics.Source]int64{{Format: "otlp", Dialect: "genai"}: 3}, Forwarded: 2,
			Rules:    []metrics.Rule{{Text: "splice type=step", Hits: 1, Spliced: 1}, {Text: "prune name=" + text}, {Pruned: 9}},
			Refusals: map[string]int64{"too_large": 2},
		}
		s.Main.Destination, s.Main.Endpoint, s.Main.Delivered = "otlp", text, 7
		s.Main.Health = otlp.Health{
			LastRejection: text, LastRejectionAt: time.Now(), LastError: text, LastErrorAt: time.Now().Add(-time.Hour), Failures: 4,
		}
		s.Main.Entered, s.Main.Receipts.Forwarded = 2, 2
		s.Intake[span.Logs].Received, s.Intake[span.Logs].Dropped[metrics.IntakeNoDestination] = 5, 5
		s.Dropped[metrics.Spliced], s.Repairs[1] = 1, 1
		change(&s)
		s.Deliveries = []metrics.Delivery{s.Main}
		return s
	}
	return source
}

func unchanged(*metrics.Snapshot) {}

// shown returns the text of a page, which must be complete.
func shown(t *testing.T, page string) string {
	t.Helper()
	if !strings.Contains(page, "</html>") {
		t.Fatalf("the page is cut short: %s", page)
	}
	return strings.Join(strings.Fields(html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(page, " "))), " ")
}

func wantShown(t *testing.T, page string, wants ...string) {
	t.Helper()
	text := shown(t, page)
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in: %.3000s", want, text)
		}
	}
}

func TestStatusPage(t *testing.T) {
	page := get(t, serve(t, DefaultConfig(), busySource(t, "planner", unchanged))).body
	wantShown(t, page,
		"Status ready As of", "Spans in 3 otlp · genai 3 − Dropped 1 spliced 1 − Waiting 0 = Forwarded 2", "otlp planner Last export error, 1 hour ago, since recovered planner",
		"traces none 2 2 0 0 4", "log records without a destination 5", "log records in 5 queued 0 no_destination 5",
		"last partial success, now planner", "planner too_large planner now 1", "repaired: time 1", "requests refused: too_large 2", "1 splice type=step 1 2 prune name=planner no hits since loaded 0 Stripped",
		"planner 1 1 2,700 no price", "The built-in prices are of 20", "planner 1 failed planner planner 2027-01-15 08:00:00 2s 2,700")
	if link := `href="/traces/` + span.DeriveTraceID(readableID).String(); !strings.Contains(page, link) {
		t.Errorf("no %s", link)
	}

	troubled := busySource(t, "planner", func(s *metrics.Snapshot) {
		s.Main.FailingSince, s.Main.Items, s.Main.Oldest = time.Now().Add(-5*time.Minute), 1, time.Now().Add(-3*time.Hour)
	})
	wantShown(t, get(t, serve(t, DefaultConfig(), troubled)).body, "Exports of traces to otlp began to fail 5 minutes ago", "the oldest for 3h", "off by -1")
	wantShown(t, get(t, serve(t, DefaultConfig(), idleSource())).body, "Spans in 0", "splice.rules", "admin.usage_metrics", "admin.history_size")
}

func TestStatusPageShowsCost(t *testing.T) {
	source := busySource(t, "planner", func(s *metrics.Snapshot) {
		s.OpenRuns = metrics.OpenRuns{Count: 3, Oldest: time.Minute, MaxUSD: 12.5, MaxRepeats: 9}
	})
	chat := span.Span{Type: span.TypeLLM, Attrs: span.Attrs{{Key: semconv.KeyRequestModel, Value: span.Str("priced")}}}
	chat.Tokens.Set(span.Input, 7)
	chat.Tokens.Set(span.Cost, span.CostOf(0.00001))
	source.Usage.Observe(string(metrics.AppendLabels(nil, &chat, "shop")), "", &chat.Tokens.Usage, time.Second, false)
	wantShown(t, get(t, serve(t, DefaultConfig(), source)).body,
		"priced 0 0 7 <$0.0001", "not yet ended 3 the oldest 1m0s the costliest $12.50 most equal tool calls 9")
}

func TestTracePageByEveryKindOfID(t *testing.T) {
	base, hex := serve(t, DefaultConfig(), busySource(t, "planner", unchanged)), span.DeriveTraceID(readableID).String()
	for _, path := range []string{"/" + hex, "/" + strings.ToUpper(hex), "/" + url.PathEscape(readableID), "?id=+" + url.QueryEscape(readableID)} {
		wantShown(t, get(t, base+"/traces"+path).body, hex, "2,700 in 3 spans received 2 passed 1 spliced Sampling sampled Delivery to otlp 2 delivered",
			"planner other 2s turn spliced by rule 1 other 2s chat failed repaired time stripped planner llm 2s 2,700 rule 1 splice type=step After 2 spans",
			"planner other 2s chat failed llm 2s 2,700")
	}

	const parsed, hashed, slashed = "0f8fad5b-d9cb-469f-a165-70867728950e", "7c9e6679-7425-40de-944b-e07fc1f90ae7", "mcp:files/read"
	const digits, short = "0f8fad5bd9cb469fa16570867728950e", "a16570867728950e"
	var entries ledger
	entries.send(spanIn(decode.TraceID(parsed), "run of "+parsed, 1, 0), span.ID{}, 0)
	entries.send(spanIn(decode.TraceID(strings.Repeat("0", 16)+short), "run of "+short, 1, 0), span.ID{}, 0)
	entries.send(spanIn(span.DeriveTraceID(hashed), "run of "+hashed, 1, 0), span.ID{}, 0)
	entries.send(spanIn(span.DeriveTraceID(slashed), "run of "+slashed, 1, 0), span.ID{}, 0)
	base = serve(t, DefaultConfig(), remembering(t, entries))
	for _, id := range []string{parsed, hashed, slashed, short} {
		wantShown(t, get(t, base+"/traces/"+id).body, "run of "+id)
	}
	for _, text := range []string{
		digits[1:], "0x" + digits, "D4+tW9nLRp+hZXCGdyiVDg==", "{" + parsed + "}", `"` + digits + `"`,
		"00-" + digits + "-" + short + "-01", "Traceparent: 00-" + digits + "-" + short + "-00\r\n",
	} {
		wantShown(t, get(t, base+"/traces?id="+url.QueryEscape(text)).body, "run of "+parsed)
	}
	for text, want := range map[string]string{
		digits[:31]: "It has 31 hex digits", digits + "0": "It has 33 hex digits", "0x" + digits[2:]: "It has 30 hex digits",
		parsed[:35]: "a character too few", "00-" + digits[1:] + "-" + short + "-01": "a character too few", "0": "stands for none",
	} {
		page := get(t, base+"/traces/"+text).body
		if wantShown(t, page, want); strings.Contains(page, "Verdict") {
			t.Errorf("%s gets a verdict", text)
		}
	}
}

func TestRunsRefuseWhatTheyCannotRead(t *testing.T) {
	base := serve(t, DefaultConfig(), remembering(t, nil))
	for query, status := range map[string]int{"": 200, "sort=cost&failed=0": 200, "after=7-": 200, "sort=price": 400, "after=x": 400} {
		if got := get(t, base+"/runs?"+query); got.status != status || shown(t, got.body) == "" {
			t.Errorf("%s: status %d", query, got.status)
		}
	}
}

func TestARefusalThatRepeatsHidesNoOther(t *testing.T) {
	var refusals Refusals
	for i := range 100 {
		refusals.Add(receiver.Refusal{Reason: "unsupported", Path: fmt.Sprint("/", min(i, 50))})
	}
	latest := refusals.latest()
	if len(latest) != 10 || latest[0].Count != 50 || latest[1].Path != "/49" || refusals.Counts()["unsupported"] != 100 {
		t.Errorf("%+v", latest)
	}
}

func TestVerdictOnARememberedTrace(t *testing.T) {
	for want, fates := range map[string][]account.Fate{
		"sampled out":                       {account.SampledOut},
		"parked":                            {account.Parked},
		"partly sampled 1 of its 2":         {account.SampledOut, account.Waiting},
		"recalled unsampled, and kept by s": {account.Waiting},
	} {
		var entries ledger
		for i, fate := range fates {
			entries.note(account.Arrival{Span: spanIn(span.DeriveTraceID("run"), "a", i+1, 0)}, fate, map[bool]string{true: "errors"}[strings.HasPrefix(want, "recalled")])
		}
		wantShown(t, get(t, serve(t, DefaultConfig(), remembering(t, entries))+"/traces/run").body, "Sampling "+want, "None of the spans above")
	}
}

func TestVerdictOnAForgottenTrace(t *testing.T) {
	const high, low = "000000000000000100ffffffffffffff", "00000000000000010000000000000001"
	lookUp := func(config sampler.Config, id string) string {
		source := remembering(t, nil)
		source.Sampler = func() *sampler.Sampler { return sampler.New(config) }
		got := get(t, serve(t, DefaultConfig(), source)+"/traces/"+id)
		if got.status != 404 {
			t.Errorf("%s: status %d", id, got.status)
		}
		return got.body
	}
	wantShown(t, lookUp(sampler.DefaultConfig(), low), "not remembered", "as sampled "+low+" the id itself v1.2.3")
	wantShown(t, lookUp(sampler.Config{Rate: 0.5, Algorithm: sampler.W3C}, high), "sampled "+high+" the id itself If its tracestate had an rv")
	wantShown(t, lookUp(sampler.Config{Rate: 0.5, Algorithm: sampler.W3C, Keep: sampler.Keep{Errors: true}}, low), "sampled out", "sampler.keep may have")
	wantShown(t, lookUp(sampler.Config{Rate: 0.5, Algorithm: sampler.LLMSDK}, low), "undecided", "decides by the readable id")
	wantShown(t, lookUp(sampler.Config{}, "0f8fad5b-d9cb-469f-a165-70867728950e"), "sampled out 0f8fad5bd9cb469fa16570867728950e the id itself v1.2.3")
	for _, config := range []sampler.Config{{Rate: 0.5}, {Rate: 0.5, Algorithm: sampler.LLMSDK}} {
		for i := range 10 {
			text := fmt.Sprint("conversation:", i*7919)
			id := span.DeriveTraceID(text)
			verdict := map[bool]string{true: "sampled", false: "sampled out"}[sampler.New(config).Samples(&span.Span{TraceID: id, TraceText: text})]
			wantShown(t, lookUp(config, text), verdict+" "+id.String()+" a readable id, hashed")
		}
	}
}

// markupPages returns URLs of every page, with markup in each of its texts.
func markupPages(t *testing.T) map[string]string {
	source := busySource(t, markup, unchanged)
	source.Ready = func() error { return errors.New(markup) }
	base := serve(t, DefaultConfig(), source)
	return map[string]string{"status": base, "runs": base + "/runs?agent=" + url.QueryEscape("<img"), "trace": base + "/traces/" + url.PathEscape(readableID), "unknown": base + "/traces?id=" + url.QueryEscape(markup)}
}

func wantOnlyText(t *testing.T, page string) {
	t.Helper()
	// A browser may write < as it is inside an attribute's value.
	outside := regexp.MustCompile(`="[^"]*"`).ReplaceAllString(page, "")
	if strings.Contains(outside, "<img") || strings.Contains(outside, "<script") || strings.ContainsAny(page, "\x1b\u202e\uFFFD") {
		t.Errorf("users' text is not escaped in: %s", page)
	}
	wantShown(t, page, markupShown)
}

func TestUsersTextStaysText(t *testing.T) {
	pages := markupPages(t)
	for _, url := range pages {
		wantOnlyText(t, get(t, url).body)
	}
	if scrape := get(t, pages["status"]+"/metrics"); scrape.status != 200 || !strings.Contains(scrape.body, `input_tokens_total{error_type="_OTHER"`) {
		t.Errorf("metrics: %+v", scrape)
	}
}
