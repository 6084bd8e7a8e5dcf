package pipeline_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"tracefixd/receiver/decode/decodetest"
	"tracefixd/span"
)

// aRequestARun returns each create and update of the LangSmith sample as a request.
// With bare, an update has only what a program that uses the REST API by hand sends.
func aRequestARun(t *testing.T, bare bool) (requests [][]byte) {
	for _, line := range decodetest.Lines(decodetest.Read(t, "../../testdata/producers/langsmith/langgraph-js.batch.jsonl")) {
		for _, run := range gjson.GetBytes(line, "post").Array() {
			requests = append(requests, fmt.Appendf(nil, `{"post":[%s]}`, run.Raw))
		}
		for _, run := range gjson.GetBytes(line, "patch").Array() {
			if bare {
				run = run.Get("{id,end_time,outputs,error}")
			}
			requests = append(requests, fmt.Appendf(nil, `{"patch":[%s]}`, run.Raw))
		}
	}
	return requests
}

func TestLangSmithRunsInAnyOrder(t *testing.T) {
	want := truth{ModelCalls: 2, ToolCalls: 2, FailedToolCalls: 1, Input: 2700, Output: 200, CacheRead: 2176, Reasoning: 96}
	for _, bare := range []bool{false, true} {
		requests := aRequestARun(t, bare)
		atOnce := inMemory(t, configured(t, "")).post("langsmith", bytes.Join(requests, nil)).flush().sent
		for i, order := range orders(requests, *shuffles) {
			sent := inMemory(t, configured(t, "")).post("langsmith", order...).wait(time.Second).wait(time.Second).sent
			wantTruth(t, fmt.Sprint("bare ", bare, ", order ", i), sent, want)
			wantTotalsAndContext(t, "totals", sent)
			equal(t, "tree", sent.outline(), atOnce.outline())
		}
	}
}

func TestTheTokensOfALateLangSmithUpdateArePriced(t *testing.T) {
	const create = `{"post":[{"id":"a","trace_id":"a","name":"a","run_type":"llm","start_time":1798885138,"end_time":1798885139,` +
		`"outputs":{},"extra":{"metadata":{"ls_model_name":"m"}}}]}`
	const update = `{"patch":[{"id":"a","end_time":1798885140,"outputs":{"usage_metadata":{"input_tokens":9}}}]}`
	r := onDisk(t, dollarAToken).post("langsmith", []byte(create)).wait(time.Second).wait(time.Second).kill()
	sent := r.post("langsmith", []byte(update), []byte(update)).sent
	equal(t, "tree", sent.outline(), "chat m\n  chat  in=9\n")
	equal(t, "cost", sent.sum(span.KeyCost), span.CostOf(9))
}

func TestALangSmithRunWaitsOnDiskWithoutItsContent(t *testing.T) {
	requests := aRequestARun(t, false)
	r := onDisk(t, "").post("langsmith", requests[:len(requests)/2]...).kill()
	r.post("langsmith", requests[len(requests)/2:]...).wait(time.Second).wait(time.Second)
	r.eachFile(func(path string, content []byte) {
		equal(t, "CANARY in "+path, bytes.Contains(content, []byte("CANARY")), false)
	})
	equal(t, "spans", len(r.sent), 15)
	equal(t, "tokens", r.sent.tokens(), tokens{2700, 200, 2176, 0, 96})
}
