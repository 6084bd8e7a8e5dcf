package otlp

import "testing"

func TestQuotesOfTheRequestAreTakenOut(t *testing.T) {
	const request = "\x0a\x41My PIN is 12 34, the café is at Elm Street\nmail ann@example.org tracefix.kept generate 患者の記録"
	for message, want := range map[string]string{
		"trace too large: rate limit exceeded":        "trace too large: rate limit exceeded",
		`bad value "My PIN is 12 34," (too long)`:     "bad value … (too long)",
		"bad value my pin is 12 34 dropped":           "bad value … dropped",
		"value=ann@example.org refused":               "… refused",
		"cut short: Elm Stre...":                      "cut short: …",
		`escaped: caf\u00e9 Street\nmail`:             "escaped: …",
		"in a URL: ann%40example.org":                 "in a URL: …",
		"base64: TXkgUElOIGlzIDEyIDM0LCB0aGUgY2Fmw6k": "base64: …",
		"base64: RWxtIFN0cmVldA==":                    "base64: …",
		"無効: 患者の記":                                    "無効: …",
	} {
		if got := withoutQuotes(message, []byte(request)); got != want {
			t.Errorf("%q became %q, want %q", message, got, want)
		}
	}
}
