package setting_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tracefixd/setting"
)

func TestSizes(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0B", "1025": "1025B", "32MiB": "32MiB", "32 mi": "32MiB", "1.5GiB": "1536MiB", "1kB": "1000B", "1TiB": "1024GiB",
		"": "", "-1": "", "MiB": "", "1,5GiB": "", "8EiB": "",
	} {
		var size setting.Size
		if err := size.UnmarshalText([]byte(text)); (err != nil) != (want == "") || err == nil && size.String() != want {
			t.Errorf("%q gives %s, %v; want %q", text, size, err, want)
		}
	}
}

func TestGlobs(t *testing.T) {
	globs := setting.Globs{setting.MustGlob("GET /health*"), setting.MustGlob("{a,b}.?"), setting.MustGlob(`\[x\]`)}
	for text, want := range map[string]bool{
		"GET /health": true, "GET /health/a.b": true, "b.ü": true, "[x]": true,
		"get /health": false, " GET /health": false, "a.": false, "x": false, "": false,
	} {
		if globs.Match(text) != want {
			t.Errorf("%q: want %t", text, want)
		}
	}
}

func TestASecretIsNotPrinted(t *testing.T) {
	if got := fmt.Sprintf("%v %q %+v", setting.Secret("key"), setting.Secret(""), struct{ S setting.Secret }{"key"}); got != `<redacted> "" {S:<redacted>}` {
		t.Error(got)
	}
}

func TestTLSMistakesNameTheirKey(t *testing.T) {
	notPEM := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(notPEM, []byte("text"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, files := range map[string]setting.TLS{
		"cert_file: cert_file and key_file must be set together": {KeyFile: notPEM},
		"cert_file and key_file: tls:":                           {CertFile: notPEM, KeyFile: notPEM},
		"ca_file: holds no PEM certificate":                      {CAFile: notPEM},
	} {
		err := files.Validate()
		if err == nil {
			_, err = files.Load()
		}
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
