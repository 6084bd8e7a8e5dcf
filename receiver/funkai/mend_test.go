package funkai

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"tracefixd/receiver/decode/decodetest"
	"tracefixd/span"
)

func wantSent(t *testing.T, d *decodetest.Daemon, tree, tokens string) {
	t.Helper()
	if got := decodetest.Tree(d.Sent, label); got != tree || decodetest.Counted(d.Sent) != tokens {
		t.Errorf("got  %s with %s\nwant %s with %s", got, decodetest.Counted(d.Sent), tree, tokens)
	}
}

func TestRunsInARowLeaveOneByOneAndStoreNoContent(t *testing.T) {
	d := decodetest.New(t, decodetest.Watched(t, Format, content, new(int)))
	var trees []string
	for _, c := range scenarios {
		d.Post(decodetest.Lines(sample(t, c.name+"*.hooks.ndjson"))...).Expire(span.WaitMoment, span.WaitHold)
		d.Post(sample(t, c.name+"*.result.json")).Expire(span.WaitMoment)
		trees = append(trees, c.both)
		if got := decodetest.Tree(d.Sent, label); got != strings.Join(trees, " | ") {
			t.Fatalf("after %s: %s", c.name, got)
		}
	}
}

func TestRunsFasterThanAMomentStayApart(t *testing.T) {
	d := decodetest.New(t, Format)
	var trees []string
	for _, c := range scenarios {
		d.Post(decodetest.Lines(sample(t, c.name+"*.hooks.ndjson"))...).Post(sample(t, c.name+"*.result.json"))
		trees = append(trees, c.both)
	}
	wantSent(t, d.Expire(span.WaitMoment), strings.Join(trees, " | "), "1335/161 r128 t10")
}

func TestEnvelopesOfOneRunAddUp(t *testing.T) {
	hooks := decodetest.Lines(sample(t, "02*.ndjson"))
	d := decodetest.New(t, Format).Post(
		fmt.Appendf(nil, `{"runId":"r","flow":"review","hooks":%s}`, array(slices.Concat(hooks[:7]...))),
		fmt.Appendf(nil, `{"runId":"r","hooks":%s,"result":%s}`, array(slices.Concat(hooks[5:]...)), sample(t, "02*.json")),
	)
	wantSent(t, d.Expire(span.WaitMoment), strings.Replace(traps, "flow", "flow.review", 1), "510/58")
}

func TestAnEndWaitsForOpenSteps(t *testing.T) {
	hooks := decodetest.Lines(sample(t, "04*.ndjson"))
	const envelope = `{"runId":"r","finishedAt":1798868835407,"hooks":%s}`
	d := decodetest.New(t, Format).Post(fmt.Appendf(nil, envelope, array(hooks[0])))
	wantSent(t, d.Expire(span.WaitHold, span.WaitHold), "", "")
	d.Post(fmt.Appendf(nil, envelope, array(slices.Concat(hooks[1:]...))))
	wantSent(t, d.Expire(span.WaitMoment, span.WaitHold), "flow(parse(45/4))", "45/4")
}

func TestAFlowThatThrewDoesNotTakeTheNextRunsHooks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // its clock starts before the samples' times
		d := decodetest.New(t, Format).Post(sample(t, "04*.json")).Expire(span.WaitMoment)
		d.Post(sample(t, "02*.ndjson")).Expire(span.WaitMoment, span.WaitHold)
		wantSent(t, d.Post(sample(t, "02*.json")).Expire(span.WaitMoment), "flow! | "+traps, "510/58")
	})
}

func TestARunWithoutAResultLeavesABusyService(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := decodetest.New(t, Format).Post(sample(t, "01*.ndjson"))
		time.Sleep(16 * time.Minute)
		wantSent(t, d.Post(sample(t, "02*.ndjson")).Expire(span.WaitMoment), pipeline, pipelineUsage)
	})
}

func TestResultsDoNotPileUpWhereNoTimePasses(t *testing.T) {
	const runs = 40_000
	var body []byte
	for i := range runs {
		body = fmt.Appendf(body, `{"trace":[{"id":"a","type":"agent","startedAt":%d,"finishedAt":1798868899999}]}`, 1798868800000+i)
	}
	if d := decodetest.New(t, Format).Post(body); len(d.Sent) < runs || len(d.Finish()) != 2*runs {
		t.Errorf("%d spans have left", len(d.Sent))
	}
}

func TestALongRunIsReadOnce(t *testing.T) {
	const steps, start = 500, 1798868800000
	for _, head := range []string{"", `"runId":"r",`} {
		read := 0
		d := decodetest.New(t, decodetest.Watched(t, Format, content, &read))
		for i := range steps {
			step := fmt.Sprintf(`"step":{"id":"s","index":%d,"type":"step"}`, i)
			d.Post(fmt.Appendf(nil, `{%s"at":%d,%s}`, head, start+2*i, step)).Expire(span.WaitMoment)
			d.Post(fmt.Appendf(nil, `{%s"at":%d,%s,"duration":1}`, head, start+2*i+1, step)).Expire(span.WaitMoment)
		}
		d.Post(fmt.Appendf(nil, `{%s"ok":false,"error":{}}`, head)).Expire(span.WaitMoment)
		if len(d.Sent) != steps+1 || read > 10*steps {
			t.Errorf("%d spans, for which %d parts and memos were read", len(d.Sent), read)
		}
	}
}

func TestEveryLoneResultLeavesAfterAboutABatch(t *testing.T) {
	const runs = 200
	d := decodetest.New(t, Format)
	for i := range runs {
		const result = `{"trace":[{"id":"a","type":"agent","startedAt":%d,"finishedAt":1798868899999,"usage":{"inputTokens":1}}]}`
		d.Post(fmt.Appendf(nil, result, 1798868800000+i)).Expire(span.WaitMoment)
	}
	if _, waiting := d.Waiting(); len(d.Sent) > 0 || waiting > runs+runs/4 {
		t.Errorf("%d spans have left, and %d records and memos wait", len(d.Sent), waiting)
	}
	d.Expire(span.WaitBatch)
	if len(d.Sent) != 2*runs {
		t.Errorf("%d spans have left", len(d.Sent))
	}
}
