package receiver

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"tracefixd/setting"
)

// wantLogged waits for a refusal whose log line has the path and the text, and wants no other reason counted.
func (f *fixture) wantLogged(t *testing.T, reason, path, text string) {
	t.Helper()
	eventually(t, "the refusal was logged", func() bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		_, why, _ := strings.Cut(f.logged.String(), `"reason":"`+reason+`","path":"`+path+`"`)
		return strings.Contains(why, text)
	})
	f.wantRefused(reason)
}

func TestASenderOfAnotherProtocolIsCounted(t *testing.T) {
	identity, stranger := selfSigned(t), selfSigned(t)
	trusting, err := (&setting.TLS{CAFile: identity.CertFile}).Load()
	if err != nil {
		t.Fatal(err)
	}
	posting := func(scheme string) func(*testing.T, string) {
		return func(t *testing.T, address string) {
			client := http.Client{Transport: &http.Transport{TLSClientConfig: trusting, DisableKeepAlives: true}}
			reply, err := client.Post(scheme+address+"/v1/traces?key=CANARY", jsonType, strings.NewReader("{}"))
			if err == nil && (reply.Body.Close() != nil || reply.StatusCode != http.StatusBadRequest) {
				t.Errorf("the reply is %s", reply.Status)
			}
		}
	}
	calling := func(with credentials.TransportCredentials) func(*testing.T, string) {
		return func(t *testing.T, address string) {
			conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(with))
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close()
			if status.Code(call(t.Context(), conn, exportCall, nil)) == 0 {
				t.Error("the call was served")
			}
		}
	}
	plainCall, secureCall := calling(insecure.NewCredentials()), calling(credentials.NewTLS(trusting))
	toGRPC, toHTTP := (*fixture).GRPCAddr, (*fixture).HTTPAddr
	mutual := identity
	mutual.CAFile = stranger.CertFile
	for name, c := range map[string]struct {
		send               func(*testing.T, string)
		to                 func(*fixture) string
		tls                setting.TLS
		reason, path, text string
	}{
		"HTTP to gRPC":         {posting("http://"), toGRPC, setting.TLS{}, "unsupported", "/v1/traces", "receiver.http"},
		"gRPC to HTTP":         {plainCall, toHTTP, setting.TLS{}, "unsupported", "", "receiver.grpc"},
		"TLS to HTTP":          {posting("https://"), toHTTP, setting.TLS{}, "unsupported", "", "receiver.tls"},
		"TLS to gRPC":          {secureCall, toGRPC, setting.TLS{}, "unsupported", "", "receiver.tls"},
		"plain HTTP to TLS":    {posting("http://"), toHTTP, identity, "unsupported", "/v1/traces", "takes TLS"},
		"plain gRPC to TLS":    {plainCall, toGRPC, identity, "unsupported", "", "takes TLS"},
		"HTTPS to gRPC":        {posting("https://"), toGRPC, identity, "unauthorized", "", "handshake"},
		"gRPC to HTTPS":        {secureCall, toHTTP, identity, "unauthorized", "", "handshake"},
		"no certificate, HTTP": {posting("https://"), toHTTP, mutual, "unauthorized", "", "certificate"},
		"no certificate, gRPC": {secureCall, toGRPC, mutual, "unauthorized", "", "certificate"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := start(t, func(config *Config) { config.TLS = c.tls })
			probe, err := net.Dial("tcp", c.to(f)) // a health check sends nothing, and is no refusal
			if err != nil || probe.Close() != nil {
				t.Fatal(err)
			}
			c.send(t, c.to(f))
			f.wantLogged(t, c.reason, c.path, c.text)
		})
	}
}

func TestWhatNetHTTPRefusesIsCounted(t *testing.T) {
	const head = "POST /v1/traces?key=CANARY HTTP/1.1\r\nHost: localhost\r\n"
	identity := selfSigned(t)
	trusting, _ := (&setting.TLS{CAFile: identity.CertFile}).Load()
	for _, c := range []struct {
		request, reason, path, status string
		isSecure                      bool
	}{
		{head + "X: " + strings.Repeat("x", 2*maxHeaderSize), "too_large", "/v1/traces", "431", false},
		{head + "Transfer-Encoding: gzip", "unsupported", "/v1/traces", "501", false},
		{head + "Expect: CANARY", "malformed", "/v1/traces", "417", false},
		{head + "CANARY", "malformed", "/v1/traces", "400", false},
		{head + "CANARY", "malformed", "", "400", true},
		{"GET /info HTTP/1.1\r\nHost: localhost\r\n\r\n" + head + "CANARY", "malformed", "", "400", false},
		{`{"CANARY":1}`, "malformed", "", "400", false},
	} {
		f := start(t, func(config *Config) {
			if c.isSecure {
				config.TLS = identity
			}
		})
		conn, err := net.Dial("tcp", f.HTTPAddr())
		if err != nil {
			t.Fatal(err)
		}
		if c.isSecure {
			trusting.ServerName = "127.0.0.1"
			conn = tls.Client(conn, trusting)
		}
		_, _ = io.WriteString(conn, c.request+"\r\n\r\n")
		replies, _ := io.ReadAll(conn)
		if !strings.Contains(string(replies), "HTTP/1.1 "+c.status) || conn.Close() != nil {
			t.Errorf("the replies are %q", replies)
		}
		f.wantLogged(t, c.reason, c.path, c.status)
		if strings.Contains(f.logged.String(), "CANARY") {
			t.Errorf("log: %s", f.logged.String())
		}
	}
}
