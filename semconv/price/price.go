// Package price works out what a model call cost, from the user's prices or from a built-in table.
package price

import (
	"strings"
	"sync"

	"tracefixd/span"
)

// Call is what a price depends on. Its strings may be views.
type Call struct {
	Provider, RequestModel, ResponseModel string
	// Service is the service tier, such as flex.
	Service string
	Unix    int64
	Usage   *span.Usage
	// IsSeveral says that Usage is the sum of several calls, so that its size is not that of a context.
	IsSeveral bool
}

// Cost is in USD.
type Cost struct {
	Input, Output float64
	// IsConfigured says that the price is the user's.
	IsConfigured bool
}

// List is the user's prices, before those of the table. It is safe for concurrent use.
type List struct {
	prices []Price

	mu    sync.RWMutex
	known map[names]found
}

type names struct{ provider, request, response string }

type found struct {
	model        *model // nil for an unknown one
	isConfigured bool
}

// What a sender can make a List remember or search for.
const (
	maxKnown    = 1024
	longestName = 256
)

// NewList returns a List for valid prices.
func NewList(prices []Price) *List { return &List{prices: prices, known: map[names]found{}} }

// Cost prices a call, and reports whether its model has a price. It allocates only for names that are new to it.
func (l *List) Cost(call *Call) (cost Cost, ok bool) {
	f := l.find(names{call.Provider, call.RequestModel, call.ResponseModel})
	if f.model == nil || len(f.model.schedules) == 0 {
		return cost, false
	}
	cost = f.model.cost(call)
	cost.IsConfigured = f.isConfigured
	return cost, true
}

func (l *List) find(n names) found {
	l.mu.RLock()
	f, ok := l.known[n]
	l.mu.RUnlock()
	if ok || max(len(n.provider), len(n.request), len(n.response)) > longestName {
		return f
	}
	own := names{strings.Clone(n.provider), strings.Clone(n.request), strings.Clone(n.response)}
	f = l.search(own)
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.known) >= maxKnown {
		clear(l.known)
	}
	l.known[own] = f
	return f
}

// search prefers the model that answered: the request may name an alias, a router or a deployment.
func (l *List) search(n names) found {
	var models []string
	for _, name := range [...]string{n.response, n.request} {
		if name != "" {
			models = append(models, name)
		}
	}
	for i := range l.prices {
		for _, name := range models {
			if l.prices[i].matches(n.provider, name) {
				return found{l.prices[i].model(), true}
			}
		}
	}
	for _, name := range models {
		if m := lookUp(strings.ToLower(n.provider), strings.ToLower(name)); m != nil {
			return found{model: m}
		}
	}
	return found{}
}
