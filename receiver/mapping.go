package receiver

import (
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	// largestMapping is also the largest message of gRPC.
	largestMapping = 4 << 30
	// While few mappings are in use, each keeps its first pages, so that an ordinary batch causes no page faults.
	// They share warmSize, of which a lone sender has it all.
	warmMappings, warmSize = 8, 2 << 20
)

// mappings hands out address space for one body each, outside Go's heap. Only the pages that are written
// take memory, so a body grows without being copied, and is freed without waiting for a collection.
//
// Nothing is ever unmapped: a slice that is kept by mistake must not crash the process.
type mappings struct {
	size int

	mu    sync.Mutex
	free  [][]byte
	inUse int
}

// get returns an empty slice with a capacity of m.size.
func (m *mappings) get() ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.free) == 0 {
		const flags = unix.MAP_ANON | unix.MAP_PRIVATE | unix.MAP_NORESERVE
		mapping, err := unix.Mmap(-1, 0, m.size, unix.PROT_READ|unix.PROT_WRITE, flags)
		if err != nil {
			return nil, err
		}
		if runtime.GOOS == "linux" {
			const noHugePages = 15 // MADV_NOHUGEPAGE; otherwise the first byte could take 2 MiB
			_ = unix.Madvise(mapping, noHugePages)
		}
		m.free = append(m.free, mapping[:0])
	}
	mapping := m.free[len(m.free)-1]
	m.free = m.free[:len(m.free)-1]
	m.inUse++
	return mapping, nil
}

// put takes a mapping back, and returns its pages to the system.
func (m *mappings) put(mapping []byte) {
	m.mu.Lock()
	kept := 0
	if m.inUse <= warmMappings {
		kept = warmSize / m.inUse &^ (unix.Getpagesize() - 1)
	}
	m.inUse--
	m.mu.Unlock()
	if kept == 0 || len(mapping) > kept {
		_ = unix.Madvise(mapping[kept:m.size], unix.MADV_DONTNEED) // the range is valid, so it cannot fail
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.free = append(m.free, mapping[:0])
}
