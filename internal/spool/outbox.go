package spool

import (
	"tracefixd/span"
	"tracefixd/span/wire"
)

// Outbox collects spans whose form is final. Its zero value is ready.
type Outbox struct {
	bytes []byte
	spans int
	packs span.PackWriter
	edit  []byte
}

// Add copies a span in.
func (o *Outbox) Add(packed span.Packed, edit *span.Edit) {
	o.edit = edit.Append(o.edit[:0])
	o.bytes = append(wire.AppendUint(o.packs.Append(o.bytes, packed), len(o.edit)), o.edit...)
	o.spans++
}

// Take empties the outbox, and returns its spans.
func (o *Outbox) Take() []span.Outgoing {
	defer o.reset()
	return readOutbox(nil, string(o.bytes))
}

func (o *Outbox) reset() {
	o.bytes, o.spans = wire.Emptied(o.bytes), 0
	o.packs.Reset()
}

func readOutbox(spans []span.Outgoing, content string) []span.Outgoing {
	var packs span.PackReader
	for r := wire.NewReader(content); r.More(); {
		spans = append(spans, span.Outgoing{Packed: packs.Read(&r), Edit: r.String()})
	}
	return spans
}
