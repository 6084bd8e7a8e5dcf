package migrate

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tracefixd/span/view"
)

// A log is a folder of numbered segments, and holds records at rising positions. Each segment is a
// Badger database, but every record is a frame in its value log that can be found without Badger:
//
//	magic(4) checksum(4) position(8) length(4) record endMark(1)
const (
	frameMagic  = "\xF7tfx"
	frameHeader = 20
)

// The files of a segment. Only one that was closed cleanly has a seal.
const (
	valueLog = "000001.vlog"
	keyLog   = "00001.mem"
	sealFile = "SEAL"
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	order      = binary.LittleEndian
)

type segment struct {
	dir string
	// A seal says that it has the records from first up to end.
	isSealed   bool
	first, end uint64
}

// segments lists those of a log, oldest first.
func (m *migration) segments(logDir string) ([]segment, error) {
	entries, err := os.ReadDir(m.path(logDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var segments []segment
	for _, entry := range entries {
		// A salvage built N.new, renamed N to N.old, and renamed N.new to N. A crash may have come in between.
		name, isRebuilt := strings.CutSuffix(entry.Name(), ".new")
		_, notNumber := strconv.ParseUint(name, 10, 64)
		if notNumber == nil && (!isRebuilt || !m.has(filepath.Join(logDir, name))) {
			segments = append(segments, readSeal(filepath.Join(m.path(logDir), entry.Name())))
		}
	}
	return segments, err
}

func readSeal(dir string) segment {
	frame, _ := os.ReadFile(filepath.Join(dir, sealFile)) // unreadable is unsealed
	if len(frame) <= frameHeader || !isIntact(frame) {
		return segment{dir: dir}
	}
	end, _ := binary.Uvarint(frame[frameHeader:])
	return segment{dir: dir, isSealed: true, first: order.Uint64(frame[8:]), end: end}
}

func isIntact(frame []byte) bool {
	return crc32.Checksum(frame[8:len(frame)-1], castagnoli) == order.Uint32(frame[4:])
}

// errMalformed is for a record that has passed its checksum and still makes no sense. It counts as damage.
var errMalformed = errors.New("malformed record")

// visitor takes a record, which is valid only during the call.
type visitor func(position uint64, record string) error

// eachRecord visits the intact records from a position on, in order, and notes the damage on its way.
func (m *migration) eachRecord(segments []segment, from uint64, visit visitor) error {
	var next uint64 // or 0, at the start and after a damaged segment
	for _, s := range segments {
		if s.isSealed && s.end <= from {
			continue
		}
		isDamaged, err := s.read(func(position uint64, record string) error {
			if next != 0 && position > next {
				m.noteDamage(s.dir)
			}
			next = position + 1
			if position < from { // also where a write that failed was repeated in the next segment
				return nil
			}
			from = next
			err := visit(position, record)
			if errors.Is(err, errMalformed) {
				m.noteDamage(s.dir)
				return nil
			}
			return err
		})
		if err != nil {
			return err
		}
		if isDamaged {
			m.noteDamage(s.dir)
			next = 0
		}
	}
	return nil
}

// frame is where an intact frame lies in its value log.
type frame struct {
	position uint64
	offset   int64
	size     int
}

// read visits the segment's intact records in order, and reports whether it had others.
func (s *segment) read(visit visitor) (isDamaged bool, err error) {
	file, err := os.Open(filepath.Join(s.dir, valueLog))
	if errors.Is(err, fs.ErrNotExist) {
		return s.lacksRecords(nil), nil
	} else if err != nil {
		return false, err
	}
	defer file.Close()
	frames, isDamaged, err := scan(file)
	if err != nil {
		return false, err
	}
	// A segment that was salvaged has its frames in no order.
	slices.SortFunc(frames, func(a, b frame) int { return cmp.Compare(a.position, b.position) })
	var buffer []byte
	for _, f := range frames {
		buffer, err = f.read(file, buffer)
		if err == nil {
			err = visit(f.position, view.String(buffer[frameHeader:f.size-1]))
		}
		if err != nil {
			return false, err
		}
	}
	return isDamaged || s.lacksRecords(frames), nil
}

func (f *frame) read(file *os.File, spare []byte) ([]byte, error) {
	buffer := slices.Grow(spare[:0], f.size)[:f.size]
	_, err := file.ReadAt(buffer, f.offset)
	return buffer, err
}

// lacksRecords reports whether the segment once had records that left no trace in the value log.
func (s *segment) lacksRecords(frames []frame) bool {
	if s.isSealed {
		return uint64(len(frames)) < s.end-s.first
	}
	keys, _ := os.ReadFile(filepath.Join(s.dir, keyLog)) // unreadable shows nothing
	if len(frames) == 0 {
		const fileHeader = 20
		return len(bytes.TrimRight(keys, "\x00")) > fileHeader
	}
	// Badger logs a key only after its value: the lengths of a versioned key and of a pointer, no expiry, and the key.
	isLogged := func(position uint64) bool {
		return bytes.Contains(keys, binary.BigEndian.AppendUint64([]byte{16, 12, 0}, position))
	}
	return isLogged(frames[0].position-1) || isLogged(frames[len(frames)-1].position+1)
}

// scan finds the intact frames in a value log, and reports whether there are damaged ones.
func scan(file *os.File) (frames []frame, isDamaged bool, err error) {
	info, err := file.Stat()
	if err != nil {
		return nil, false, err
	}
	var buffer []byte
	input := bufio.NewReaderSize(file, 64<<10)
	for offset := int64(0); ; {
		skipped, err := input.ReadSlice(frameMagic[0])
		offset += int64(len(skipped))
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case errors.Is(err, io.EOF):
			return frames, isDamaged, nil
		case err != nil:
			return nil, false, err
		}
		header, err := input.Peek(frameHeader - 1) // without its first byte
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, false, err
		}
		if err != nil || !bytes.HasPrefix(header, []byte(frameMagic[1:])) {
			continue
		}
		length := int(order.Uint32(header[15:]))
		f := frame{position: order.Uint64(header[7:]), offset: offset - 1, size: frameHeader + length + 1}
		if f.offset+int64(f.size) > info.Size() {
			isDamaged = true
			continue
		}
		buffer, err = f.read(file, buffer)
		if err != nil {
			return nil, false, err
		}
		if !isIntact(buffer) {
			isDamaged = isDamaged || buffer[f.size-1] != 0 // one that a crash left unfinished ends in zeros
			continue
		}
		frames = append(frames, f)
		offset = f.offset + int64(f.size)
		if _, err := input.Discard(f.size - 1); err != nil {
			return nil, false, err
		}
	}
}
