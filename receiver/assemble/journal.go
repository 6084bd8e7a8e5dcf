package assemble

import (
	"time"

	"tracefixd/span"
	"tracefixd/span/wire"
)

// A journal record lists the serial numbers of the parts that have left, and then the parts that have come.
type journal struct {
	on      bool
	serial  uint64
	added   []*part
	dropped []uint64
	packs   span.PackWriter
	// bySerial is used while replaying.
	bySerial map[uint64]*part
}

func (j *journal) noteAdded(p *part) {
	if j.on {
		j.added = append(j.added, p)
	}
}

func (j *journal) noteDropped(p *part) {
	if j.on && p.journaled {
		j.dropped = append(j.dropped, p.serial)
	}
}

// Journal appends to b what has changed since the last call, for the record at position. It appends nothing if nothing has.
func (a *Assembler) Journal(b []byte, position uint64) []byte {
	if a.bySerial = nil; len(a.added)+len(a.dropped) == 0 {
		return b
	}
	a.packs.Reset()
	b = wire.AppendUint(wire.AppendUint(b, a.serial), len(a.dropped))
	for _, serial := range a.dropped {
		b = wire.AppendUint(b, serial)
	}
	for _, p := range a.added {
		if p.element != nil {
			b = a.packs.Append(wire.AppendUint(b, p.serial), p.packed)
			p.base, p.journaled = position, true
			a.parts.MoveToBack(p.element)
		}
	}
	clear(a.added)
	a.added, a.dropped = a.added[:0], a.dropped[:0]
	return b
}

// Floor returns the position of the oldest journal record that is still needed, if any is. It is valid after Journal.
func (a *Assembler) Floor() (position uint64, needed bool) {
	if a.parts.Len() == 0 {
		return 0, false
	}
	return a.parts.Front().Value.(*part).base, true
}

// Rewrite has the next Journal write again about size bytes of the parts from before position, which raises the Floor.
func (a *Assembler) Rewrite(position uint64, size int) {
	for e := a.parts.Front(); e != nil && size > 0; e = e.Next() {
		p := e.Value.(*part)
		if !p.journaled || p.base >= position {
			return
		}
		a.noteAdded(p)
		size -= len(p.packed.Body)
	}
}

// Replay applies a journal record. Restored parts start their wait anew.
func (a *Assembler) Replay(record string, position uint64, now time.Time) error {
	if a.bySerial == nil {
		a.bySerial = map[uint64]*part{}
	}
	on := a.on
	a.on = false
	defer func() { a.on = on }()

	r := wire.NewReader(record)
	a.serial = r.Uint()
	touched := map[*group]bool{}
	for range r.Count() {
		if p := a.bySerial[r.Uint()]; p != nil {
			delete(a.bySerial, p.serial)
			a.drop(p)
			touched[p.group] = true
		}
	}
	for g := range touched {
		a.sweep(g)
	}
	var packs span.PackReader
	for r.More() {
		serial, packed := r.Uint(), packs.Read(&r)
		arrival, err := DescribePacked(packed)
		if err != nil {
			return err
		}
		p := a.bySerial[serial]
		if p == nil {
			p = a.add(&arrival, serial, now)
			a.bySerial[serial] = p
		}
		p.base, p.journaled = position, true
		a.parts.MoveToBack(p.element)
	}
	return r.Err()
}
