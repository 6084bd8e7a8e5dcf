package spool

import (
	"encoding/binary"
	"time"

	"tracefixd/span/wire"
)

// A record of the log is one or more commits. A commit is a series of
// sections, each kind(1) length(4) content, and ends with its checkpoint.
const (
	outboxSection     = 'o'
	checkpointSection = 'c'
	// The journal of State i has the kind firstStateSection + i.
	firstStateSection = 0
	sectionHeader     = 5
)

// appendSection adds a section, unless fill appends nothing.
func appendSection(b []byte, kind byte, fill func([]byte) []byte) []byte {
	start := len(b)
	if b = fill(append(b, kind, 0, 0, 0, 0)); len(b) == start+sectionHeader {
		return b[:start]
	}
	binary.LittleEndian.PutUint32(b[start+1:], uint32(len(b)-start-sectionHeader))
	return b
}

// sections calls each for the sections of a record that has passed its checksum.
func sections(record []byte, each func(kind byte, content []byte)) {
	for len(record) >= sectionHeader {
		end := min(sectionHeader+int(binary.LittleEndian.Uint32(record[1:])), len(record))
		each(record[0], record[sectionHeader:end])
		record = record[end:]
	}
}

// mark is a point in the queue: a position, and all that was ever queued before it.
type mark struct {
	position     uint64
	spans, bytes int64
}

// checkpoint says where recovery starts.
type checkpoint struct {
	// floor is the oldest record that any State needs.
	floor uint64
	// delivered is the queue's head, and queued its tail as of this commit.
	delivered, queued mark
	at                time.Time
}

func (c *checkpoint) append(b []byte) []byte {
	b = wire.AppendUint(wire.AppendUint(b, c.floor), c.at.UnixMilli())
	for _, m := range [...]mark{c.delivered, c.queued} {
		b = wire.AppendUint(wire.AppendUint(wire.AppendUint(b, m.position), m.spans), m.bytes)
	}
	return b
}

func readCheckpoint(content string) checkpoint {
	r := wire.NewReader(content)
	readMark := func() mark { return mark{r.Uint(), int64(r.Uint()), int64(r.Uint())} }
	return checkpoint{floor: r.Uint(), at: time.UnixMilli(int64(r.Uint())), delivered: readMark(), queued: readMark()}
}
