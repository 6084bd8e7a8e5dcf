package migrate

import (
	"fmt"
	"testing"
)

func TestARecordReadsWholeAndNoPartOfItDoes(t *testing.T) {
	const record = "\xac\x02" + "\x00" + "\x04text" + "\x40\x00\x00\x00\x00\x00\x00\x00" + "\x02"
	for size := range len(record) + 1 {
		r := newReader(record[:size])
		got := fmt.Sprintf("%d %q %q %d", r.Uint(), r.String(), r.String(), r.Fixed64())
		var first, second bool
		r.Bools(&first, &second)
		isWhole := size == len(record)
		if isWhole != (r.err() == nil) || r.More() || isWhole && (got != `300 "" "text" 64` || first || !second) {
			t.Errorf("%d bytes give %s %t %t, %v", size, got, first, second, r.err())
		}
	}
}
