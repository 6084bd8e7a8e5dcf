package metrics

import (
	"slices"
	"time"

	"tracefixd/span"
)

// A stop may cut a model's request for a tool off from its execution, which has the call's true length and outcome.
// The request is then measured only if no execution comes in time.

// Request is a request for a tool that a stop has released.
type Request struct {
	Trace span.TraceID
	// Tool is a hash of its name.
	Tool   uint64
	Labels string
	Agent  string
	Length time.Duration
	// Due is when it is measured, on the clock that ObserveDue is given.
	Due time.Duration
}

// heldRequest is a Request as it waits, and as it is stored on disk.
type heldRequest struct {
	Trace  span.TraceID       `json:"trace"`
	Tool   uint64             `json:"tool"`
	Labels [labelCount]string `json:"labels"`
	Length time.Duration      `json:"length"`
	Due    time.Duration      `json:"due"`
}

// Hold keeps a request until Withdraw or ObserveDue takes it.
func (u *Usage) Hold(r Request) {
	labels := readLabels(withValidText(string(appendLabel([]byte(r.Labels), labelAgent, r.Agent))))
	u.mu.Lock()
	defer u.mu.Unlock()
	u.held[r.Trace] = append(u.held[r.Trace], heldRequest{r.Trace, r.Tool, labels, r.Length, r.Due})
}

// Withdraw forgets a request for a tool that has run, and reports whether one was held.
func (u *Usage) Withdraw(trace span.TraceID, tool uint64) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	held := u.held[trace]
	at := slices.IndexFunc(held, func(r heldRequest) bool { return r.Tool == tool })
	if at >= 0 {
		u.held[trace] = slices.Delete(held, at, at+1)
	}
	return at >= 0
}

// ObserveDue measures the requests that have waited their time.
func (u *Usage) ObserveDue(now time.Duration) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for trace, held := range u.held {
		waiting := held[:0]
		for _, r := range held {
			if r.Due > now {
				waiting = append(waiting, r)
			} else {
				u.find(string(appendLabels(nil, &r.Labels))).measure(r.Length)
			}
		}
		u.held[trace] = waiting
		if len(waiting) == 0 {
			delete(u.held, trace)
		}
	}
}
