package chunk

import (
	"bytes"
	"io"

	"tracefixd/receiver"
)

func jsonChunks(r io.Reader, maxValue int64, each func(Chunk) error) error {
	c := jsonCutter{maxValue: maxValue}
	for line := 1; ; {
		var ended bool
		var err error
		if c.pending, ended, err = readMore(r, c.pending); err != nil {
			return err
		}
		if err := c.scan(); err != nil {
			return err
		}
		if ended {
			return each(Chunk{Body: c.pending, FirstLine: line})
		}
		// The last whole record stays, so that a broken last line is never a chunk by itself, which would be an error.
		cut := c.previous
		chunk := c.pending[:cut.at]
		switch {
		case cut.at == 0:
			chunk = c.cutList()
		case cut.inArray:
			chunk = append(chunk, ']') // over the comma
		}
		if len(chunk) == 0 {
			continue
		}
		if err := each(Chunk{Body: chunk, FirstLine: line}); err != nil {
			return err
		}
		line += bytes.Count(chunk, []byte("\n"))
		if cut.at > 0 {
			c.drop(cut)
		}
	}
}

// boundary is where one record gives way to the next: at its brace, or in an array at the comma before it.
type boundary struct {
	at      int
	inArray bool
}

// jsonCutter finds the boundaries in JSON that arrives piece by piece, and finds its way again after a broken line.
type jsonCutter struct {
	maxValue int64
	pending  []byte
	scanned  int
	// latest and previous are the last two boundaries, or the start.
	latest, previous boundary

	depth           int
	inArray, quoted bool
	// last is the last byte outside strings that is not space, and lastAt its place.
	last   byte
	lastAt int
	// hasRecord is set once a record has begun.
	hasRecord bool
	list      keyedList
}

func (c *jsonCutter) scan() error {
	i := c.scanned
	for ; i < len(c.pending); i++ {
		switch b := c.pending[i]; {
		case b == '\n':
			c.quoted = false
		case c.quoted:
			if b == '\\' && !bytes.HasPrefix(c.pending[i+1:], []byte("\n")) {
				i++
			}
			c.quoted = b != '"'
		case b > ' ':
			if err := c.token(b, i); err != nil {
				return err
			}
			c.last, c.lastAt = b, i
		}
	}
	c.scanned = i
	return c.checkSize(len(c.pending))
}

func (c *jsonCutter) token(b byte, at int) error {
	if c.depth == 1 || c.depth == 2 {
		c.list.token(b, at-c.latest.at, c.depth)
	}
	switch b {
	case '"':
		c.quoted = true
	case '[':
		c.inArray = c.inArray || c.depth == 0
		c.depth++
		if c.depth == 2 && c.inArray && c.last == ',' { // Zipkin's list of traces
			return c.mark(boundary{at: c.lastAt, inArray: true})
		}
	case ']', '}':
		c.depth = max(c.depth-1, 0)
		c.inArray = c.inArray && c.depth > 0
	case '{':
		// Inside a value a brace follows one of three marks. Otherwise the line before was broken.
		if at > 0 && c.pending[at-1] == '\n' && c.last != '[' && c.last != ',' && c.last != ':' {
			c.depth, c.inArray = 0, false
		}
		c.depth++
		first := !c.hasRecord
		c.hasRecord = true
		switch {
		case first:
		case c.depth == 1:
			return c.mark(boundary{at: at})
		case c.depth == 2 && c.inArray && c.last == ',':
			return c.mark(boundary{at: c.lastAt, inArray: true})
		}
	}
	return nil
}

func (c *jsonCutter) mark(b boundary) error {
	err := c.checkSize(b.at)
	c.previous, c.latest, c.list = c.latest, b, keyedList{}
	return err
}

// checkSize judges the record that has come as far as end.
func (c *jsonCutter) checkSize(end int) error {
	const separator = len("\r\n")
	if int64(end-c.latest.at-separator) > c.maxValue {
		return receiver.SizeError(c.maxValue)
	}
	return nil
}

// drop forgets what lies before cut, and opens the array again that it was in.
func (c *jsonCutter) drop(cut boundary) {
	c.pending = c.pending[:copy(c.pending, c.pending[cut.at:])]
	if cut.inArray {
		c.pending[0] = '['
	}
	c.scanned, c.lastAt, c.latest.at = c.scanned-cut.at, c.lastAt-cut.at, c.latest.at-cut.at
	c.previous = boundary{}
}
