package store

// A sync costs more if the file has grown, since its size and its new blocks must be stored too.
// So a log that takes many small frames writes zeros ahead of them.

var zeros [256 << 10]byte

// allotAhead follows a write of size bytes at offset. It never more than doubles the file.
func (l *Log) allotAhead(s *segment, offset, size int64) {
	const leastFrames = 8
	step, end := min(int64(len(zeros)), offset, l.segmentSize/16), offset+size
	if end > s.allotted && step >= leastFrames*size {
		s.allotted = end + step
		_, _ = s.file.Load().WriteAt(zeros[:step], end) // the frame is whole without them
	}
}

// cutSurplus gives back what the file of the finished segment at position has beyond its frames.
func (l *Log) cutSurplus(position uint64) {
	e := l.extentAt(position)
	if e.segment == nil {
		return
	}
	if size := int64(e.limit-e.start) + frameHeader; e.allotted > size {
		_ = e.opened.Truncate(size) // it does no harm if it stays
	}
}
