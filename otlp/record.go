package otlp

import (
	"bytes"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"

	"tracefixd/span"
	"tracefixd/span/wire"
)

// Record is a piece of a queue that is ready to send.
type Record struct {
	Signal span.Signal
	// Request is an encoded Export...ServiceRequest. The Forwarder never writes to it.
	Request []byte
	// Count is the number of items, such as spans, in Request.
	Count int
	// Policy identifies the content policy that all of Request has been through. It is 0 if there is no such one.
	Policy uint64
	// WithContent, if set, is the same items for the destinations that asked for content.
	WithContent *Record
}

// Size returns the bytes that r takes in a queue.
func (r *Record) Size() int {
	if r.WithContent == nil {
		return len(r.Request)
	}
	return len(r.Request) + len(r.WithContent.Request)
}

// payload is one export request, held as it is sent: compressed, it takes a fraction of the memory.
type payload struct {
	body []byte
	// client is the one that it was made for, and policy that of its records.
	client *Client
	policy uint64
	// size is the length before compression.
	size, count int
}

var gzipWriters = sync.Pool{New: func() any {
	writer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // it fails only on an unknown level
	return writer
}}

var fullBodies = sync.Pool{New: func() any { return new([fullBody]byte) }}

// recycle is for a payload that no transport reads any more.
func (p *payload) recycle() {
	if cap(p.body) == fullBody {
		fullBodies.Put((*[fullBody]byte)(p.body[:fullBody]))
	}
}

// joiner makes one request of records that have a client's form. Protobuf messages merge on concatenation.
type joiner struct {
	payload
	buffer     []byte
	compressor *gzip.Writer
}

// start begins a request, in the room of the last.
func (j *joiner) start(c *Client) {
	j.payload, j.buffer = payload{client: c}, wire.Emptied(j.buffer)
	if c.Compression == Gzip {
		j.compressor = gzipWriters.Get().(*gzip.Writer)
		j.compressor.Reset(j)
	}
}

// Write adds bytes as they are sent. It cannot fail.
func (j *joiner) Write(b []byte) (int, error) {
	if size := len(j.buffer) + len(b); size > cap(j.buffer) && size > batchSize/4 && size <= fullBody {
		j.buffer = append(fullBodies.Get().(*[fullBody]byte)[:0], j.buffer...)
	}
	j.buffer = append(wire.Grow(j.buffer, len(b)), b...)
	return len(b), nil
}

func (j *joiner) add(record Record) {
	if j.size > 0 && j.policy != record.Policy {
		record.Policy = 0
	}
	j.policy = record.Policy
	j.size += len(record.Request)
	j.count += record.Count
	var to io.Writer = j
	if j.compressor != nil {
		to = j.compressor
	}
	_, _ = to.Write(record.Request)
}

func (j *joiner) finish() payload {
	if j.compressor != nil {
		_ = j.compressor.Close()
		gzipWriters.Put(j.compressor)
		j.compressor = nil
	}
	p := j.payload
	if len(j.buffer) >= batchSize && cap(j.buffer) == fullBody {
		p.body, j.buffer = j.buffer, nil
	} else { // it would hold far more memory than it needs
		p.body = bytes.Clone(j.buffer)
	}
	return p
}

// fullBody is the room for a full batch, which its last record takes past batchSize.
const fullBody = batchSize + batchSize/4

// payloadOf makes a request of one record that has the client's form.
func (c *Client) payloadOf(record Record) payload {
	var j joiner
	j.start(c)
	j.add(record)
	return j.finish()
}

// request returns the request uncompressed. The caller must not write to it.
func (p payload) request() []byte {
	if p.client.Compression == Uncompressed {
		return p.body
	}
	request := make([]byte, p.size)
	reader, _ := gzip.NewReader(bytes.NewReader(p.body)) // a joiner wrote it, so it reads
	_, _ = io.ReadFull(reader, request)
	return request
}

// adopt returns p in the client's form and compression, which a reload may have changed since p was made.
func (c *Client) adopt(p payload) payload {
	if p.client == c {
		return p
	}
	return c.payloadOf(c.Form(Record{Signal: c.Signal, Request: p.request(), Count: p.count, Policy: p.policy}))
}

// split divides the items evenly among at most parts requests.
func (p payload) split(parts int) (result []payload) {
	whole := Record{Signal: p.client.Signal, Request: p.request(), Count: p.count, Policy: p.policy}
	for _, part := range whole.Split(parts) {
		result = append(result, p.client.payloadOf(part))
	}
	return result
}
