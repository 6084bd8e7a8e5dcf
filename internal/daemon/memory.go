package daemon

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/rs/zerolog"
)

// By default Go collects when the heap has doubled. That is very often while
// the heap is small, and takes too much memory once it is large, so it may
// grow by heapRoom instead, and past usualHeap by only leastPercent.
// A percentage outlives its collection when the daemon is busy, so it is at most mostPercent.
const (
	heapRoom     = 9 << 20
	usualHeap    = 48 << 20
	smallestHeap = 4 << 20 // Go's own floor
	leastPercent = 10
	mostPercent  = 200
	// Freed pages go back to the system slowly, except near a memory limit. So one is set a little above a large heap.
	leastLimit = 112 << 20
	limitRoom  = 16 << 20
	// The rest of a container's limit is for the binary and the store's mapped files.
	heapShare = 0.7
)

// TuneMemory runs the garbage collector as suits a sidecar, until ctx is done. GOGC and GOMEMLIMIT override it.
func TuneMemory(ctx context.Context, log zerolog.Logger) {
	if _, err := memlimit.Set(memlimit.WithRatio(heapShare)); err != nil {
		log.Debug().Err(err).Msg("found no container memory limit")
	}
	if os.Getenv("GOGC") == "" {
		pace(ctx, debug.SetMemoryLimit(-1))
		releaseWhenQuiet(ctx)
	}
}

// pace sets the room to grow, now and after every collection. It keeps the memory limit under ceiling.
func pace(ctx context.Context, ceiling int64) {
	live := max(int(readMetric("/gc/heap/live:bytes")), smallestHeap)
	room := min(heapRoom, usualHeap-live)
	debug.SetGCPercent(min(max(100*room/live, leastPercent), mostPercent))
	debug.SetMemoryLimit(min(int64(max(live+live/8+limitRoom, leastLimit)), ceiling))
	if ctx.Err() == nil {
		runtime.AddCleanup(new(*byte), func(ceiling int64) { pace(ctx, ceiling) }, ceiling)
	}
}

// releaseWhenQuiet gives garbage back to the system once start-up or a burst is over.
func releaseWhenQuiet(ctx context.Context) {
	const quiet = 256 << 10
	var before, released uint64
	every(ctx, time.Second, func() {
		allocated := readMetric("/gc/heap/allocs:bytes")
		if released == 0 || allocated-before < quiet && allocated-released > heapRoom {
			debug.FreeOSMemory()
			released = allocated
		}
		before = allocated
	})
}

func readMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
