package funkai

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode"
	"tracefixd/receiver/decode/decodetest"
	"tracefixd/span"
)

// timedLine is a record, and when its sender has it.
type timedLine struct {
	at   int64
	text []byte
}

var epochMillis = regexp.MustCompile(`\b1798868\d{6}\b`)

// movedRun returns the hook lines that keep matches and the result of a sample, moved to begin some milliseconds after noon.
func movedRun(t *testing.T, name string, after int64, keep string) (lines []timedLine) {
	const noon = 1798891200000
	hooks := sample(t, name+"*.hooks.ndjson")
	shift := noon + after - gjson.GetBytes(hooks, "at").Int()
	move := func(text []byte) []byte {
		return epochMillis.ReplaceAllFunc(text, func(found []byte) []byte {
			millis, _ := strconv.ParseInt(string(found), 10, 64)
			return strconv.AppendInt(nil, millis+shift, 10)
		})
	}
	var at int64
	for _, line := range decodetest.Lines(move(hooks)) {
		at = gjson.GetBytes(line, "at").Int()
		if strings.Contains(string(line), keep) {
			lines = append(lines, timedLine{at, line})
		}
	}
	result := gjson.GetBytes(move(sample(t, name+"*.result.json")), "@ugly").Raw
	return append(lines, timedLine{at, fmt.Appendf(nil, `{"note":%d,%s`+"\n", after, result[1:])})
}

// traces describes each trace by its tree and tokens. Siblings are in order of their labels, and so are the traces.
func traces(spans []*span.Span) (all []string) {
	byTrace := map[span.TraceID][]*span.Span{}
	for _, s := range decodetest.Distinct(spans) {
		timeless := *s
		timeless.Start, timeless.End = 1, 1
		byTrace[s.TraceID] = append(byTrace[s.TraceID], &timeless)
	}
	for _, trace := range byTrace {
		slices.SortFunc(trace, func(a, b *span.Span) int { return slices.Compare(a.ID[:], b.ID[:]) })
		all = append(all, decodetest.Tree(trace, label)+" "+decodetest.Counted(trace))
	}
	slices.Sort(all)
	return all
}

func wantTraces(t *testing.T, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s:\ngot  %s\nwant %s", what, strings.Join(got, "\n     "), strings.Join(want, "\n     "))
	}
}

func joined(lines []timedLine) (text []byte) {
	for _, line := range lines {
		text = append(text, line.text...)
	}
	return text
}

func TestRunsThatOverlapStayApart(t *testing.T) {
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		keep, names := "", []string{"01", "02", "03", "04"}
		if seed%3 == 0 { // only a result shows which model calls are a run's
			keep, names = "agent.on", names[:2]
		}
		var lines []timedLine
		var alone []*span.Span
		var what []string
		after := int64(0)
		for range 2 + random.IntN(2) {
			name := names[random.IntN(len(names))]
			if name == "04" {
				names = names[:3] // nothing tells the results of two flows that threw apart
			}
			after += 1 + random.Int64N(60)
			run := movedRun(t, name, after, keep)
			lines, what = append(lines, run...), append(what, fmt.Sprint(name, "+", after))
			alone = append(alone, decodetest.New(t, Format).Post(joined(run)).Finish()...)
		}
		slices.SortStableFunc(lines, func(a, b timedLine) int { return cmp.Compare(a.at, b.at) })
		whole := decodetest.New(t, Format).Post(joined(lines)).Finish()
		wantTraces(t, fmt.Sprint("one request ", keep, what), traces(whole), traces(alone))
		d := decodetest.New(t, Format)
		for _, line := range lines {
			d.Post(line.text).Expire(span.WaitMoment)
		}
		wantTraces(t, fmt.Sprint("a line a request ", keep, what), traces(d.Expire(span.WaitMoment).Sent), traces(alone))
	}
}

func TestRunsThatBeginTogetherDoNotWaitForEachOthersLines(t *testing.T) {
	first, second := movedRun(t, "01", 0, ""), movedRun(t, "01", 1, "")
	second[0] = first[0] // which now looks like a repeat
	alone := decodetest.New(t, Format).Post(joined(first)).Finish()
	d := decodetest.New(t, Format)
	for i := range first {
		d.Post(first[i].text).Expire(span.WaitMoment).Post(second[i].text).Expire(span.WaitMoment)
	}
	wantTraces(t, "sent", traces(d.Sent), slices.Repeat(traces(alone), 2))
}

func TestUsageRecordsFindTheirRunAmongSeveral(t *testing.T) {
	want := slices.Concat(
		decodetest.New(t, Format).Post(sample(t, "01*", "06*")).Finish(),
		decodetest.New(t, Format).Post(sample(t, "02*")).Finish())
	wantTraces(t, "sent", traces(decodetest.New(t, Format).Post(sample(t, "01*", "02*", "06*")).Finish()), traces(want))
}

func TestAnEndWaitsForItsResult(t *testing.T) {
	hooks := fmt.Appendf(nil, `{"runId":"r","finishedAt":1798868835407,"hooks":%s}`, array(sample(t, "04*.ndjson")))
	result := fmt.Appendf(nil, `{"runId":"r","result":%s}`, sample(t, "04*.json"))
	d := decodetest.New(t, Format).Post(hooks).Expire(span.WaitMoment, span.WaitMoment)
	wantSent(t, d.Post(result).Expire(span.WaitMoment), "flow!(parse(45/4))", "45/4")

	d = decodetest.New(t, Format).Post(hooks).Expire(span.WaitMoment, span.WaitHold)
	wantSent(t, d, "flow(parse(45/4))", "45/4")
	for range 2 {
		wantSent(t, d.Post(result).Expire(span.WaitMoment), "flow(parse(45/4) failure!)", "45/4")
	}
}

// Whatever has left by then, a late record gives the spans that it would have, and each token counts once.
func TestLateRecordsCompleteTheirTrace(t *testing.T) {
	labels := func(spans []*span.Span) (all []string) {
		for _, s := range decodetest.Distinct(spans) {
			// A call whose step has not ended may have left under an agent of its own.
			if s.Name != lateFailure && (s.Type != span.TypeAgent || s.Repairs&span.RepairTime == 0 || s.Parent.IsZero()) {
				all = append(all, strings.TrimRight(label(s), "!~"))
			}
		}
		slices.Sort(all)
		return all
	}
	for _, c := range scenarios {
		for _, head := range []string{`{"runId":"r",`, "{"} {
			lines := movedRun(t, c.name, 0, "")
			for i := range lines {
				lines[i].text = append([]byte(head), lines[i].text[1:]...)
			}
			want := decodetest.New(t, Format).Post(joined(lines)).Finish()
			resultFirst := slices.Concat(lines[len(lines)-1:], lines[:len(lines)-1])
			for order, lines := range [][]timedLine{lines, resultFirst} {
				for at := 1; at < len(lines) && (c.name != "04" || head != "{"); at++ {
					d := decodetest.New(t, Format).Post(joined(lines[:at])).Flush()
					got := d.Post(joined(lines[at:])).Flush().Post(joined(lines)).Flush().Finish()
					tree := decodetest.Tree(got, label)
					if !slices.Equal(labels(got), labels(want)) || strings.ContainsAny(tree, "?|") ||
						strings.Fields(decodetest.Counted(got))[0] != strings.Fields(c.tokens)[0] || len(d.Rejected) > 0 {
						t.Errorf("%s %s order %d at %d: %s with %s, %d rejected",
							c.name, head, order, at, tree, decodetest.Counted(got), len(d.Rejected))
					}
				}
			}
		}
	}
}

func TestLateUsageRecordsJoinAResult(t *testing.T) {
	d := decodetest.New(t, Format).Post(sample(t, "01*.json")).Expire(span.WaitMoment)
	got := d.Post(sample(t, "06*")).Finish()
	if len(traces(got)) != 1 || len(got) != 13 || decodetest.Counted(got) != pipelineUsage {
		t.Errorf("got %s", traces(got))
	}
}

func TestARecordWithTooManyStepsFailsAlone(t *testing.T) {
	d := decodetest.New(t, Format)
	d.Options.MaxAttributes = 400
	many := strings.Repeat(`{},`, 100) + "{}"
	err := d.Try(fmt.Appendf(sample(t, "04*.json"), `{"trace":[%[1]s]} {"stepId":"a","usage":{},"toolCalls":[%[1]s]}`, many))
	if err != nil || len(d.Rejected) != 2 || !strings.Contains(d.Rejected[0].Reason, "max_attributes") || len(d.Finish()) != 1 {
		t.Errorf("error %v, rejected %v, %d spans", err, d.Rejected, len(d.Sent))
	}
}

func TestAnAbandonedRunTakesNoCallsOfLaterRuns(t *testing.T) {
	d := decodetest.New(t, Format).Post(joined(movedRun(t, "01", 0, "")[:3])).Flush()
	abandoned := len(d.Sent)
	lines := movedRun(t, "03", 1000, "")
	alone := decodetest.New(t, Format).Post(joined(lines)).Finish()
	wantTraces(t, "sent", traces(d.Post(joined(lines)).Expire(span.WaitMoment).Sent[abandoned:]), traces(alone))
}

func TestCallsThatFitSeveralRunsAreInNeithersFigures(t *testing.T) {
	const start = 1798868800000
	call := func(at, input int) string {
		return fmt.Sprintf(`{"at":%d,"stepId":"a:0","usage":{"inputTokens":%d,"outputTokens":1}}`, start+at, input)
	}
	failed := func(name string, from, to int) string {
		return fmt.Sprintf(`{"ok":true,"trace":[{"id":%q,"type":"agent","startedAt":%d,"finishedAt":%d,"error":{}}]}`, name, start+from, start+to)
	}
	for name, c := range map[string]struct {
		calls string
		want  []string
	}{
		"different":             {call(20, 5) + call(30, 7), []string{"x ", "y ", "? 12/2"}},
		"equal":                 {call(20, 5) + call(30, 5), []string{"x 5/1", "y 5/1"}},
		"one fits only one run": {call(20, 5) + call(60, 7), []string{"x 5/1", "y 7/1"}},
		"the other way round":   {call(5, 5) + call(30, 7), []string{"x 5/1", "y 7/1"}},
	} {
		byTrace := map[span.TraceID][]*span.Span{}
		for _, s := range decodetest.New(t, Format).Post([]byte(c.calls + failed("x", 0, 50) + failed("y", 10, 90))).Finish() {
			byTrace[s.TraceID] = append(byTrace[s.TraceID], s)
		}
		var got []string
		for _, trace := range byTrace {
			whose := trace[len(trace)-2].Attrs.Str("gen_ai.agent.name")
			if trace[len(trace)-1].Attrs.Bool(decode.KeyAmbiguous) {
				whose = "?"
			}
			got = append(got, whose+" "+decodetest.Counted(trace))
		}
		wantTraces(t, name, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(c.want)))
	}
}

func TestACallInThePlainStepsOfTwoRunsIsInNeither(t *testing.T) {
	const result = `{"ok":true,"trace":[{"id":"s","type":"step","startedAt":17988688000%d,"finishedAt":1798868800090}]}`
	body := fmt.Sprintf(`{"at":1798868800050,"stepId":"a:0","usage":{"inputTokens":5,"outputTokens":1}}`+result+result, 10, 20)
	if got := traces(decodetest.New(t, Format).Post([]byte(body)).Finish()); len(got) != 3 {
		t.Errorf("got %s", got)
	}
}

func TestFlowsThatThrowTogetherAreMarked(t *testing.T) {
	first, second := movedRun(t, "04", 0, ""), movedRun(t, "04", 5, "")
	for want, lines := range map[int][]timedLine{
		0: slices.Concat(first, second),
		2: slices.Concat(first[:3], second[:3], first[3:], second[3:]),
	} {
		sent := decodetest.New(t, Format).Post(joined(lines)).Finish()
		marked := slices.DeleteFunc(sent, func(s *span.Span) bool { return !s.Attrs.Bool(decode.KeyAmbiguous) })
		if len(marked) != want {
			t.Errorf("%d roots are marked, want %d", len(marked), want)
		}
	}
}

func TestUsageRecordsWithARunIDCountOnce(t *testing.T) {
	record := []byte(`{"runId":"r","modelId":"m","inputTokens":5,"outputTokens":1}`)
	if got := decodetest.Counted(decodetest.New(t, Format).Post(record).Flush().Post(record).Finish()); got != "5/1" {
		t.Errorf("got %s", got)
	}
}
