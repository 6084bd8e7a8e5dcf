package store

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
)

// errDamaged is returned for bytes that are lost for good. Other errors may pass.
var errDamaged = errors.New("a record in the store is damaged")

// extent is the synced part of a segment.
type extent struct {
	*segment
	log *Log
	// opened is the segment's file, which all reads of one frame must share.
	opened *os.File
	limit  uint64
	// next is where the following segment starts, or else the end of what is synced.
	next uint64
}

// extentAt returns the extent that position is in or after. It has no segment if position has been trimmed.
func (l *Log) extentAt(position uint64) extent {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := extent{segment: l.segmentAt(position), log: l, next: l.durable}
	if after := slices.Index(l.segments, e.segment) + 1; after < len(l.segments) {
		e.next = min(e.next, l.segments[after].start)
	}
	if e.segment != nil {
		e.opened, e.limit = e.file.Load(), min(e.end, l.durable)
	}
	return e
}

// read appends up to size bytes from position. It appends fewer where the extent or its file ends.
func (e extent) read(b []byte, position, size uint64) ([]byte, error) {
	if e.segment == nil || position >= e.limit {
		return b, nil
	}
	count := int(min(size, e.limit-position))
	b = slices.Grow(b, count)
	n, err := e.readAt(b[len(b):len(b)+count], int64(position-e.start))
	if errors.Is(err, io.EOF) || errors.Is(err, os.ErrClosed) {
		err = nil
	}
	return b[:len(b)+n], err
}

// recallFrame is readFrame for a reader that does not ask what the disk holds, and so may be served from memory.
func (l *Log) recallFrame(spare []byte, position uint64) (payload []byte, next uint64, err error) {
	l.mu.Lock()
	next = l.durable
	if l.latest != nil && position+uint64(len(l.latest)) == next {
		defer l.mu.Unlock()
		return append(spare[:0], l.latest[frameHeader:]...), next, nil
	}
	l.mu.Unlock()
	return l.readFrame(spare, position)
}

// readFrame returns the payload of the synced frame at position, and the position of the next frame.
// The payload is nil if the frame is damaged or trimmed. It may be in the room of spare.
func (l *Log) readFrame(spare []byte, position uint64) (payload []byte, next uint64, err error) {
	e := l.extentAt(position)
	header, err := e.read(spare[:0], position, frameHeader)
	if err != nil {
		return nil, position, err
	}
	if length, sum, ok := parseHeader(header, position); ok && length > 0 {
		payload, err = e.read(header[:0], position+frameHeader, length)
		if err != nil {
			return nil, position, err
		}
		if checksum(payload) == sum {
			return payload, position + frameHeader + length, nil
		}
	}
	l.report(e)
	next, err = e.findFrame(position + 1)
	return nil, next, err
}

// findFrame returns the position of the first intact header from position on.
func (e extent) findFrame(position uint64) (uint64, error) {
	data, err := e.read(nil, position, e.limit)
	if offset, found := findHeader(data, position); found {
		return position + uint64(offset), nil
	}
	return e.next, err
}

// eachFrame visits the payloads of the intact frames between two positions, with the position of each payload.
func (l *Log) eachFrame(from, to uint64, visit func(payload []byte, position uint64)) error {
	for from < to {
		payload, next, err := l.readFrame(nil, from)
		if err != nil {
			return err
		}
		if payload != nil {
			visit(payload, from+frameHeader)
		}
		from = next
	}
	return nil
}

// readBlock appends the block at position to b, and returns its content too. It syncs the block first if need be.
func (l *Log) readBlock(b []byte, position uint64) (grown, content []byte, err error) {
	if err := l.Sync(context.Background(), min(position+1, l.End())); err != nil {
		return b, nil, err
	}
	const usualSize = 2048 // most blocks take one read
	e, start := l.extentAt(position), len(b)
	b, err = e.read(b, position, usualSize)
	if err == nil && len(b) >= start+blockHeader {
		end := start + blockHeader + int(order.Uint32(b[start:]))
		if end > len(b) {
			b, err = e.read(b, position+uint64(len(b)-start), uint64(end-len(b)))
		}
		if end <= len(b) && checksum(b[start+blockHeader:end]) == order.Uint32(b[start+4:]) {
			return b[:end], b[start+blockHeader : end], nil
		}
	}
	if err == nil {
		l.report(e)
		err = errDamaged
	}
	return b[:start], nil, err
}

func (l *Log) report(e extent) {
	if e.segment != nil && !e.reported.Swap(true) {
		l.store.reportDamage(l.path(e.segment))
	}
}
