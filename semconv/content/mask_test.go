package content

import (
	"encoding/json"
	"strings"
	"testing"

	"tracefixd/span"
)

// The keys are made up, and split so that scanners do not take them for real ones.
var masked = map[string]string{
	"Mail jane.o'neil+x@mail.example.co.uk.":      "Mail [email].",
	"'jane@example.com', <jörg@müller.de>":        "'[email]', <[email]>",
	"请联系jane@163.com谢谢":                           "请联系[email]谢谢",
	"to=a%20jane%2Bx%40example.com":               "to=a%20[email]",
	`'hi\njane@example.com'`:                      `'hi\n[email]'`,
	"pay 4111 1111 1111 1111 12/27":               "pay [card] 12/27",
	"5500-0000-0000-0004, 378282246310005.":       "[card], [card].",
	"3782 822463 10005":                           "[card]",
	"DE89 3704 0044 0532 0130 00 by Monday":       "[iban] by Monday",
	"GB82WEST12345698765432/NO9386011117947":      "[iban]/[iban]",
	"Authorization: Bearer abc.DEF-123\nHost: a":  "Authorization: [credential]\nHost: a",
	"use bearer abc.DEF-123.":                     "use bearer [credential].",
	"Basic dXNlcjpwYXNz":                          "Basic [credential]",
	"Cookie: a=1; sid=x":                          "Cookie: [credential]",
	"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln x": "[credential] x",
	"key sk-" + "proj-A1b2C3d4_E5f6G7h8.":         "key [credential].",
	"sk-" + "ant-api03-abcdefghijklmnopqrst":      "[credential]",
	"AKIA" + "IOSFODNN7EXAMPLE":                   "[credential]",
	"ghp_" + strings.Repeat("a1", 18):             "[credential]",
	"AIza" + "SyA-1234567890_abcdefghijklmnopqr":  "[credential]",
	"xoxb-" + "1234567890-abcdefgh":               "[credential]",
	"redis://:hunter@cache:6379/0":                "redis://[credential]@cache:6379/0",
	"https://u:p@w@shop.test/a@b":                 "https://[credential]@shop.test/a@b",
	"/v1?key=0123456789abcdef&page=2":             "/v1?key=[credential]&page=2",
	"export DB_PASSWORD=hunter && run":            "export DB_PASSWORD=[credential] && run",
	"password: hunter":                            "password: [credential]",
	"{'api_key': 'a b', 'n': 1}":                  "{'api_key': '[credential]', 'n': 1}",
	"run --password hunter2 --port 80":            "run --password [credential] --port 80",

	"a -----BEGIN RSA PRIVATE" + " KEY-----\nMIIE\n-----END RSA PRIVATE KEY----- b": "a [credential] b",
	"-----BEGIN PRIVATE" + " KEY-----\nMIIE":                                        "[credential]",

	`{"to":"hi\njane\u0040example.com","card":4111111111111111, "n": 1}`: `{"to":"hi\n[email]","card":"[card]", "n": 1}`,
	`{"password":"a\"b","auth":{"mode":"x"},"token":"ETH"}`:              `{"password":"[credential]","auth":{"mode":"x"},"token":"ETH"}`,
	`{"args":"{\"apiKey\":\"x\",\"jane@example.com\":1}"}`:               `{"args":"{\"apiKey\":\"[credential]\",\"[email]\":1}"}`,
	`{"cookie":["a=1"],"b":["c"]}`:                                       `{"cookie":["[credential]"],"b":["c"]}`,
}

func TestMasking(t *testing.T) {
	for text, want := range masked {
		if got := defaults.MaskText(text, Text); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

var untouched = lines(`
order 4111111111111112, ORD-2027-000123, 1234 5678 9012 3456 and 112-4111111-1111111
version 1.2.3, v10.4.0-rc.1, react@18.2.0, pkg@2.0.0-beta.final and 10.0.0.1
trace 4bf92f3577b34da6a3ce929d0e0e4736, span 00f067aa0ba902b7, 41111111-1111-1111-8111-411111111111
at 1798805340125000001, 1798805340125, 20270102113100 or 0.4111111111111111
ISBN 9780306406157, EAN 4006381333931, +1 415 555 0100
DE00370400440532013000 has the wrong check digits
the bearer of bad news, a Bearer token, Basic authentication, basic 4K/HDR plan
task-management-dashboard-v2, risk-assessment-2027, sk-learn, xai-grok-4-fast, hf_hub_download
Invalid token: expired. Unexpected token: }. max_tokens=100, token_count: 5, sort?key=name
@jane wrote to admin@localhost about logo@2x.png at 5@3.50
https://shop.test:8443/a/b?c=d#e and ssh://git@github.com/acme/shop
-----BEGIN CERTIFICATE----- is public
{"password":{"type":"string"},"token":"Hello","n":-1.5e10,"s":"\u00e9\/"}`)

func TestTextThatMustNotBeTouched(t *testing.T) {
	for _, text := range untouched {
		if got := defaults.MaskText(text, Text); got != text {
			t.Errorf("%s\nbecame %s", text, got)
		}
	}
}

func TestMaskingAValue(t *testing.T) {
	v := parsed(span.Str(`[{"jane@example.com":1,"card":4111111111111111,"secret":["a"],"note":"bob@example.com"}]`))
	defaults.Mask(&v, Text)
	if got := Spelled(v); got != `[{"[email]":1,"card":"[card]","secret":["[credential]"],"note":"[email]"}]` {
		t.Error(got)
	}
}

func patterns(t testing.TB, texts ...string) Patterns {
	all := make(Patterns, len(texts))
	for i, text := range texts {
		if err := all[i].UnmarshalText([]byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	return all
}

func TestPatternsAndUnmask(t *testing.T) {
	p := NewPolicy(patterns(t, `CUST-\d+`, `(?i)mask|card`), []SecretKind{SecretEmail})
	const want = `{"a":"[masked] [masked] jane@example.com [card]"}`
	got := p.MaskText(`{"a":"CUST-17 Card jane@example.com 4111111111111111"}`, Text)
	if again := p.MaskText(got, Text); got != want || again != want {
		t.Errorf("got %s, and then %s", got, again)
	}
	got = NewPolicy(nil, []SecretKind{SecretCredential}).MaskText("https://u:x@h.test token=abcdefgh1 jane@example.com", Credential)
	if got != "https://u:x@h.test token=abcdefgh1 [email]" {
		t.Errorf("with credentials unmasked, got %s", got)
	}
}

func TestBadPatterns(t *testing.T) {
	for text, want := range map[string]string{"hunter(": "missing closing )", "(?<=hunter)": "RE2", "(hunter)?": "empty text"} {
		err := new(Pattern).UnmarshalText([]byte(text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func FuzzMask(f *testing.F) {
	for text := range masked {
		f.Add(text)
	}
	for _, text := range untouched {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		once := defaults.MaskText(text, Text)
		if twice := defaults.MaskText(once, Text); twice != once {
			t.Errorf("%q, and then %q", once, twice)
		}
		if isJSON(text) && json.Valid([]byte(text)) && !json.Valid([]byte(once)) {
			t.Errorf("no longer JSON: %q", once)
		}
		if got := defaults.MaskText(text+" jane@example.com", Text); strings.Contains(got, "jane@example.com") {
			t.Errorf("an address is left in %q", got)
		}
		if label, ok := admitted("a", span.Str(text)); ok {
			if again, ok := admitted("a", label); !ok || again.Str != label.Str {
				t.Errorf("the label %q became %q, %t", label.Str, again.Str, ok)
			}
		}
	})
}

// The cost of a byte must not grow with the size, also for texts that keep a detector trying.
func BenchmarkMask(b *testing.B) {
	for _, unit := range []string{
		"Where is order 4711? It was due on Monday. ", `{"role":"user","content":"hi\n"},`, "jane@example.com ",
		"sk-", "a@", "%40", "a.", "1111 ", "de89 ", "://a:", "token:", "token=", "cookie: ", "basic a-", "' ", "-----BEGIN ",
	} {
		for _, size := range []int{1 << 12, 1 << 18} {
			text := "[" + strings.Repeat(unit, size/len(unit)) + "1]"
			b.Run(first(unit, 8), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					defaults.MaskText(text, Text)
				}
			})
		}
	}
}
