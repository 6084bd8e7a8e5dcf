package setting

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
)

// TLS names the PEM files of one side of a connection.
type TLS struct {
	// CertFile and KeyFile are this side's identity.
	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`
	// CAFile holds the authorities that the other side must be signed by.
	CAFile string `yaml:"ca_file"`
}

// Validate checks that the files belong together.
func (t *TLS) Validate() error {
	if (t.CertFile == "") != (t.KeyFile == "") {
		return Errorf("cert_file", "cert_file and key_file must be set together")
	}
	for key, name := range map[string]string{"cert_file": t.CertFile, "key_file": t.KeyFile, "ca_file": t.CAFile} {
		if strings.Contains(name, "-----BEGIN") { // the failure to open it would quote the key
			return Errorf(key, "expected the name of a file, not its content")
		}
	}
	return nil
}

// Load reads the files. The result serves a client or a server: with CAFile a
// client trusts only those authorities, and a server demands a certificate from them.
func (t *TLS) Load() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.CertFile != "" {
		identity, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("cert_file and key_file: %w", err)
		}
		config.Certificates = []tls.Certificate{identity}
	}
	if t.CAFile != "" {
		pem, err := os.ReadFile(t.CAFile)
		if err != nil {
			return nil, fmt.Errorf("ca_file: %w", err)
		}
		authorities := x509.NewCertPool()
		if !authorities.AppendCertsFromPEM(pem) {
			return nil, errors.New("ca_file: holds no PEM certificate")
		}
		config.RootCAs, config.ClientCAs, config.ClientAuth = authorities, authorities, tls.RequireAndVerifyClientCert
	}
	return config, nil
}
