package decode

import (
	"reflect"
	"sync"
	"unsafe"

	"github.com/tidwall/gjson"
)

// Fields reads an object in one pass into a struct whose fields are all of type Record:
//
//	var step struct{ ID, StartedAt decode.Record }
//	decode.Fields(object, &step)
//
// Names match without regard to letter case, "_" and "-". A null member counts as absent.
func Fields[T any](object Record, into *T) {
	positions := positionsOf[T]()
	values := unsafe.Slice((*Record)(unsafe.Pointer(into)), len(positions)) // positionsOf has checked the layout
	clear(values)
	if !object.IsObject() {
		return
	}
	object.ForEach(func(key, value Record) bool {
		if at, ok := positions.find(key.Str); ok && value.Type != gjson.Null {
			values[at] = value
		}
		return true
	})
}

// HasField reports whether Fields would read the member key into a T.
func HasField[T any](key string) bool {
	_, ok := positionsOf[T]().find(key)
	return ok
}

// fieldPositions numbers a struct's fields by their folded names.
type fieldPositions map[string]int

var positionsByType sync.Map

func positionsOf[T any]() fieldPositions {
	structType := reflect.TypeFor[T]()
	if known, ok := positionsByType.Load(structType); ok {
		return known.(fieldPositions)
	}
	positions := fieldPositions{}
	for i := range structType.NumField() {
		field := structType.Field(i)
		positions[string(appendFolded(nil, field.Name))] = i
		if field.Type != reflect.TypeFor[Record]() || len(positions) != i+1 {
			panic("decode: " + field.Name + " is no Record, or has the name of another field")
		}
	}
	positionsByType.Store(structType, positions)
	return positions
}

func (p fieldPositions) find(key string) (at int, ok bool) {
	var room [48]byte
	at, ok = p[string(appendFolded(room[:0], key))]
	return at, ok
}

// appendFolded appends name in lower case, without "_" and "-".
func appendFolded(folded []byte, name string) []byte {
	for i := range len(name) {
		if c := name[i]; c != '_' && c != '-' {
			folded = append(folded, c|0x20)
		}
	}
	return folded
}

// Field returns one member of an object, matched as Fields matches.
func Field(object Record, name string) (found Record) {
	if !object.IsObject() {
		return found
	}
	object.ForEach(func(key, value Record) bool {
		if value.Type != gjson.Null && sameName(name, key.Str) {
			found = value
		}
		return true
	})
	return found
}

// Elements visits the elements of an array, and nothing of any other value.
func Elements(array Record, visit func(Record)) {
	if array.IsArray() {
		array.ForEach(func(_, element Record) bool {
			visit(element)
			return true
		})
	}
}

// FieldIndex returns the position of key among names, without regard to letter case, "_" and "-", or -1.
func FieldIndex(names []string, key string) int {
	for at, name := range names {
		if name == key {
			return at
		}
	}
	for at, name := range names {
		if sameName(name, key) {
			return at
		}
	}
	return -1
}

func sameName(a, b string) bool {
	for {
		for a != "" && (a[0] == '_' || a[0] == '-') {
			a = a[1:]
		}
		for b != "" && (b[0] == '_' || b[0] == '-') {
			b = b[1:]
		}
		if a == "" || b == "" || a[0]|0x20 != b[0]|0x20 {
			return a == b
		}
		a, b = a[1:], b[1:]
	}
}
