package agentmcp

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tracefixd/receiver/decode/decodetest"
	"tracefixd/span"
)

func TestWaitingRowsStoreNoContent(t *testing.T) {
	d := decodetest.New(t, decodetest.Watched(t, Format, content, new(int)))
	d.Post(decodetest.Lines(sample(t, "0[1-5]*.ndjson"))...).Expire(span.WaitMoment)
	if got, want := len(d.Sent), 5+15+12+6+15; got != want {
		t.Errorf("%d spans, want %d", got, want)
	}
}

func TestProseAsAnAgentsNameIsNotStored(t *testing.T) {
	d := decodetest.New(t, decodetest.Watched(t, Format, content, new(int)))
	d.Post([]byte(`{"task_id":"t","type":"TOOL_CALL","created_at":1e9,
		"payload":{"tool":"agent-mcp__task","arguments":{"agent_name":"please refund this invoice"}}}`)).Finish()
}

func TestRowsMayOvertakeEachOther(t *testing.T) {
	rows := decodetest.Lines(sample(t, "02*.ndjson"))
	for seed := range uint64(50) {
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		spans := decodetest.New(t, Format).Post(rows...).Expire(span.WaitMoment).Expire(span.WaitHold).Finish()
		if got := decodetest.Tree(spans, label); got != delegationTree {
			t.Fatalf("seed %d: %s", seed, got)
		}
	}
}

func TestAChildFindsACallThatWasNeverAnswered(t *testing.T) {
	body := without(sample(t, "02*tasks*", "02*events*", "02*usage*"), `TOOL_RESULT.*agent-mcp__task`)
	want := strings.NewReplacer("d1", "d1~", "d2", "d2~", "d3", "d3~").Replace(delegationTree)
	rows := decodetest.Lines(body)
	for name, order := range map[string][][]byte{"children's rows first": rows, "last": slices.Concat(rows[:1], rows[4:], rows[1:4])} {
		d := decodetest.New(t, Format)
		for _, row := range order {
			d.Post(row).Expire(span.WaitMoment)
		}
		d.Expire(span.WaitHold).Expire(span.WaitMoment).Expire(span.WaitHold).Expire(span.WaitMoment)
		if got := decodetest.Tree(d.Sent, label); got != want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestAChildThatIsDueKnowsTheCallOfItsRunningParent(t *testing.T) {
	all := sample(t, "02*.ndjson")
	running := bytes.Replace(without(all, `54\.(159|191)Z`), []byte(`"completed","prompt":"Prepare`), []byte(`"running","prompt":"Prepare`), 1)
	spans := decodetest.New(t, Format).Post(decodetest.Lines(running)...).Expire(span.WaitHold).Finish()
	if got, want := find(t, spans, "analyst").Parent, find(t, spans, "call_d1").ID; got != want {
		t.Errorf("the child is under %s, want %s", got, want)
	}
}

func TestALongTaskIsReadOnce(t *testing.T) {
	const turns, start = 500, 1798868800000
	read := 0
	d := decodetest.New(t, decodetest.Watched(t, Format, content, &read))
	post := func(format string, args ...any) { d.Post(fmt.Appendf(nil, format, args...)).Expire(span.WaitMoment) }
	const event = `{"task_id":"t","type":"%s","created_at":%d,"payload":{"tool":"agent-mcp__task","callId":"c","result":{"task_id":"c%d"}}}`
	const usage = `{"task_id":"t","agent_name":"a","model_calls":%d,"is_complete":%t}`
	for i := range turns {
		for j, kind := range []string{modelRequest, modelResponse, toolCall, toolResult} {
			post(event, kind, start+4*i+j, i)
		}
		post(usage, i+1, false)
	}
	post(event, taskCompleted, start+4*turns, 0)
	post(`{"id":"t","status":"completed","created_at":%d,"completed_at":%d}`, start, start+4*turns)
	if len(d.Sent) != 2*turns+1 || read > 50*turns {
		t.Errorf("%d spans, for which %d parts and memos were read", len(d.Sent), read)
	}
}

func TestARequestOfSeveralBatchesGivesTheSameTrace(t *testing.T) {
	rows := sample(t, "02*tasks*", "02*events*", "02*usage*")
	for _, flag := range []string{completeFlag, contextFlag} {
		flagged := bytes.Replace(rows, []byte(`"status"`), []byte(`"`+flag+`":true,"status"`), 1)
		lines := decodetest.Lines(flagged)
		filler := bytes.Repeat([]byte(`{"id":"x","status":"running","created_at":1e9,"tracefix_context":true}`), maxRows)
		want := decodetest.Tree(decodetest.New(t, Format).Post(flagged).Finish(), label)
		cut := slices.Concat(slices.Concat(lines[:15]...), filler, slices.Concat(lines[15:]...))
		if got := decodetest.Tree(decodetest.New(t, Format).Post(cut).Finish(), label); got != want {
			t.Errorf("%s:\ngot  %s\nwant %s", flag, got, want)
		}
	}
}
