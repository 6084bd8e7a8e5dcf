package store

import (
	"fmt"
	"path/filepath"
	"time"

	"tracefixd/span/wire"
)

const (
	retryWriteEvery = 250 * time.Millisecond
	// sealDelay lets a reader that is just behind finish a segment without reopening it.
	sealDelay = 20 * time.Millisecond
)

// write syncs one record after another until the log closes.
func (l *Log) write() {
	var spare []byte
	for closing := false; ; {
		l.mu.Lock()
		buffer, position, roll := l.pending, l.next, l.roll
		hasRecord := len(buffer) > frameHeader
		if hasRecord {
			l.pending, l.next, l.roll = spare, position+1, false
		}
		l.mu.Unlock()

		switch {
		case hasRecord:
			frame := finishFrame(buffer, position)
			if !l.persist(frame, position, roll) {
				return
			}
			spare = wire.Emptied(frame)
		case closing:
			return
		default:
			select {
			case <-l.wake:
			case <-l.closing:
				closing = true
			}
		}
	}
}

// persist tries until the frame is synced, or the log closes. Later records
// build on this one, so it cannot be skipped.
func (l *Log) persist(frame []byte, position uint64, roll bool) bool {
	for {
		err := l.put(frame, position, roll)
		l.mu.Lock()
		if err != nil && l.failure == nil {
			l.store.log.Error().Err(err).Msg("cannot write to the store; senders are asked to retry")
		} else if err == nil && l.failure != nil {
			l.store.log.Info().Msg("writing to the store again")
		}
		if l.failure = err; err == nil {
			l.durable = position + 1
			l.head.end, l.head.written = l.durable, time.Now()
			l.head.size += int64(len(frame)) + recordOverhead
		}
		close(l.changed)
		l.changed = make(chan struct{})
		l.mu.Unlock()
		if err == nil {
			return true
		}
		select {
		case <-time.After(retryWriteEvery):
		case <-l.closing:
			return false
		}
	}
}

func (l *Log) put(frame []byte, position uint64, roll bool) error {
	size := int64(len(frame)) + recordOverhead
	if err := l.store.needRoom(size + writeReserve); err != nil {
		return err
	}
	if l.head != nil && (roll || l.head.size+size > l.capacity) {
		l.retireHead()
	}
	if l.head == nil {
		l.number++
		l.capacity = max(l.segmentSize, size+segmentOverhead)
		head, err := createSegment(filepath.Join(l.dir, fmt.Sprintf("%012d", l.number)), position, l.capacity)
		if err != nil {
			return err
		}
		l.mu.Lock()
		l.head, l.segments = head, append(l.segments, head)
		l.mu.Unlock()
	}
	err := l.head.put(position, frame)
	if err != nil {
		l.retireHead()
	}
	return err
}

func (l *Log) retireHead() {
	old := l.head
	l.head = nil
	l.workers.Go(func() {
		time.Sleep(sealDelay)
		if err := l.closeSegment(old); err != nil {
			l.store.log.Warn().Err(err).Msg("could not seal a part of the store; it will be rebuilt when it is read")
		}
	})
}
