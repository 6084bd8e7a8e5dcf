package usage

import "tracefixd/span"

// A call that is in a client's own trace and in a framework's counts in the framework's, with the client's figures.
// But a span that has left cannot change, so the one that is decided later counts only what the other has not.

// AwaitsTwin reports whether a client's span should wait: for its twin to come, or to take its figures.
func (r *Recent) AwaitsTwin(o *span.Outline, tokens *span.Tokens) bool {
	client := recentCallOf(o.Start, o.End, o.Failed, tokens)
	r.mu.Lock()
	defer r.mu.Unlock()
	twin := r.find(byFramework, &client, client.isInside)
	return twin == nil || twin.has(span.Input) && client.beyond(twin).Reported != 0
}

// Yield returns what a client's span counts as it leaves, if it has a twin. If not, the call is the client's for good.
func (r *Recent) Yield(o *span.Outline, tokens *span.Tokens) (rest span.Usage, hasTwin bool) {
	client := recentCallOf(o.Start, o.End, o.Failed, tokens)
	r.mu.Lock()
	defer r.mu.Unlock()
	if before := r.find(byClient, &client, client.isSame); before != nil && before.fate == countedAll {
		return rest, false // it is decided again after a crash, and when its run is recalled
	}
	twin := r.find(byFramework, &client, client.isInside)
	client.fate = countedAll
	if twin != nil {
		rest, client.fate = client.beyond(twin), countedRest
	}
	if twin == nil || rest.Reported != 0 {
		r.add(&client)
	}
	return rest, twin != nil
}

// beyond returns the tokens that a client reports and its twin does not, and any cost that comes with them.
func (c *recentCall) beyond(twin *recentCall) (rest span.Usage) {
	for i, counter := range recentCounters {
		isKnown := counter != span.Cost || rest.Reported != 0 && (twin.has(span.Cost) || !twin.has(span.Input))
		if isKnown && c.counts[i] > twin.counts[i] {
			rest.Set(counter, c.counts[i]-twin.counts[i])
		}
	}
	if rest.Has(span.Cost) {
		rest.CostSource = c.costSource
	}
	return rest
}

// Correct gives a framework's call the figures of the client's span inside it, if there is one.
// If that has left as the model call, it reports that this one only repeats it.
func (r *Recent) Correct(o *span.Outline, tokens *span.Tokens) (isRepeat bool) {
	call := recentCallOf(o.Start, o.End, o.Failed, tokens)
	r.mu.Lock()
	defer r.mu.Unlock()
	client := r.find(byClient, &call, call.isAround)
	if client == nil {
		return false
	}
	exact := client.usage()
	switch {
	case client.fate == countedAll:
		return true
	case !call.has(span.Input):
	case client.fate == countedRest: // that could add to the cost, but not take from it
		if exact.Get(span.Cost) < tokens.Get(span.Cost) {
			takeCost(tokens, &exact)
		}
	case takeCounts(tokens, &exact):
		takeCost(tokens, &exact)
		r.add(new(recentCallOf(o.Start, o.End, o.Failed, tokens)))
	}
	return false
}

// takeCounts reports whether any count was another.
func takeCounts(tokens *span.Tokens, exact *span.Usage) (hasChanged bool) {
	for c, n := range exact.AllTokens() {
		if n != tokens.Get(c) {
			tokens.Set(c, n)
			hasChanged = true
		}
	}
	return hasChanged
}

// takeCost leaves a cost from a better source.
func takeCost(tokens *span.Tokens, exact *span.Usage) {
	if exact.Has(span.Cost) && (!tokens.Has(span.Cost) || exact.CostSource <= tokens.CostSource) {
		tokens.Set(span.Cost, exact.Get(span.Cost))
		tokens.CostSource, tokens.OutputCost = exact.CostSource, min(tokens.OutputCost, exact.Get(span.Cost))
	}
}
