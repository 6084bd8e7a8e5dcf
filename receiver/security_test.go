package receiver

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	"tracefixd/setting"
)

func TestToken(t *testing.T) {
	f := start(t, func(c *Config) { c.Token = "s3cret\n" })
	conn := f.dial()
	for header, admitted := range map[string]bool{
		"Authorization: Bearer s3cret": true,
		"Authorization: bearer s3cret": true,
		"X-Api-Key: s3cret":            true,
		"Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("pk:s3cret")): true,
		"Authorization: Bearer s3cre":   false,
		"Authorization: Bearer s3crets": false,
		"Authorization: s3cret":         false,
		"Authorization: Bearer":         false,
		"Other: s3cret":                 false,
	} {
		name, value, _ := strings.Cut(header, ": ")
		a := f.post("/v1/traces", nil, asProto, header)
		err := call(metadata.AppendToOutgoingContext(t.Context(), name, value), conn, exportCall, nil)
		if admitted {
			a.want(t, 200, "")
			wantCode(t, err, codes.OK, "")
			continue
		}
		a.want(t, 401, "receiver.token")
		wantCode(t, err, codes.Unauthenticated, "receiver.token")
		f.wantRefused("unauthorized", "unauthorized")
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if strings.Contains(f.logged.String(), "s3cre") {
		t.Errorf("log: %s", f.logged.String())
	}
}

// selfSigned returns the files of an identity for 127.0.0.1 that is its own authority.
func selfSigned(t *testing.T) setting.TLS {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	dir := t.TempDir()
	files := setting.TLS{CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem")}
	if err := errors.Join(err,
		os.WriteFile(files.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600),
		os.WriteFile(files.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	return files
}

func TestTLS(t *testing.T) {
	server, sender, stranger := selfSigned(t), selfSigned(t), selfSigned(t)
	check := func(f *fixture, identity setting.TLS, admitted bool) {
		t.Helper()
		identity.CAFile = server.CertFile
		secure, err := identity.Load()
		if err != nil {
			t.Fatal(err)
		}
		f.client.CloseIdleConnections()
		f.scheme, f.client.Transport = "https://", &http.Transport{TLSClientConfig: secure}
		a := f.post("/v1/traces", nil, asProto)
		err = call(t.Context(), f.dial(grpc.WithTransportCredentials(credentials.NewTLS(secure))), exportCall, nil)
		if (a.status == http.StatusOK) != admitted || (err == nil) != admitted {
			t.Errorf("HTTP: %d %s; gRPC: %v; want admitted = %t", a.status, a.body, err, admitted)
		}
	}
	f := start(t, func(c *Config) { c.TLS = server })
	if f.post("/v1/traces", nil, asProto).status == http.StatusOK || call(t.Context(), f.dial(), exportCall, nil) == nil {
		t.Error("plain text was served")
	}
	check(f, setting.TLS{}, true)

	mutual := start(t, func(c *Config) { c.TLS, c.TLS.CAFile = server, sender.CertFile })
	check(mutual, sender, true)
	check(mutual, stranger, false)
	check(mutual, setting.TLS{}, false)
}

func TestGuardLoopback(t *testing.T) {
	check := func(listen, method string, want int, headers ...string) {
		t.Helper()
		r, w := httptest.NewRequest(method, "http://127.0.0.1:9464/", nil), httptest.NewRecorder()
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			if r.Header.Set(name, value); name == "Host" {
				r.Host = value
			}
		}
		if GuardLoopback(listen, http.NotFoundHandler()).ServeHTTP(w, r); w.Code != want {
			t.Errorf("%s %s %q: got %d, want %d", listen, method, headers, w.Code, want)
		}
	}
	const passed, refused = http.StatusNotFound, http.StatusForbidden
	for _, listen := range []string{"127.0.0.1:9464", "[::1]:9464", "localhost:9464"} {
		for _, host := range []string{"localhost:9464", "LOCALHOST.", "[::1]:9464", "[::1]", "app.localhost", "host.docker.internal:4318"} {
			check(listen, "POST", passed, "Host: "+host)
		}
		check(listen, "GET", refused, "Host: page.example:9464", "Sec-Fetch-Site: same-origin")
		check(listen, "GET", refused, "Host: localhost.page.example")
		check(listen, "GET", refused, "Host: 127.0.0.1.page.example")
	}
	check(":9464", "POST", passed, "Host: tracefixd:4318")
	for _, listen := range []string{"127.0.0.1:9464", "0.0.0.0:9464"} {
		check(listen, "POST", passed, "Sec-Fetch-Mode: cors") // Node's fetch
		check(listen, "POST", passed, "Origin: http://127.0.0.1:9464")
		check(listen, "GET", passed, "Sec-Fetch-Site: none")
		check(listen, "GET", passed, "Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: navigate", "Sec-Fetch-Dest: document")
		check(listen, "POST", refused, "Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: navigate", "Sec-Fetch-Dest: document")
		check(listen, "GET", refused, "Sec-Fetch-Site: cross-site", "Sec-Fetch-Mode: navigate", "Sec-Fetch-Dest: iframe")
		check(listen, "GET", refused, "Sec-Fetch-Site: same-site", "Sec-Fetch-Mode: no-cors")
		check(listen, "POST", refused, "Origin: http://127.0.0.1:3000")
		check(listen, "POST", refused, "Origin: null")
	}
}

func TestWebPagesCannotPost(t *testing.T) {
	f := start(t, nil)
	f.post("/v1/events/otlp", jsonBody(1, 0), "Content-Type: text/plain", "Origin: https://page.example").want(t, 403, "web pages")
	f.post("/v1/traces", jsonBody(1, 0), asJSON, "Host: page.example").want(t, 403, "Host")
	f.wantRefused("forbidden", "forbidden")
}
