package verify

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"tracefixd/setting"
)

const maxReply = 4 << 20

var (
	errBusy     = errors.New("the server is not ready")
	errNotFound = errors.New("not found")
)

// api is an HTTP server and the headers that it needs.
type api struct {
	client  *http.Client
	base    string
	headers map[string]string
}

// connect returns clients for the daemon and for the backend. It sends nothing.
func connect(o Options) (*api, *backend, error) {
	b, known := backends[o.Backend]
	if !known {
		return nil, nil, errors.New("--backend: expected tempo or jaeger")
	}
	files := setting.TLS{CAFile: o.CAFile, CertFile: o.CertFile, KeyFile: o.KeyFile}
	if err := files.Validate(); err != nil {
		return nil, nil, err
	}
	tls, err := files.Load()
	if err != nil {
		return nil, nil, err
	}
	client := &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: tls},
		// A redirect would carry the headers to another server.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	daemon := &api{client: client, headers: map[string]string{"Content-Type": "application/json"}}
	if o.Token != "" {
		daemon.headers["Authorization"] = "Bearer " + o.Token
	}
	if daemon.base, err = baseURL("--url", strings.TrimSuffix(o.URL, "/v1/traces")); err != nil {
		return nil, nil, err
	}
	b.api = api{client: client, headers: o.Header}
	b.base, err = baseURL("--query-url", cmp.Or(o.QueryURL, b.defaultURL))
	return daemon, &b, err
}

func baseURL(flag, text string) (string, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return "", fmt.Errorf("%s: expected a URL that starts with http:// or https://", flag)
	}
	return strings.TrimRight(text, "/"), nil
}

// call returns the body of a 200. Its error wraps errBusy if another attempt may succeed.
func (a *api) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, a.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	for name, value := range a.headers {
		request.Header.Set(name, value)
	}
	response, err := a.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	code := response.StatusCode
	if code == http.StatusOK {
		return reply, err
	}
	err = fmt.Errorf("%s answered %d %s", request.URL.Host, code, http.StatusText(code))
	switch {
	case code == http.StatusUnauthorized || code == http.StatusForbidden: // the reply may repeat the credentials
		return nil, fmt.Errorf("%w: the daemon takes --token, and the backend --header", err)
	case code == http.StatusNotFound:
		return nil, fmt.Errorf("%w: %w", errNotFound, err)
	case code == http.StatusTooManyRequests || code >= http.StatusInternalServerError:
		err = fmt.Errorf("%w: %w", errBusy, err)
	}
	return nil, fmt.Errorf("%w: %.200q", err, bytes.TrimSpace(reply))
}
