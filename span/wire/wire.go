// Package wire has helpers for the buffers that encodings are appended to.
package wire

// Grow makes room for size more bytes by doubling. append adds only a quarter to a large buffer, and so copies it five times over.
func Grow(b []byte, size int) []byte {
	if size <= cap(b)-len(b) {
		return b
	}
	return append(make([]byte, 0, max(2*len(b), len(b)+size)), b...)
}

// Emptied returns a buffer for reuse. It lets go of a huge one, and of a large one that was hardly used.
func Emptied[B ~[]byte](buffer B) B {
	const large, huge = 1 << 20, 8 << 20
	if cap(buffer) > huge || cap(buffer) > large && len(buffer) < cap(buffer)/32 {
		return nil
	}
	return buffer[:0]
}
