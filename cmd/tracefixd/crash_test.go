package main

import (
	"bytes"
	"context"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

var rounds = flag.Int("rounds", 8, "how often the KillUnderLoad tests kill the daemon")

// Each run comes in three requests, in any order, and some come after their children have timed out.
func TestKillUnderLoad(t *testing.T) {
	const senders, hold = 4, 30 * time.Millisecond
	s := newSite(t, settings{"splice.rules": rules, "splice.hold": hold.String(), "store.max_size": "8MiB"})
	loading, stopLoad := context.WithCancel(t.Context())
	var load sync.WaitGroup
	t.Cleanup(load.Wait)
	sent := make([][]runs, senders)
	for sender := range sent {
		load.Go(func() {
			for random := rand.New(rand.NewPCG(1, uint64(sender))); loading.Err() == nil; {
				r := newRuns(20)
				for _, level := range random.Perm(len(levels)) {
					if s.insist(r.request(levels[level], 400)); random.IntN(8) == 0 {
						time.Sleep(2 * hold)
					}
				}
				sent[sender] = append(sent[sender], r)
			}
		})
	}

	random := rand.New(rand.NewPCG(2, 0))
	var recovered, damage int
	for round := range *rounds {
		if round%4 == 3 { // also during recovery
			s.launch()
			time.Sleep(time.Duration(random.Int64N(int64(60 * time.Millisecond))))
			s.kill()
		}
		s.backend.SetDown(round%5 == 2)
		s.start()
		var f figures
		s.await("some load", func() bool {
			f = s.figures()
			return f.sum("spans_received_total") >= 3000 || f.sum("requests_refused_total") > 0
		})
		recovered, damage = recovered+f.sum("spans_recovered_total"), damage+f.sum("store_damage_total")+f.dropped("damaged")
		time.Sleep(time.Duration(random.Int64N(int64(300 * time.Millisecond))))
		s.kill()
	}
	s.backend.SetDown(false)
	s.start()
	stopLoad()
	load.Wait()
	s.drained()

	// Traces are remembered for longer than the test, so only compaction frees the first segment.
	if _, err := os.Stat(filepath.Join(s.storeDir(), "traces", "0000000000000000.log")); err == nil {
		t.Error("the load was too light to make the journal compact")
	}
	all := slices.Concat(sent...)
	s.wantWhole(all...)
	var distinct, pinned int
	for _, trace := range s.arrived() {
		distinct += len(trace)
		for _, span := range trace {
			if span.Pinned {
				pinned++
			}
		}
	}
	if pinned == 0 || recovered == 0 || damage != 0 {
		t.Errorf("want pins and recovery, and no damage; got %d damages", damage)
	}
	t.Logf("%d rounds: %d spans acknowledged, %d forwarded, %d of them pinned, %d repeats, %d recovered",
		*rounds, len(all)*all[0].count*len(wholeRun), distinct, pinned, len(s.backend.Spans())-distinct, recovered)
}

func TestKillUnderLoadInAReusedSegment(t *testing.T) {
	s := newSite(t, settings{"splice.rules": rules, "splice.hold": "100ms", "store.max_size": "32MiB"})
	loading, stopLoad := context.WithCancel(t.Context())
	var load sync.WaitGroup
	t.Cleanup(load.Wait)
	var sent []runs
	load.Go(func() {
		for loading.Err() == nil {
			r := newRuns(10)
			for _, level := range levels {
				s.insist(r.request(level, 4000))
			}
			sent = append(sent, r)
		}
	})
	for range (*rounds + 1) / 2 {
		s.start().await("a reused segment", s.endsInAReusedFile)
		equal(t, "damage", s.figures().sum("store_damage_total"), 0)
		s.kill()
	}
	s.start()
	stopLoad()
	load.Wait()
	equal(t, "damage", s.drained().sum("store_damage_total"), 0)
	s.wantWhole(sent...)
}

// endsInAReusedFile reports whether the newest segment has older frames after its end mark.
func (s *site) endsInAReusedFile() bool {
	const frameStart = "\xF7tf2"
	files := s.segments()
	if len(files) == 0 {
		return false
	}
	content, _ := os.ReadFile(files[len(files)-1]) // it may be gone
	_, after, _ := bytes.Cut(content, []byte(frameStart+"\x00\x00\x00\x00"))
	return bytes.Contains(after, []byte(frameStart))
}
