package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"tracefixd/otlp/backendtest"
	"tracefixd/setting"
)

// newIdentity returns the files of an identity for 127.0.0.1, and of the private authority that signed it.
func newIdentity(dir string) setting.TLS {
	write := func(name, kind string, content []byte) string {
		check(os.WriteFile(filepath.Join(dir, name), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600))
		return filepath.Join(dir, name)
	}
	caPublic, caPrivate, _ := ed25519.GenerateKey(rand.Reader)
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "private"}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true}
	leaf := &x509.Certificate{NotAfter: ca.NotAfter, IPAddresses: []net.IP{{127, 0, 0, 1}}}
	return setting.TLS{
		CAFile:   write("ca.pem", "CERTIFICATE", must(x509.CreateCertificate(rand.Reader, ca, ca, caPublic, caPrivate))),
		CertFile: write("cert.pem", "CERTIFICATE", must(x509.CreateCertificate(rand.Reader, leaf, ca, public, caPrivate))),
		KeyFile:  write("key.pem", "PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(private))),
	}
}

func TestTLSToTheBackend(t *testing.T) {
	overBoth(t, func(s *site) {
		server, client := newIdentity(s.TempDir()), newIdentity(s.TempDir())
		plain := setting.TLS{CertFile: server.CertFile, KeyFile: server.KeyFile}
		s.backend = backendtest.Start(s, must(plain.Load()))
		s.configure(settings{"otlp.endpoint": s.backend.URL, "otlp.drain_timeout": "0s"})
		sent := s.start().sendRuns(1)
		contains(s, s.awaitLog("cannot deliver"), "certificate")
		equal(s, "requests to an unknown authority", s.backend.Requests(), 0)
		s.reload(settings{"otlp.tls": setting.TLS{CAFile: server.CAFile}})
		s.wantWholeOnceDrained(sent)

		mutual := plain
		mutual.CAFile = client.CAFile
		s.backend = backendtest.Start(s, must(mutual.Load()))
		s.reload(settings{"otlp.endpoint": s.backend.URL})
		sent = s.sendRuns(1)
		s.awaitFailures(1)
		equal(s, "requests without a certificate", s.backend.Requests(), 0)
		s.reload(settings{"otlp.tls": setting.TLS{CAFile: server.CAFile, CertFile: client.CertFile, KeyFile: client.KeyFile}})
		s.wantWholeOnceDrained(sent)
	})
}
