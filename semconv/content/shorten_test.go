package content

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func anyJSON(t *rapid.T, depth int) string {
	quoted := func() string {
		text, _ := json.Marshal(rapid.StringOfN(rapid.RuneFrom([]rune("ab\"\\\n<é😀{}[],: ")), 0, 20, -1).Draw(t, "text"))
		return string(text)
	}
	form := rapid.IntRange(0, min(3, 1+2*depth)).Draw(t, "form")
	switch form {
	case 0:
		return rapid.SampledFrom([]string{"true", "null", "-1.5e10", "12345", `"\ud83d\ude00"`}).Draw(t, "scalar")
	case 1:
		return quoted()
	}
	items := make([]string, rapid.IntRange(0, 4).Draw(t, "length"))
	for i := range items {
		if items[i] = anyJSON(t, depth-1); form == 3 {
			items[i] = quoted() + " : " + items[i]
		}
	}
	return "[{"[form-2:form-1] + strings.Join(items, ", ") + "]}"[form-2:form-1]
}

func TestCutJSONIsValidAtEveryLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := "[" + anyJSON(t, 4) + "]"
		for limit := 2; limit <= len(text); limit++ {
			if cut := cutJSON(text, limit); len(cut) > limit || !json.Valid([]byte(cut)) || !utf8.ValidString(cut) {
				t.Fatalf("%s cut to %d is %s", text, limit, cut)
			}
		}
	})
}
