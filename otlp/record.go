package otlp

import (
	"bytes"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"

	"tracefixd/span"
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

// join makes one request of records that have the client's form. Protobuf messages merge on concatenation.
func (c *Client) join(records ...Record) payload {
	p := payload{client: c}
	requests := make([][]byte, len(records))
	for i, record := range records {
		requests[i] = record.Request
		if i > 0 && p.policy != record.Policy {
			record.Policy = 0
		}
		p.policy = record.Policy
		p.size += len(record.Request)
		p.count += record.Count
	}
	if c.Compression == Uncompressed {
		p.body = bytes.Join(requests, nil)
		return p
	}
	var compressed bytes.Buffer
	writer := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(writer)
	writer.Reset(&compressed)
	for _, request := range requests {
		_, _ = writer.Write(request) // a bytes.Buffer takes every write
	}
	_ = writer.Close()
	p.body = bytes.Clone(compressed.Bytes()) // without the buffer's spare room
	return p
}

// request returns the request uncompressed. The caller must not write to it.
func (p payload) request() []byte {
	if p.client.Compression == Uncompressed {
		return p.body
	}
	request := make([]byte, p.size)
	reader, _ := gzip.NewReader(bytes.NewReader(p.body)) // join wrote it, so it reads
	_, _ = io.ReadFull(reader, request)
	return request
}

// adopt returns p in the client's form and compression, which a reload may have changed since p was made.
func (c *Client) adopt(p payload) payload {
	if p.client == c {
		return p
	}
	return c.join(c.Form(Record{Signal: c.Signal, Request: p.request(), Count: p.count, Policy: p.policy}))
}

// split divides the items evenly among at most parts requests.
func (p payload) split(parts int) (result []payload) {
	whole := Record{Signal: p.client.Signal, Request: p.request(), Count: p.count, Policy: p.policy}
	for _, part := range whole.Split(parts) {
		result = append(result, p.client.join(part))
	}
	return result
}
