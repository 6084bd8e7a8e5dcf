package otlp

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	// The number of probes in a round is random, so that no balancer's rotation can keep in step with it.
	fewestProbes, mostProbes = 2, 5
	roundInterval            = 500 * time.Millisecond
)

// round is the outcome of sending the backend a few probes: requests that nothing is wrong with.
// It tells a fault of the backend from a fault of a batch. The zero round is one that was not sent.
type round struct {
	passed, failed bool
	took           time.Duration
}

// prober is the state of probing. Its fields belong to the one round that runs at a time.
type prober struct {
	shared singleflight.Group
	// unaccepted probes are sent again. If a backend shards by trace id and has lost a shard,
	// the first probe that belongs there fails every round until the shard is back.
	unaccepted   []payload
	failedRounds int
	next         time.Time
}

// probe returns the outcome of a round, which all callers of the moment share.
func (f *Forwarder) probe(ctx context.Context) round {
	outcome, _, _ := f.prober.shared.Do("", func() (any, error) { return f.runRound(ctx), nil })
	return outcome.(round)
}

func (f *Forwarder) runRound(ctx context.Context) round {
	p := &f.prober
	// During an outage a round is sent straight after a failure or not at all.
	// So the first request to find the backend up again is a real one, and no probe is stored.
	if p.failedRounds > 0 && time.Now().Before(p.next) {
		return round{}
	}
	sleep(ctx, time.Until(p.next))
	f.exclusive <- struct{}{}
	defer func() { <-f.exclusive }()

	probes, client := p.unaccepted, f.client.Load()
	for wanted := fewestProbes + rand.IntN(mostProbes-fewestProbes+1); len(probes) < wanted; {
		probes = append(probes, client.payloadOf(services[client.Signal].probe()))
	}
	began := time.Now()
	var all sync.WaitGroup
	for i := range probes {
		all.Go(func() {
			if f.sendProbe(ctx, probes[i]) {
				probes[i] = payload{}
			}
		})
	}
	all.Wait()
	p.unaccepted = slices.DeleteFunc(probes, func(probe payload) bool { return probe.count == 0 })

	if len(p.unaccepted) > 0 {
		p.failedRounds++
		p.next = time.Now().Add(2 * retryPause(p.failedRounds))
		return round{failed: true}
	}
	p.failedRounds = 0
	p.next = began.Add(roundInterval/2 + rand.N(roundInterval))
	f.window.recovered()
	return round{passed: true, took: time.Since(began)}
}

func (f *Forwarder) sendProbe(ctx context.Context, probe payload) (taken bool) {
	r := f.send(ctx, &probe, 0)
	if r.blamesRequest() && ctx.Err() == nil {
		r.kind += " for any " + f.item + probe.client.check("endpoint", "headers")
		f.health.fail(r)
	}
	return r.answer == accepted
}
