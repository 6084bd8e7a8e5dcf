package usage

import "tracefixd/span"

// An instrumentation of a provider's client may start a trace of its own too. Its figures are no better than the framework's,
// and its root is most often all there is of a call. So it waits only where twins have come, and the later span counts what is left.

// AwaitsFramework reports whether an instrumentation's root lacks the twin that its caller's earlier ones had.
func (r *Recent) AwaitsFramework(record span.Borrowed) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	client := r.recall(byFramework, record)
	client.side, client.isPaired = byClient, false
	return r.hasHadTwin(habit{client.caller, true}) && r.same(&client) == nil && r.twinOf(&client, false) == nil
}

// YieldWrapped is Yield for a call whose trace has an instrumentation's span as its root. counted is what its spans count together.
func (r *Recent) YieldWrapped(record span.Borrowed, counted *span.Usage) (rest span.Usage, hasTwin bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	noted := r.recall(byFramework, record)
	if !noted.isWrapped {
		noted = r.recall(byClientInside, record)
	}
	client := noted
	client.side, client.isWrapped, client.isPaired = byClient, true, false
	client.setUsage(counted)
	if known := r.same(&client); known != nil {
		client = *known
	}
	return r.yield(client)
}

// isWrappedElsewhere reports whether a client's own span is nearest to an instrumentation's outside a run.
// That one takes its figures, and is then the twin of the run's call.
func (r *Recent) isWrappedElsewhere(client *recentCall, run span.TraceID) bool {
	nearest := r.twinOf(client, false)
	return nearest != nil && nearest.isWrapped && nearest.run != run
}

// mayWrap reports whether a client's call that has an instrumentation around it may be a framework's.
func (r *Recent) mayWrap(framework, client *recentCall) bool {
	isRelated := framework.service == client.service && !framework.family.Contradicts(client.family) ||
		framework.response != 0 && framework.response == client.response
	return isRelated && framework.endsWith(client) && (client.isPaired || !r.hasClientInside(framework))
}

// hasClientInside reports whether a framework's call has a span of the client, or of an instrumentation, in its own trace.
func (r *Recent) hasClientInside(framework *recentCall) bool {
	for _, of := range [...]kin{{byFramework, true}, {byClientInside, false}} {
		for other := range r.under(framework.twinKeys(of, true)[0]) {
			if other.run == framework.run && framework.contains(other.period) {
				return true
			}
		}
	}
	return false
}
