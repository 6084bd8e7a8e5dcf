package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/rs/zerolog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"tracefixd/internal/config"
	"tracefixd/internal/migrate"
	"tracefixd/otlp/backendtest"
)

// If a test in this file fails, stores in the field would be misread: keep reading them, or migrate them.
//
// plainStore was written by a binary of format 1, built from commit 64a42fc. It has queuedRun in a sealed
// segment, and all of waitingRun but its root in one that kill -9 left.
//
// The two busy stores are what leaveBusyStore leaves, beside a list of what the same binary delivered from it
// during finishBusyStore. They were made with
//
//	go test ./cmd/tracefixd -run BusyStore/format-1 -format-1-binary /path/to/binary/of/64a42fc
//	go test ./cmd/tracefixd -run BusyStore/format-2 -update
const (
	plainStore    = "testdata/format-1.tar.gz"
	busyStore1    = "testdata/format-1-busy.tar.gz"
	busyStore2    = "testdata/format-2-busy.tar.gz"
	deliveredFile = "delivered.txt"
)

var (
	update        = flag.Bool("update", false, "write "+busyStore2+" anew, which is right only until format 2 is released")
	format1Binary = flag.String("format-1-binary", "", "write "+busyStore1+" anew, with this binary")
)

// storedRun returns a run with an id that no other test has.
func storedRun(n uint64) runs {
	return runs{first: 1<<60 + n, count: 1, began: time.Unix(1_790_000_000, 0)}
}

var (
	queuedRun, waitingRun, pinnedRun = storedRun(0), storedRun(1), storedRun(2)
	deliveredRun                     = storedRun(4)
	// The daemon runs out of memory with this one, a day before the others.
	cutDownRun = runs{first: storedRun(3).first, count: 1, began: queuedRun.began.Add(-24 * time.Hour)}
	// These are not sampled.
	parkedRun, parkedWithoutRoot, recalledRun, cheapRun = storedRun(5), storedRun(6), storedRun(7), storedRun(8)
)

// costlyCall takes a run past sampler.keep.tokens_over.
var costlyCall = []step{{11, 1, "chat", 100}}

func newStoreSite(t *testing.T) *site {
	return newSite(t, settings{
		"splice.rules": rules, "splice.hold": "1h", "store.max_size": "8MiB", "semconv.keep": []string{"app.*"},
		"sampler.keep": settings{"tokens_over": 150},
	})
}

func (s *site) storePath(name string) string { return filepath.Join(s.storeDir(), name) }

func (s *site) unpack(fixture string) *site {
	archive := tar.NewReader(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(fixture))))))
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		if header.Typeflag == tar.TypeReg {
			s.writeInStore(header.Name, must(io.ReadAll(archive)))
		}
	}
	return s
}

func (s *site) writeInStore(name string, content []byte) {
	check(os.MkdirAll(filepath.Dir(s.storePath(name)), 0o700))
	check(os.WriteFile(s.storePath(name), content, 0o600))
}

// storeFiles returns the content of each file in the store.
func (s *site) storeFiles() map[string]string {
	files := map[string]string{}
	walk(s.storeDir(), func(path string, info fs.FileInfo) {
		if !info.IsDir() {
			files[must(filepath.Rel(s.storeDir(), path))] = string(must(os.ReadFile(path)))
		}
	})
	return files
}

func (s *site) wantOnlyFormat2() {
	s.Helper()
	for _, name := range []string{"format-1", "spool", "parked", "migrating"} {
		if _, err := os.Stat(s.storePath(name)); err == nil {
			s.Errorf("%s is still in the store", name)
		}
	}
}

func (s *site) meteredInputTokens() (total int) {
	_, body := s.get("/metrics")
	for line := range strings.Lines(body) {
		if strings.HasPrefix(line, "gen_ai_client_inference_usage_input_tokens_total") && strings.Contains(line, `"shop"`) {
			total += figures("tracefixd_" + line).sum("")
		}
	}
	return total
}

// finishPlainStore expects a daemon that has started on plainStore to deliver all of it.
func (s *site) finishPlainStore() {
	s.Helper()
	s.send(queuedRun.request(wholeRun, 0))
	s.send(waitingRun.request(levels[0], 0))
	s.wantWholeOnceDrained(queuedRun, waitingRun)
	equal(s, "duplicates", s.figures().dropped("duplicate"), len(wholeRun))
	equal(s, "damage", s.figures().sum("store_damage_total"), 0)
	equal(s, "metered tokens", s.meteredInputTokens(), tokensInRun)
	s.wantOnlyFormat2()
}

func TestFormat1IsMigratedWhateverACrashLeft(t *testing.T) {
	t.Parallel()
	const sealed, unsealed = "spool/000000000001", "spool/000000000002"
	copyTo := func(s *site, from, to string) { check(os.CopyFS(s.storePath(to), os.DirFS(s.storePath(from)))) }
	for name, leave := range map[string]func(*site){
		"nothing else": func(*site) {},
		"a salvage before its switch": func(s *site) {
			s.writeInStore(unsealed+".new/000001.vlog", []byte("\xF7tfx, and half a frame"))
		},
		"a salvage in its switch": func(s *site) {
			copyTo(s, sealed, sealed+".old")
			check(os.Rename(s.storePath(sealed), s.storePath(sealed+".new")))
		},
		"a write that was repeated": func(s *site) { copyTo(s, unsealed, "spool/000000000003") },
		"a segment without files":   func(s *site) { check(os.Mkdir(s.storePath("spool/000000000003"), 0o700)) },
		"half of an earlier attempt": func(s *site) {
			s.writeInStore("migrating/traces/0000000000000000.log", []byte("half"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStoreSite(t).unpack(plainStore)
			leave(s)
			s.start().finishPlainStore()
		})
	}
}

func TestMigrationIsFinishedAfterACrashBehindItsSwitch(t *testing.T) {
	t.Parallel()
	s := newStoreSite(t).unpack(plainStore)
	s.backend.SetDown(true)
	s.start().kill()
	s.unpack(plainStore)
	check(os.Remove(s.storePath("format-1")))
	check(os.Mkdir(s.storePath("migrating"), 0o700))
	check(os.Rename(s.storePath("traces"), s.storePath("migrating/traces")))
	s.backend.SetDown(false)
	s.start().finishPlainStore()
}

func TestMigrationOfAnEmptyStoreKeepsItsOtherFiles(t *testing.T) {
	t.Parallel()
	s := newStoreSite(t)
	others := map[string]string{"agent-mcp.cursor": `{"last":{"id":"t1"},"open":[]}`, "set-aside/refused.json": "{}"}
	for name, content := range others {
		s.writeInStore(name, []byte(content))
	}
	s.writeInStore("format-1", nil)
	s.wantWholeOnceDrained(s.start().sendRuns(1))
	s.wantOnlyFormat2()
	for name, content := range others {
		equal(t, name, s.storeFiles()[name], content)
	}
}

func TestMigrationDeliversTheIntactRecordsOfADamagedStore(t *testing.T) {
	t.Parallel()
	s := newStoreSite(t).unpack(plainStore)
	const damaged = "spool/000000000001/000001.vlog"
	content := must(os.ReadFile(s.storePath(damaged)))
	content[len(content)/2] ^= 1
	s.writeInStore(damaged, content)

	s.start().send(waitingRun.request(levels[0], 0))
	s.wantWholeOnceDrained(waitingRun)
	equal(t, "damage", s.figures().sum("store_damage_total"), 1)
	equal(t, "files set aside", len(s.setAside()), 1)
	contains(t, s.log(), "a part of the store is damaged")
	contains(t, s.log(), `"lost_spans":4`)
}

// wantRefusal expects a start that fails with message, and leaves the store as it is.
func (s *site) wantRefusal(message string) {
	s.Helper()
	before := s.storeFiles()
	s.launch()
	<-s.exited
	contains(s, s.log(), message)
	if s.process.ProcessState.Success() || !maps.Equal(s.storeFiles(), before) {
		s.Errorf("the daemon ended with %s, or changed the store", s.process.ProcessState)
	}
}

func TestADaemonOfFormat1KeepsTheMigrationOut(t *testing.T) {
	t.Parallel()
	s := newStoreSite(t).unpack(plainStore)
	lock := flock.New(s.storePath("format-1"))
	check(lock.Lock())
	s.wantRefusal("another tracefixd is using")
	check(lock.Unlock())
	s.start().finishPlainStore()
}

func TestMigrationOnAFullDiskLosesNothing(t *testing.T) {
	small := onSmallDisk(t)
	small.stop()
	s := newStoreSite(t)
	s.configure(settings{"store.dir": small.storeDir() + "-1"})
	giveBack := s.unpack(plainStore).takeTheRest()
	s.wantRefusal("is nearly full; free three times the size of")
	giveBack()
	s.start().finishPlainStore()
}

func TestBusyStoreIsDeliveredAsByTheVersionThatWroteIt(t *testing.T) {
	t.Run("format-1", func(t *testing.T) {
		if *format1Binary != "" {
			current := program
			program = *format1Binary
			writeBusyStore(t, busyStore1)
			program = current
		}
		// Format 1 does not say which parked spans have been metered, so none of them is again.
		newStoreSite(t).unpack(busyStore1).wantBusyStoreDelivered(1, tokensInRun+2*100)
	})
	t.Run("format-2", func(t *testing.T) {
		if *update {
			writeBusyStore(t, busyStore2)
		}
		newStoreSite(t).unpack(busyStore2).wantBusyStoreDelivered(2, 2*tokensInRun+2*100)
	})
}

func TestASignalStopsAMigrationAndLeavesTheStoreAsItWas(t *testing.T) {
	s := newStoreSite(t).unpack(busyStore1)
	before, c := s.storeFiles(), config.Default()
	c.Store.Dir = s.storeDir()
	stopped, stop := context.WithCancel(t.Context())
	stop()
	_, err := migrate.Open(stopped, c.Store, c.Pipeline(), zerolog.Nop())
	isUnchanged := maps.Equal(s.storeFiles(), before)
	if !errors.Is(err, context.Canceled) || !isUnchanged {
		t.Errorf("error %v, unchanged %t", err, isUnchanged)
	}
}

func TestKillDuringMigration(t *testing.T) {
	t.Parallel()
	s := newStoreSite(t).unpack(busyStore1)
	s.backend.SetDown(true)
	// Each daemon gets a little longer than the last, until one has finished.
	for lifetime := time.Duration(0); ; lifetime += lifetime/8 + 500*time.Microsecond {
		s.launch()
		time.Sleep(lifetime)
		s.kill()
		if strings.Contains(s.log(), "tracefixd is ready") {
			break
		}
		if lifetime > 20*time.Second {
			t.Fatal("no daemon got ready")
		}
	}
	s.backend.SetDown(false)
	s.wantBusyStoreDelivered(1, tokensInRun+2*100)
	s.wantOnlyFormat2()
}

// lateResults are of activity frames' calls that had left. The binary of format 1 does not deliver them.
var lateResults = []string{
	`cd6243a3c80d1c74fea1de21d24c5372 0b6656aedc132c4d under "019a029a99a6f661", 1798869060001000000 to 1798869060019000000`,
	`cd6243a3c80d1c74fea1de21d24c5372 52a9093aebb69517 under "ff99ff7497a6f33b", 1798869060000000000 to 1798869060240000000`,
	`cd6243a3c80d1c74fea1de21d24c5372 6df29201bf2f1d3d under "fb99f9289ba6f987", 1798869060002000000 to 1798869060077000000`,
	`d2624b82c70d1ae1ffa1dfb4cd4c4b93 4ff4d546f6de0923 under "034a8dfc01a95323", 1798869060002000000 to 1798869060077000000`,
	`d2624b82c70d1ae1ffa1dfb4cd4c4b93 eeb6a2a5505d2ef9 under "ff4a87b005a9596f", 1798869060000000000 to 1798869060240000000`,
}

func (s *site) wantBusyStoreDelivered(format, meteredTokens int) {
	s.Helper()
	want := strings.Split(string(must(os.ReadFile(s.storePath(deliveredFile)))), "\n")
	got, metered := s.finishBusyStore()
	equal(s, "metered tokens", metered, meteredTokens)
	surplus := map[string]int{}
	if format == 1 {
		for _, result := range lateResults {
			want = append(want, result+", <nil> tokens, 0 messages, conversation <nil>, sampled for <nil>")
		}
	}
	for _, line := range want {
		surplus[line]--
	}
	conversation := regexp.MustCompile(`conversation \S+,`)
	for _, line := range got {
		if without := conversation.ReplaceAllString(line, "conversation <nil>,"); format == 1 && surplus[without] < 0 {
			line = without // the version that wrote format 1 did not hand it down the tree
		}
		surplus[line]++
	}
	for _, line := range slices.Sorted(maps.Keys(surplus)) {
		if surplus[line] != 0 {
			s.Errorf("delivered %+d times: %s", surplus[line], line)
		}
	}
}

func writeBusyStore(t *testing.T, fixture string) {
	s := newStoreSite(t)
	s.leaveBusyStore()
	resumed := newStoreSite(t)
	check(os.CopyFS(resumed.storeDir(), os.DirFS(s.storeDir())))
	delivered, _ := resumed.finishBusyStore()
	s.writeInStore(deliveredFile, []byte(strings.Join(delivered, "\n")))

	var packed bytes.Buffer
	zipper := must(gzip.NewWriterLevel(&packed, gzip.BestCompression))
	archive := tar.NewWriter(zipper)
	check(archive.AddFS(os.DirFS(s.storeDir())))
	check(archive.Close())
	check(zipper.Close())
	check(os.WriteFile(fixture, packed.Bytes(), 0o644))
}

// leaveBusyStore runs four daemons, which leave queued, waiting, pinned and parked spans, parts and memos.
func (s *site) leaveBusyStore() {
	s.configure(settings{"splice.max_memory": "1KiB"})
	s.start().send(cutDownRun.request(levels[2], 0))
	s.stop()

	s.configure(settings{"splice.max_memory": "16MiB", "otlp.drain_timeout": "0s"})
	s.start().send(deliveredRun.request(wholeRun, 0))
	s.drained()
	s.backend.SetDown(true)
	s.send(queuedRun.request(wholeRun, 0))
	s.send(pinnedRun.request(levels[2], 0))
	s.sendJSON(spanWithEveryField)
	s.sendEvents(beforeStop, firstHalf)
	s.stop()

	// A span is spliced when its hold is over, and leaves its tokens and its message to a parent that waits on.
	s.configure(settings{"splice.hold": "2s"})
	s.start().sendJSON(splicedChild)
	time.Sleep(1500 * time.Millisecond)
	s.sendJSON(adopter)
	s.await("the splice", func() bool { return s.figures().dropped("spliced") == 1 })
	s.send(queuedRun.request(wholeRun, 0)) // this returns once the splice is durable
	s.kill()

	s.configure(settings{"splice.hold": "1h"})
	s.start().send(waitingRun.request(wholeRun[1:], 0))
	s.sendEvents(beforeKill, firstHalf)
	s.reload(settings{"sampler.rate": 0})
	s.send(parkedRun.request(wholeRun, 0))
	s.send(parkedWithoutRoot.request(wholeRun[1:], 0))
	s.send(recalledRun.request(slices.Concat(wholeRun, costlyCall), 0))
	s.send(cheapRun.request(wholeRun, 0))
	time.Sleep(2 * time.Second) // for the recall, and for the parts that wait a moment
	s.kill()
}

// finishBusyStore sends the rest of each run. It returns a line for each span that is delivered: all of
// it if it was queued, and otherwise what the store decides, since mapping may change between versions.
func (s *site) finishBusyStore() (delivered []string, meteredTokens int) {
	var mu sync.Mutex
	describe := describeWhole
	s.backend.Answer(func(r *backendtest.Request) backendtest.Reply {
		mu.Lock()
		defer mu.Unlock()
		for _, resource := range r.Traces.ResourceSpans().All() {
			for _, scope := range resource.ScopeSpans().All() {
				for _, span := range scope.Spans().All() {
					delivered = append(delivered, describe(resource, scope, span))
				}
			}
		}
		return backendtest.Reply{}
	})
	s.start().await("an empty queue", func() bool { return s.figures().sum(`spans_waiting{place="queued"`) == 0 })
	mu.Lock()
	describe = describePlace
	mu.Unlock()

	s.send(queuedRun.request(wholeRun, 0))
	s.send(waitingRun.request(levels[0], 0))
	s.send(pinnedRun.request(slices.Concat(levels[:2]...), 0))
	s.send(cutDownRun.request(slices.Concat(levels[:2]...), 0))
	s.sendJSON(lateRoot)
	s.sendEvents(beforeStop, secondHalf)
	s.sendEvents(beforeKill, secondHalf)
	s.reload(settings{"sampler.rate": 0})
	s.send(parkedRun.request(costlyCall, 0))
	s.send(parkedWithoutRoot.request(slices.Concat(levels[0], costlyCall), 0))
	s.send(recalledRun.request([]step{{13, 1, "tool", 0}}, 0))
	time.Sleep(time.Second) // for the traces to settle
	equal(s, "damage", s.figures().sum("store_damage_total"), 0)
	meteredTokens = s.meteredInputTokens()
	s.stop()
	mu.Lock()
	defer mu.Unlock()
	return slices.Sorted(slices.Values(delivered)), meteredTokens
}

func describePlace(_ ptrace.ResourceSpans, _ ptrace.ScopeSpans, span ptrace.Span) string {
	attrs, messages := span.Attributes().AsRaw(), 0
	for _, event := range span.Events().All() {
		if strings.HasPrefix(event.Name(), "message.") {
			messages++
		}
	}
	return fmt.Sprintf("%s %s under %q, %d to %d, %v tokens, %d messages, conversation %v, sampled for %v",
		span.TraceID(), span.SpanID(), span.ParentSpanID(), span.StartTimestamp(), span.EndTimestamp(),
		attrs["gen_ai.usage.input_tokens"], messages, attrs["gen_ai.conversation.id"],
		attrs["tracefix.sampling.reason"])
}

// describeWhole leaves out only the order of the span's attributes.
func describeWhole(resource ptrace.ResourceSpans, scope ptrace.ScopeSpans, span ptrace.Span) string {
	alone := ptrace.NewTraces()
	oneResource := alone.ResourceSpans().AppendEmpty()
	oneResource.SetSchemaUrl(resource.SchemaUrl())
	resource.Resource().CopyTo(oneResource.Resource())
	oneScope := oneResource.ScopeSpans().AppendEmpty()
	oneScope.SetSchemaUrl(scope.SchemaUrl())
	scope.Scope().CopyTo(oneScope.Scope())
	span.CopyTo(oneScope.Spans().AppendEmpty())
	oneScope.Spans().At(0).Attributes().Clear()
	attrs := map[string]string{}
	for key, value := range span.Attributes().All() {
		attrs[key] = value.Type().String() + " " + value.AsString()
	}
	return string(must((&ptrace.JSONMarshaler{}).MarshalTraces(alone))) + string(must(json.Marshal(attrs)))
}

// The moments at which the first half of a stream is sent, and its halves.
const (
	beforeStop, beforeKill = 1, 2
	firstHalf, secondHalf  = false, true
)

// streams are captures with an event a line. Each is cut at several lines, and each time is a trace of its own.
var streams = []struct {
	format, file string
	// id is the start of its trace id.
	id   string
	cuts []int
}{
	{"llm-sdk", "producers/llm-sdk/v3.3.1/03-nested-agent.ontrace.ndjson", "33fe5f88",
		[]int{1, 2, 4, 7, 10, 11, 14, 15, 18}},
	{"activity-frames", "producers/activity-frames/02-parallel-error.ndjson", "req-102", []int{3, 4}},
	{"openai-agents", "frameworks/openai-agents/traces.ingest.jsonl", "dc196078", []int{1, 3}},
}

func (s *site) sendEvents(moment int, isSecondHalf bool) {
	s.Helper()
	for _, stream := range streams {
		capture := string(must(os.ReadFile(filepath.Join("../../testdata", stream.file))))
		for _, cut := range stream.cuts {
			id := fmt.Sprintf("%04d%04d", moment, cut)
			lines := slices.Collect(strings.Lines(strings.ReplaceAll(capture, stream.id, id)))
			half := lines[:cut]
			if isSecondHalf && stream.format == "activity-frames" {
				half = lines // memos tell the repeats
			} else if isSecondHalf {
				half = lines[cut:]
			}
			if a := s.post("/v1/events/"+stream.format, []byte(strings.Join(half, ""))); a.status != http.StatusOK {
				s.Fatalf("got %+v", a)
			}
		}
	}
}

func (s *site) sendJSON(span string) {
	s.Helper()
	s.send([]byte(`{"resourceSpans": [{"schemaUrl": "https://example.com/resource",
		"resource": {"attributes": [{"key": "service.name", "value": {"stringValue": "shop"}}],
			"droppedAttributesCount": 1},
		"scopeSpans": [{"schemaUrl": "https://example.com/scope", "scope": {"name": "lib", "version": "1.2",
		"attributes": [{"key": "app.on", "value": {"boolValue": true}}], "droppedAttributesCount": 2},
		"spans": [{"startTimeUnixNano": "1790000000000000000", "endTimeUnixNano": "1790000001000000000", `+span+`}]}]}]}`),
		"Content-Type", "application/json")
}

const (
	spanWithEveryField = `"traceId": "11111111111111111111111111111111", "spanId": "0000000000000001", "name": "every",
		"kind": 3, "flags": 257, "traceState": "a=b", "status": {"code": 2, "message": "timeout"},
		"droppedAttributesCount": 3, "droppedEventsCount": 4, "droppedLinksCount": 5, "attributes": [
			{"key": "app.int", "value": {"intValue": "-7"}}, {"key": "app.double", "value": {"doubleValue": 0.25}},
			{"key": "app.bytes", "value": {"bytesValue": "AQI="}}, {"key": "app.empty", "value": {}},
			{"key": "app.list", "value": {"arrayValue": {"values": [{"boolValue": false}, {"stringValue": "b"}]}}},
			{"key": "app.map", "value": {"kvlistValue": {"values": [{"key": "role", "value": {"intValue": "1"}}]}}}],
		"events": [{"timeUnixNano": "1790000000500000000", "name": "retry", "droppedAttributesCount": 6,
			"attributes": [{"key": "app.n", "value": {"intValue": "2"}}]}],
		"links": [{"traceId": "22222222222222222222222222222222", "spanId": "0000000000000002", "traceState": "c=d",
			"flags": 1, "droppedAttributesCount": 7, "attributes": [{"key": "app.n", "value": {"intValue": "3"}}]}]`

	inOneTrace   = `"traceId": "33333333333333333333333333333333", `
	lateRoot     = inOneTrace + `"spanId": "0000000000000001", "name": "agent"`
	adopter      = inOneTrace + `"spanId": "0000000000000002", "name": "tool", "parentSpanId": "0000000000000001"`
	splicedChild = inOneTrace + `"spanId": "0000000000000003", "name": "glue",
		"parentSpanId": "0000000000000002", "events": [{"timeUnixNano": "1790000000500000000", "name": "message.output"}],
		"attributes": [{"key": "app.step", "value": {"stringValue": "glue"}},
			{"key": "gen_ai.operation.name", "value": {"stringValue": "chat"}},
			{"key": "gen_ai.usage.input_tokens", "value": {"intValue": "20"}}]`
)
