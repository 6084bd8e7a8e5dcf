package store

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"tracefixd/otlp"
	"tracefixd/setting"
)

func TestContentIsErasedAtRestWhileAQueueThatWantsNoneIsStuck(t *testing.T) {
	r := newTableRig(t, 64*setting.MiB, 1<<20)
	var q queued
	open := func() {
		q = queued{t, r.Journal, r.Queue(QueueID{Destination: "content"}), r.Queue(QueueID{Destination: "down"})}
		q.a.Configure(QueueConfig{WantsContent: true})
		r.ExpectContent()
	}
	open()
	r.write(1, "open")
	var want []string
	for n := range 40 {
		record := otlp.Record{Request: fmt.Append(nil, n), Count: 1, WithContent: &otlp.Record{Request: []byte("CANARY"), Count: 1}}
		check(r.Sync(t.Context(), r.Commit([]otlp.Record{record})))
		want = append(want, fmt.Sprint(n, "/0"))
		q.want(q.a, want[n])
		if n%8 == 7 {
			check(r.Checkpoint(t.Context()))
			r.stop()
			r.start()
			open()
		}
		for range 3 {
			q.drain(q.a)
			r.pass(3 * time.Second)
		}
		for _, path := range segmentFiles(r.dir) {
			if bytes.Contains(must(os.ReadFile(path)), []byte("CANARY")) {
				t.Fatalf("record %d keeps its content", n)
			}
		}
	}
	if files := len(segmentFiles(r.dir)); files > 3 {
		t.Errorf("the rests have left %d files", files)
	}
	q.want(q.b, strings.Join(want, " "))
	if r.read(1) != "open" || r.store.Damaged() != 0 {
		t.Errorf("the open trace is %q, with %d damages", r.read(1), r.store.Damaged())
	}
}
