package pipeline

import (
	"bytes"
	"hash/maphash"
	"slices"
	"unique"

	"tracefixd/otlp"
	"tracefixd/semconv"
	"tracefixd/span"
	"tracefixd/span/view"
	"tracefixd/span/wire"
	"tracefixd/store"
)

// origins holds the origins of a Request as bytes, since one that is decoded or interned takes ten times the memory.
type origins struct {
	// encoded has an origin for each run of spans that share one. Those in open follow them.
	encoded []encodedOrigin
	open    []openOrigin
	texts   texts
	// previous is the resource that was encoded last.
	previous resourceKey
	// size estimates the bytes that the origins add to the store.
	size int
}

// encodedOrigin is two numbers in origins.texts.
type encodedOrigin struct{ resource, scope int32 }

// openOrigin is the latest origin, or one that its decoder has not finished.
type openOrigin struct {
	*span.Origin
	// service is as the content policy leaves it, for the metrics and the account.
	service string
	// cleaned is set for an origin that has been through the content policy.
	cleaned span.PackedOrigin
	// traces and bytes measure its spans that may be sent.
	traces, bytes int
}

// resourceKey tells a resource by its address: the scopes of one share its attributes.
type resourceKey struct {
	first  *span.Attr
	schema string
}

// enter makes an origin the latest, and returns its position.
func (o *origins) enter(next *span.Origin, mapper *semconv.Mapper) int32 {
	if len(o.open) == 0 || o.latest().Origin != next {
		service := o.serviceOf(next, mapper)
		o.encodeFinished(mapper)
		o.open = append(o.open, openOrigin{Origin: next, service: service})
	}
	return int32(len(o.encoded) + len(o.open) - 1)
}

func (o *origins) latest() *openOrigin { return &o.open[len(o.open)-1] }

func (o *origins) serviceOf(next *span.Origin, mapper *semconv.Mapper) string {
	name := next.Service()
	if len(o.open) > 0 && o.latest().Service() == name {
		return o.latest().service
	}
	alone := span.NewOrigin(name, "")
	mapper.MapOrigin(alone)
	return alone.Service()
}

// finish lets go of all that a decoder gave.
func (o *origins) finish(mapper *semconv.Mapper) {
	o.encodeFinished(mapper)
	o.previous = resourceKey{}
}

func (o *origins) encodeFinished(mapper *semconv.Mapper) {
	count := 0
	for ; count < len(o.open) && !o.open[count].Unfinished; count++ {
		open := &o.open[count]
		encoded := o.encode(open, mapper)
		o.size += o.estimate(open, encoded)
		o.encoded = append(o.encoded, encoded)
	}
	o.open = slices.Delete(o.open, 0, count)
}

// encode cleans and encodes an origin. The resource of several scopes is done only once.
func (o *origins) encode(open *openOrigin, mapper *semconv.Mapper) (encoded encodedOrigin) {
	if open.cleaned != (span.PackedOrigin{}) {
		o.previous = resourceKey{}
		encoded.resource = o.texts.add(append(o.texts.bytes, open.cleaned.Resource.Value()...))
		encoded.scope = o.texts.add(append(o.texts.bytes, open.cleaned.Scope.Value()...))
		return encoded
	}
	origin := *open.Origin
	key := resourceKey{schema: origin.ResourceSchema}
	if len(origin.Resource) > 0 {
		key.first = &origin.Resource[0]
	}
	isRepeat := key.first != nil && key == o.previous
	o.previous = key
	if isRepeat {
		origin.Resource = nil
	}
	origin.Tidy()
	mapper.MapOrigin(&origin)
	if isRepeat {
		encoded.resource = o.encoded[len(o.encoded)-1].resource
	} else {
		encoded.resource = o.texts.add(origin.AppendResource(o.texts.bytes))
	}
	encoded.scope = o.texts.add(origin.AppendScope(o.texts.bytes))
	return encoded
}

// estimate returns what the next origin adds to the store. It is written again in each record, and a record
// ends when it is full, with its commit, and with its chunk.
func (o *origins) estimate(open *openOrigin, encoded encodedOrigin) int {
	resource := len(o.texts.get(encoded.resource))
	size := resource + len(o.texts.get(encoded.scope))
	repeats := float64(open.bytes)/float64(otlp.SpanRoom(size)) +
		float64(open.traces)/store.TxEntries +
		float64(open.bytes)/chunkSize
	estimate := size + int(repeats*float64(size))
	if last := len(o.encoded) - 1; last >= 0 && o.encoded[last].resource == encoded.resource {
		return estimate - resource
	}
	return estimate
}

// packed returns the origin at a position, once all are finished.
func (o *origins) packed(position int32) span.PackedOrigin {
	encoded := o.encoded[position]
	return span.PackedOrigin{Resource: o.texts.share(encoded.resource), Scope: o.texts.share(encoded.scope)}
}

// emptied returns origins with the same room.
func (o *origins) emptied() origins {
	clear(o.open)
	clear(o.texts.recent)
	return origins{
		encoded: o.encoded[:0], open: o.open[:0],
		texts: texts{bytes: wire.Emptied(o.texts.bytes), ends: o.texts.ends[:0], recent: o.texts.recent},
	}
}

// texts numbers encoded resources and scopes.
type texts struct {
	bytes []byte
	ends  []int
	// recent finds the latest texts by their hash, so that origins which take turns are not kept for each turn.
	recent map[uint64]int32
	shared []span.Shared
}

// add takes t.bytes with one more text appended, and returns that text's number.
func (t *texts) add(extended []byte) int32 {
	const maxRecent = 1024
	start := len(t.bytes)
	hash := maphash.Bytes(hashSeed, extended[start:])
	if number, known := t.recent[hash]; known && bytes.Equal(t.get(number), extended[start:]) {
		t.bytes = extended[:start]
		return number
	}
	if t.recent == nil || len(t.recent) == maxRecent {
		t.recent = map[uint64]int32{}
	}
	number := int32(len(t.ends))
	t.recent[hash] = number
	t.bytes = extended
	t.ends = append(t.ends, len(extended))
	return number
}

func (t *texts) get(number int32) []byte {
	if number == 0 {
		return t.bytes[:t.ends[0]]
	}
	return t.bytes[t.ends[number-1]:t.ends[number]]
}

// share interns a text, and remembers it until unshare.
func (t *texts) share(number int32) span.Shared {
	if t.shared == nil {
		t.shared = make([]span.Shared, len(t.ends))
	}
	if t.shared[number] == (span.Shared{}) {
		t.shared[number] = unique.Make(view.String(t.get(number)))
	}
	return t.shared[number]
}

func (t *texts) unshare() { clear(t.shared) }
