package store

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

// A segment is a series of frames. A frame is all that one sync made durable, and is read whole or not at all:
//
//	magic(4) length(4) payloadChecksum(4) headerChecksum(4) payload
//
// The header's checksum covers the frame's position too, so a reader can find the next frame after damage.
// A frame without a payload marks the end, since a file that is reused goes on with older bytes.
const (
	frameMagic  = "\xF7tf2"
	frameHeader = 16
)

// pageSize divides the offsets at which a crash may stop a write, and those at which a disk may fail a read.
const pageSize = 4096

// A block is a part of a payload that can be read by itself:
//
//	length(4) checksum(4) content
const blockHeader = 8

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	order      = binary.LittleEndian
)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

func headerChecksum(header []byte, position uint64) uint32 {
	return checksum(header[:12]) ^ uint32(position) ^ uint32(position>>32)
}

// sealFrame fills in the header of a frame.
func sealFrame(frame []byte, position uint64) {
	copy(frame, frameMagic)
	order.PutUint32(frame[4:], uint32(len(frame)-frameHeader))
	order.PutUint32(frame[8:], checksum(frame[frameHeader:]))
	order.PutUint32(frame[12:], headerChecksum(frame, position))
}

// parseHeader returns the length and checksum of the payload, if data starts with an intact header for position.
func parseHeader(data []byte, position uint64) (length uint64, sum uint32, ok bool) {
	if len(data) < frameHeader || order.Uint32(data[12:]) != headerChecksum(data, position) {
		return 0, 0, false
	}
	return uint64(order.Uint32(data[4:])), order.Uint32(data[8:]), true
}

// appendEndMark appends the mark for frames that end at position.
func appendEndMark(b []byte, position uint64) []byte {
	b = append(b, make([]byte, frameHeader)...)
	sealFrame(b[len(b)-frameHeader:], position)
	return b
}

// findHeader returns the offset of the first intact header in data, which lies at position.
func findHeader(data []byte, position uint64) (offset int, found bool) {
	for ; ; offset++ {
		distance := bytes.Index(data[offset:], []byte(frameMagic))
		if distance < 0 {
			return 0, false
		}
		offset += distance
		if _, _, ok := parseHeader(data[offset:], position+uint64(offset)); ok {
			return offset, true
		}
	}
}

// framesLength returns how much of a segment's data is frames, damaged ones included.
// It leaves out a last one that a crash has left half written, since nobody was told that it is durable.
func framesLength(data []byte, start uint64) (length int, isMarked bool) {
	for {
		rest, position := data[length:], start+uint64(length)
		size, sum, ok := parseHeader(rest, position)
		if ok && size == 0 {
			return length, true
		}
		if ok && frameHeader+size <= uint64(len(rest)) && checksum(rest[frameHeader:][:size]) == sum {
			length += frameHeader + int(size)
			continue
		}
		distance, isFollowed := findHeader(rest[min(1, len(rest)):], position+1)
		mayBeHalfAHeader := length > 0 && (length+frameHeader-1)%pageSize < frameHeader
		switch {
		case isFollowed:
			length += 1 + distance
		case ok || mayBeHalfAHeader || len(bytes.TrimRight(rest, "\x00")) < frameHeader:
			return length, false
		default:
			return len(data), false
		}
	}
}

// sealBlock fills in the header of a block.
func sealBlock(block []byte) {
	order.PutUint32(block, uint32(len(block)-blockHeader))
	order.PutUint32(block[4:], checksum(block[blockHeader:]))
}

func appendBlock[T ~string | ~[]byte](b []byte, content T) []byte {
	start := len(b)
	b = append(b, make([]byte, blockHeader)...)
	b = append(b, content...)
	sealBlock(b[start:])
	return b
}

// eachBlock visits the blocks in data, a part of an intact frame that lies at position.
func eachBlock(data []byte, position uint64, visit func(content []byte, position uint64)) {
	for len(data) >= blockHeader {
		size := min(blockHeader+int(order.Uint32(data)), len(data))
		visit(data[blockHeader:size], position)
		data = data[size:]
		position += uint64(size)
	}
}
