package pipeline

import (
	"slices"

	"tracefixd/otlp"
	"tracefixd/semconv"
	"tracefixd/setting"
	"tracefixd/span"
	"tracefixd/store"
)

// Destination says what one backend gets.
type Destination struct {
	Name         string
	Signals      []span.Signal
	Content      semconv.Content
	MaxValueSize setting.Size
	WhenFull     WhenFull
}

// WhenFull says who loses when a destination's backlog fills the store.
type WhenFull uint8

// The choices.
const (
	Refuse     WhenFull = iota // senders wait
	DropOldest                 // the destination loses its oldest records
)

var whenFullNames = []string{"refuse", "drop_oldest"}

func (w WhenFull) String() string { return whenFullNames[w] }

// UnmarshalText reads a choice's name.
func (w *WhenFull) UnmarshalText(text []byte) error {
	return span.ParseName(w, whenFullNames, string(text))
}

// delivery is one signal's way to one destination.
type delivery struct {
	id       store.QueueID
	mapper   *semconv.Mapper
	whenFull WhenFull
}

func (d delivery) wantsContent() bool { return d.mapper.Content() != semconv.ContentNone }

func deliveriesTo(destinations []Destination, base *semconv.Mapper) (all []delivery) {
	for _, d := range destinations {
		for signal := range span.SignalCount {
			if !slices.Contains(d.Signals, signal) {
				continue
			}
			mode := d.Content
			if signal == span.Metrics {
				mode = semconv.ContentNone
			}
			id := store.QueueID{Destination: d.Name, Signal: signal}
			all = append(all, delivery{id, base.With(mode, d.MaxValueSize), d.WhenFull})
		}
	}
	return all
}

// storedForms are the policies under which one signal is stored. Both are nil if it has no destination.
type storedForms struct {
	// widest lets through what any destination may have, and plain what any may that wants no content.
	widest, plain *semconv.Mapper
}

func storedFormsOf(signal span.Signal, deliveries []delivery) (forms storedForms) {
	for _, d := range deliveries {
		if d.id.Signal == signal {
			forms.widest = d.mapper.Widened(forms.widest)
		}
		if d.id.Signal == signal && !d.wantsContent() {
			forms.plain = d.mapper.Widened(forms.plain)
		}
	}
	if forms.widest != nil && forms.plain == nil { // for the day that a reload takes the content away
		forms.plain = forms.widest.WithoutContent()
	}
	return forms
}

// stored returns a record as it is queued. Its content is apart, so that the store can erase that first.
func (s *stages) stored(record otlp.Record) otlp.Record {
	forms := s.forms[record.Signal]
	if forms.widest == nil { // a reload has just taken its last destination
		return otlp.Record{Signal: record.Signal, Count: record.Count}
	}
	widest := s.narrow(record, forms.widest)
	if forms.widest.Content() == semconv.ContentNone {
		return widest
	}
	plain := s.narrow(widest, forms.plain)
	plain.WithContent = &widest
	return plain
}

// formFor returns a record as a delivery may have it.
func (s *stages) formFor(d *delivery, record otlp.Record) otlp.Record {
	if record.WithContent != nil && d.wantsContent() {
		record = *record.WithContent
	}
	record = s.narrow(record, d.mapper)
	if len(record.Request) == 0 {
		record.Count = 0
	}
	return record
}

// Form returns an otlp.Target's Form, which follows reloads. The queue must be configured whenever the result is called.
func (p *Pipeline) Form(id store.QueueID) func(otlp.Record) otlp.Record {
	return func(record otlp.Record) otlp.Record {
		s := p.stages.Load()
		at := slices.IndexFunc(s.deliveries, func(d delivery) bool { return d.id == id })
		return s.formFor(&s.deliveries[at], record)
	}
}
