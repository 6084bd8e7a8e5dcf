package usage

import "tracefixd/span"

// A call that is in a client's own trace and in a framework's counts in the framework's, with the client's figures.
// But a span that has left cannot change, so the one that is decided later counts only what the other has not.
// The two are paired for good, so that like calls at one time keep their own twins, and a span
// that is decided again, after a crash or when its run is recalled, gets the same answer.

// AwaitsTwin reports whether a client's span should wait: for its twin to come, or to take its figures.
func (r *Recent) AwaitsTwin(record span.Borrowed) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	client := r.recall(byClient, record)
	if client.fate != undecided {
		return false
	}
	twin := r.twinOf(&client, client.isPaired)
	return twin == nil || twin.hasInput() && client.beyond(twin).Reported != 0
}

// AwaitsClient reports whether a framework's call lacks the client's span that its caller's earlier ones had, or may have.
func (r *Recent) AwaitsClient(record span.Borrowed) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	call := r.recall(byFramework, record)
	isExpected := call.hasInput() && (r.hasHadTwin(habit{caller: call.caller}) || r.trials.isOpen(call.caller))
	return isExpected && !call.isPaired && r.clientOf(&call) == nil
}

func (r *Recent) hasHadTwin(h habit) bool {
	return h.caller != caller{} && (r.newer.twinned[h] || r.older.twinned[h])
}

// Yield returns what a client's span counts as it leaves, if it has a twin. If not, the call is the client's for good.
func (r *Recent) Yield(record span.Borrowed) (rest span.Usage, hasTwin bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.yield(r.recall(byClient, record))
}

func (r *Recent) yield(client recentCall) (rest span.Usage, hasTwin bool) {
	if client.fate == countsNothing || client.fate == countsAll {
		return rest, client.fate == countsNothing
	}
	twin := r.twinOf(&client, client.isPaired)
	if twin == nil {
		client.fate = countsAll
		r.replace(client)
		return rest, false
	}
	rest, client.fate = client.beyond(twin), countsRest
	if rest.Reported == 0 {
		client.fate = countsNothing
	}
	r.pair(*twin, client)
	return rest, true
}

func (c *recentCall) beyond(twin *recentCall) span.Usage {
	own, other := c.usage(), twin.usage()
	return own.BeyondTwin(&other)
}

// Correct gives the tokens of a framework's call the figures of the client's span inside it, if there is one.
// If that has left as the model call, it reports that this one only repeats it.
func (r *Recent) Correct(record span.Borrowed, tokens *span.Tokens) (isRepeat bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	call := r.recall(byFramework, record)
	twin := r.clientOf(&call)
	if twin == nil || !twin.isPaired && !call.isWrapped && r.isWrappedElsewhere(twin, call.run) {
		return false
	}
	client := *twin
	if tokens.Has(span.Input) && !client.isWrapped {
		if client.fate == undecided {
			client.fate = countsNothing
		}
		client.correct(tokens)
	}
	if !client.isPaired {
		r.pair(call, client)
	}
	return client.fate == countsAll
}

// clientOf returns the client's call for a framework's, or nil. A second tracer in its trace must agree with the first.
func (r *Recent) clientOf(call *recentCall) *recentCall {
	twin := r.twinOf(call, call.isPaired)
	if twin != nil || !call.hasInput() {
		return twin
	}
	if call.response == 0 {
		call.response = r.responseBeside(call)
	}
	if twin := r.twinOf(call, true); twin != nil || call.isPaired {
		return twin
	}
	return r.twinOf(call, false)
}

// responseBeside returns the response that another tracer has for a framework's call, or 0.
func (r *Recent) responseBeside(call *recentCall) uint32 {
	for other := range r.under(call.twinKeys(call.kin, true)[0]) {
		isAlike := other.counts[span.Input] == call.counts[span.Input] && other.counts[span.Output] == call.counts[span.Output]
		if other.run == call.run && other.response != 0 && isAlike && other.overlaps(call.period) {
			return other.response
		}
	}
	return 0
}

// correct changes the tokens of a client's twin, unless the client's span has counted the difference.
func (c *recentCall) correct(tokens *span.Tokens) {
	exact := c.usage()
	takesCost := false
	switch c.fate {
	case countsNothing, countsAll:
		stated := tokens.Usage
		for counter, n := range exact.AllTokens() {
			if n != tokens.Get(counter) {
				tokens.Set(counter, n)
			}
		}
		takesCost = tokens.Usage != stated || !tokens.Has(span.Cost)
	case countsRest: // that could add to the cost, but not take from it
		takesCost = exact.Get(span.Cost) < tokens.Get(span.Cost)
	case undecided:
	}
	isBetter := exact.Has(span.Cost) && (!tokens.Has(span.Cost) || exact.CostSource <= tokens.CostSource)
	if takesCost && isBetter {
		tokens.Set(span.Cost, exact.Get(span.Cost))
		tokens.CostSource, tokens.OutputCost = exact.CostSource, min(tokens.OutputCost, exact.Get(span.Cost))
	}
}

// recall returns a span's call as it is remembered, or else as it is now.
func (r *Recent) recall(of side, record span.Borrowed) recentCall {
	o, details := record.OutlineAndDetails()
	call := recentCallOf(of, details.TraceID(), &o, new(details.Tokens()))
	if known := r.same(&call); known != nil {
		return *known
	}
	return call
}

// twinOf returns the call of the other side that is nearest in time, among those that are paired or else are not.
func (r *Recent) twinOf(call *recentCall, isPaired bool) (nearest *recentCall) {
	otherSide := byClient
	if call.side == byClient {
		otherSide = byFramework
	}
	kins := []kin{{otherSide, false}, {otherSide, true}}
	if call.isWrapped { // two instrumentations' spans in two traces are two calls
		kins = kins[:1]
	}
	for _, of := range kins {
		for _, k := range call.twinKeys(of, isPaired) {
			for other := range r.under(k) {
				fits := other.isPaired == isPaired && (!isPaired || other.run == call.run) && r.areTwins(call, other)
				if fits && (nearest == nil || call.distance(other.period) < call.distance(nearest.period)) {
					nearest = other
				}
			}
		}
	}
	return nearest
}

// areTwins reports whether two calls of different sides can be one.
func (r *Recent) areTwins(framework, client *recentCall) bool {
	if framework.side == byClient {
		framework, client = client, framework
	}
	switch {
	case !client.isPaired && client.run == framework.run:
		return false
	case client.isWrapped && !r.mayWrap(framework, client):
		return false
	case framework.hasInput() && client.hasInput():
		return framework.countsAs(client)
	}
	// In an outage many calls fail at once, so times are not enough.
	return framework.failsAs(client) &&
		(mayBeEqual(framework.service, client.service) || r.hasHadTwin(habit{caller: framework.caller})) &&
		r.same(new(clientInside(framework.run))) == nil // there the client starts no trace of its own
}

func (p period) distance(other period) uint64 {
	return span.Gap(p.start, other.start) + span.Gap(p.end, other.end)
}

func (r *Recent) pair(framework, client recentCall) {
	framework.isPaired, client.isPaired, client.run = true, true, framework.run
	if !client.isWrapped {
		client.caller = framework.caller
	}
	r.replace(framework)
	r.replace(client)
}
