package store

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"unique"

	"github.com/cespare/xxhash/v2"
	"github.com/dgraph-io/ristretto/v2/z"

	"tracefixd/span"
	"tracefixd/span/tagged"
	"tracefixd/span/view"
	"tracefixd/span/wire"
)

// archive holds snapshots of finished traces, in pages on a Log of its own. It is safe for concurrent use.
//
// Finished traces are many, and nearly every lookup is for a trace that is new. So memory holds only Bloom filters,
// at about 5 bytes a trace: one for each page, and one for each volume of pages. A false hit costs a read.
type archive struct {
	log *Log

	mu      sync.Mutex
	volumes []*volume // oldest first
	// draft is the content of the newest page, until it is appended to the log.
	draft []byte
	count int64
}

type volume struct {
	filter *z.Bloom
	pages  []*page // oldest first; never empty
	added  int
}

type page struct {
	filter   *z.Bloom
	position uint64 // 0 while it is the draft
	newest   time.Duration
	traces   int
}

// With 16 bits and 8 probes a trace, a full filter has one false hit in 1,700.
const (
	pageTraces, pageBytes = 128, 64 << 10
	volumeTraces          = 32 << 10
	filterBits, probes    = 16, 8
)

// The fields of a page. Each snapshot follows its trace id.
const (
	pageTraceID  = 1
	pageSnapshot = 2
	pageNewest   = 3
)

func openArchive(journal *Log) (*archive, error) {
	store := journal.store
	log, err := store.openLog(filepath.Base(journal.dir)+"-finished", segmentSizeFor(store.MaxSize()/2))
	if err != nil {
		return nil, err
	}
	// A snapshot says that its spans were sent. If it outlasted their commit, the sender's retry would be a duplicate.
	log.follows = journal
	log.isSeldomRead = !store.temporary
	a := &archive{log: log}
	err = log.eachFrame(0, log.End(), func(payload []byte, payloadAt uint64) { eachBlock(payload, payloadAt, a.recoverPage) })
	if err != nil {
		return nil, errors.Join(err, log.close())
	}
	return a, nil
}

func (a *archive) recoverPage(content []byte, position uint64) {
	p := a.startPage()
	p.position = position
	for r := tagged.Read(view.String(content)); r.Next(); {
		switch r.Number() {
		case pageTraceID:
			a.note(p, xxhash.Sum64String(r.Text()))
		case pageNewest:
			p.newest = time.Duration(r.Uint())
		}
	}
}

func (a *archive) startPage() *page {
	if len(a.volumes) == 0 || a.newestVolume().added >= volumeTraces {
		a.volumes = append(a.volumes, &volume{filter: z.NewBloomFilter(volumeTraces*filterBits, probes)})
	}
	p := &page{filter: z.NewBloomFilter(pageTraces*filterBits, probes)}
	v := a.newestVolume()
	v.pages = append(v.pages, p)
	return p
}

func (a *archive) newestVolume() *volume { return a.volumes[len(a.volumes)-1] }

func (a *archive) newestPage() *page {
	pages := a.newestVolume().pages
	return pages[len(pages)-1]
}

func (a *archive) note(p *page, hash uint64) {
	v := a.newestVolume()
	v.filter.Add(hash)
	v.added++
	p.filter.Add(hash)
	p.traces++
	a.count++
}

// add archives a snapshot, which from now on hides any older one of the trace.
func (a *archive) add(id span.TraceID, snapshot []byte, now time.Duration) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.draft) == 0 {
		a.startPage()
	}
	p := a.newestPage()
	p.newest = now
	a.note(p, xxhash.Sum64(id[:]))
	a.draft = tagged.Text(a.draft, pageTraceID, id[:])
	a.draft = tagged.Text(a.draft, pageSnapshot, snapshot)
	if p.traces == pageTraces || len(a.draft) >= pageBytes {
		a.appendDraft()
	}
}

func (a *archive) appendDraft() {
	if len(a.draft) == 0 {
		return
	}
	p := a.newestPage()
	a.draft = tagged.Uint(a.draft, pageNewest, p.newest)
	a.log.append(0, func(frame []byte, position uint64) []byte {
		p.position = position
		return appendBlock(frame, a.draft)
	})
	a.draft = wire.Emptied(a.draft)
}

// sync makes all that was added durable.
func (a *archive) sync(ctx context.Context) error {
	a.mu.Lock()
	a.appendDraft()
	a.mu.Unlock()
	return a.log.Sync(ctx, a.log.End())
}

// get returns the newest snapshot of a trace, or "".
func (a *archive) get(id span.TraceID) (string, error) {
	snapshot, positions := a.candidates(id)
	for i := 0; snapshot == "" && i < len(positions); i++ {
		_, content, err := a.log.readBlock(nil, positions[i])
		if err != nil && !errors.Is(err, errDamaged) {
			return "", err
		}
		snapshot = findSnapshot(content, id)
	}
	return snapshot, nil
}

// candidates returns the trace's snapshot in the draft, if any, and the other pages that may have one, newest first.
func (a *archive) candidates(id span.TraceID) (inDraft string, positions []uint64) {
	hash := xxhash.Sum64(id[:])
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, v := range slices.Backward(a.volumes) {
		if !v.filter.Has(hash) {
			continue
		}
		for _, p := range slices.Backward(v.pages) {
			switch {
			case !p.filter.Has(hash):
			case p.position == 0:
				inDraft = strings.Clone(findSnapshot(a.draft, id))
			default:
				positions = append(positions, p.position)
			}
		}
	}
	return inDraft, positions
}

func findSnapshot(page []byte, id span.TraceID) (snapshot string) {
	isWanted := false
	for r := tagged.Read(view.String(page)); r.Next(); {
		if r.Number() == pageTraceID {
			isWanted = r.Text() == string(id[:])
		} else if r.Number() == pageSnapshot && isWanted {
			snapshot = r.Text()
		}
	}
	return snapshot
}

// expire drops the pages with nothing newer than before, and then the oldest until at most room bytes are left.
// It returns the number of traces that went for lack of room.
func (a *archive) expire(before time.Duration, room int64) (forgotten int64, err error) {
	end := a.log.End()
	var keepFrom uint64
	for _, start := range a.log.starts() {
		keepFrom = start
		if int64(end-start) <= room {
			break
		}
	}
	a.mu.Lock()
	for len(a.volumes) > 0 {
		v := a.volumes[0]
		p := v.pages[0]
		if p.position == 0 {
			break
		}
		if p.newest >= before && p.position >= keepFrom {
			end = p.position
			break
		}
		if p.newest >= before {
			forgotten += int64(p.traces)
		}
		a.count -= int64(p.traces)
		v.pages = slices.Delete(v.pages, 0, 1)
		if len(v.pages) == 0 {
			a.volumes = slices.Delete(a.volumes, 0, 1)
		}
	}
	a.mu.Unlock()
	return forgotten, a.log.trim(end)
}

func (a *archive) traces() int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.count
}

// The fields of a snapshot, which holds its own shared values, in order.
const (
	snapshotState  = 1
	snapshotShared = 2
)

func appendSnapshot(b []byte, state State) []byte {
	var shared []span.Shared
	positions := map[span.Shared]int{}
	b, start := tagged.BeginLong(b, snapshotState)
	b = state.Append(b, true, func(value span.Shared) uint64 {
		if _, known := positions[value]; !known {
			positions[value] = len(shared)
			shared = append(shared, value)
		}
		return uint64(positions[value])
	})
	b = tagged.End(b, start)
	for _, value := range shared {
		b = append(tagged.Header(b, snapshotShared, len(value.Value())), value.Value()...)
	}
	return b
}

func applySnapshot(state State, snapshot string) {
	var encoded string
	var shared []span.Shared
	for r := tagged.Read(snapshot); r.Next(); {
		switch r.Number() {
		case snapshotState:
			encoded = r.Text()
		case snapshotShared:
			shared = append(shared, unique.Make(r.Text()))
		}
	}
	state.Apply(encoded, func(position uint64) span.Shared { return shared[position] })
}
