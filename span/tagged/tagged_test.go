package tagged_test

import (
	"bytes"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"tracefixd/span/tagged"
)

func TestAMessageEndsAsProtobufWritesIt(t *testing.T) {
	const number, before = 20, "earlier fields"
	begins := map[string]func([]byte, tagged.Number) ([]byte, int){"Begin": tagged.Begin, "BeginLong": tagged.BeginLong}
	for name, begin := range begins {
		for _, size := range []int{0, 1, 127, 128, 129, 1<<14 - 1, 1 << 14, 1<<21 - 1, 1 << 21} {
			message := bytes.Repeat([]byte("0123456"), size)[:size]
			want := protowire.AppendBytes(protowire.AppendTag([]byte(before), number, protowire.BytesType), message)
			b, start := begin([]byte(before), number)
			if !bytes.Equal(tagged.End(append(b, message...), start), want) {
				t.Errorf("%s: a message of %d bytes differs", name, size)
			}
		}
		b, start := begin([]byte(before), number)
		if got := tagged.EndUnlessEmpty(b, number, start); string(got) != before {
			t.Errorf("%s: an empty message leaves %q", name, got)
		}
	}
}
