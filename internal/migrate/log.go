package migrate

import (
	"bufio"
	"bytes"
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

// eachRecord visits the intact records from a position on, in order. A record is valid only during its call.
func (m *migration) eachRecord(segments []segment, from uint64, visit func(position uint64, record string) error) error {
	var next uint64 // or 0 before the first record
	for _, s := range segments {
		if s.isSealed && s.end <= from {
			continue
		}
		var first, count uint64
		isDamaged, err := scan(filepath.Join(s.dir, valueLog), func(position uint64, record string) error {
			if count == 0 {
				first = position
			}
			count++
			if position < next { // a write that failed was repeated in the next segment
				return nil
			}
			if next != 0 && position > next {
				m.noteDamage(s.dir)
			}
			next = position + 1
			if position < from {
				return nil
			}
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
		if isDamaged || s.lacksRecords(first, count) {
			m.noteDamage(s.dir)
			next = 0 // the gap that follows is this same damage
		}
	}
	return nil
}

// lacksRecords reports whether the segment once had more than the count records from first on.
func (s *segment) lacksRecords(first, count uint64) bool {
	if s.isSealed {
		return count < s.end-s.first
	}
	// Badger logs a key only after its value: the lengths of a versioned key and of a pointer, no expiry, and the key.
	loggedKey := func(position uint64) []byte { return binary.BigEndian.AppendUint64([]byte{16, 12, 0}, position) }
	keys, _ := os.ReadFile(filepath.Join(s.dir, "00001.mem")) // unreadable shows nothing
	if count == 0 {
		const fileHeader = 20
		return len(bytes.TrimRight(keys, "\x00")) > fileHeader
	}
	return bytes.Contains(keys, loggedKey(first-1)) || bytes.Contains(keys, loggedKey(first+count))
}

// scan visits the intact frames in a value log, and reports whether there were damaged ones.
func scan(path string, visit func(position uint64, record string) error) (isDamaged bool, err error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil // a crash came before it was made, or else lacksRecords tells
	} else if err != nil {
		return false, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return false, err
	}
	var frame []byte
	input := bufio.NewReaderSize(file, 64<<10)
	for offset := int64(0); ; {
		skipped, err := input.ReadSlice(frameMagic[0])
		offset += int64(len(skipped))
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case errors.Is(err, io.EOF):
			return isDamaged, nil
		case err != nil:
			return false, err
		}
		start := offset - 1
		header, _ := input.Peek(frameHeader - 1) // an error comes again with the next read
		if len(header) < frameHeader-1 || !bytes.HasPrefix(header, []byte(frameMagic[1:])) {
			continue
		}
		size := frameHeader + int(order.Uint32(header[len(header)-4:])) + 1
		if start+int64(size) > info.Size() {
			isDamaged = true
			continue
		}
		frame = slices.Grow(frame[:0], size)[:size]
		if _, err := file.ReadAt(frame, start); err != nil {
			return false, err
		}
		if !isIntact(frame) {
			isDamaged = isDamaged || frame[size-1] != 0 // one that a crash left unfinished ends in zeros
			continue
		}
		if err := visit(order.Uint64(frame[8:]), view.String(frame[frameHeader:size-1])); err != nil {
			return false, err
		}
		offset = start + int64(size)
		if _, err := input.Discard(size - 1); err != nil {
			return false, err
		}
	}
}
