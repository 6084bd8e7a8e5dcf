package wire_test

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"tracefixd/span/wire"
)

func TestARecordReadsBackAndNoPartOfItDoes(t *testing.T) {
	record := wire.AppendString(wire.AppendString(wire.AppendUint(nil, uint64(math.MaxUint64)), ""), "text")
	record = wire.AppendBools(wire.AppendFixed64(record, 64), false, true)
	for size := range len(record) + 1 {
		r := wire.NewReader(string(record[:size]))
		got := fmt.Sprintf("%d %q %q %d", r.Uint(), r.String(), r.String(), r.Fixed64())
		var first, second bool
		r.Bools(&first, &second)
		if size < len(record) && !errors.Is(r.Err(), wire.ErrMalformed) || r.More() {
			t.Errorf("%d bytes give %s and %v", size, got, r.Err())
		}
		if size == len(record) && (r.Err() != nil || got != `18446744073709551615 "" "text" 64` || first || !second) {
			t.Errorf("got %s %t %t, %v", got, first, second, r.Err())
		}
	}
}
