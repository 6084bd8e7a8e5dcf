package otlp

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/proto"

	"tracefixd/span"
)

const maxResponse = 4 << 20

type httpTransport struct {
	*Target
	client  *http.Client
	url     string
	headers http.Header
}

// signalURL adds a signal's path to an endpoint, in place of any that it has.
func signalURL(endpoint *url.URL, signal span.Signal) string {
	address := endpoint.JoinPath(".") // without a slash at the end
	for other := range span.SignalCount {
		if strings.HasSuffix(address.Path, "/v1/"+other.String()) {
			return address.JoinPath("..", signal.String()).String()
		}
	}
	return address.JoinPath("v1", signal.String()).String()
}

func newHTTP(config *Target, secure *tls.Config) *httpTransport {
	connections := http.DefaultTransport.(*http.Transport).Clone()
	connections.TLSClientConfig = secure
	connections.MaxIdleConnsPerHost = maxInFlight + mostProbes
	connections.HTTP2 = &http.HTTP2Config{SendPingTimeout: silence, PingTimeout: silence}
	// A redirect could turn the POST into a GET that succeeds, or carry the headers to another host.
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	t := &httpTransport{
		Target:  config,
		client:  &http.Client{Transport: connections, CheckRedirect: noRedirect},
		url:     signalURL(config.Endpoint.url, config.Signal),
		headers: http.Header{"Content-Type": {"application/x-protobuf"}, "User-Agent": {"tracefixd"}},
	}
	if config.Compression == Gzip {
		t.headers.Set("Content-Encoding", "gzip")
	}
	for name, value := range config.Headers {
		t.headers.Set(name, string(value))
	}
	return t
}

func (t *httpTransport) Close() { t.client.CloseIdleConnections() }

func (t *httpTransport) send(ctx context.Context, request []byte) reply {
	response, err := t.post(ctx, request)
	var body []byte
	if err == nil {
		body, err = io.ReadAll(io.LimitReader(response.Body, maxResponse))
		_ = response.Body.Close()
	}
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if err != nil {
		return reply{answer: disconnected, kind: "no reply", detail: err.Error(), local: true}
	}
	contentType := response.Header.Get("Content-Type")
	if response.StatusCode/100 == 2 {
		return t.readSuccess(contentType, body)
	}
	r := reply{kind: fmt.Sprintf("HTTP %d", response.StatusCode)}
	r.wait = retryAfter(response.Header.Get("Retry-After"))
	var explained status.Status
	if strings.HasPrefix(contentType, "text/plain") || strings.Contains(contentType, "json") {
		r.detail = string(bytes.TrimSpace(body))
	} else if proto.Unmarshal(body, &explained) == nil {
		r.detail = explained.GetMessage()
	}
	switch response.StatusCode {
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		r.answer = invalid
	case http.StatusRequestEntityTooLarge:
		r.answer = tooLarge
	case http.StatusTooManyRequests:
		r.answer = throttled
	case http.StatusBadGateway: // a proxy has lost its connection
		r.answer = disconnected
	case http.StatusUnauthorized, http.StatusForbidden:
		r.kind += t.check("headers")
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusUnsupportedMediaType:
		r.kind += t.check("endpoint", "protocol", "signals")
	}
	return r
}

func (t *httpTransport) post(ctx context.Context, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = t.headers
	return t.client.Do(request)
}

// readSuccess does not take a web page that answers 200 for a backend.
func (t *httpTransport) readSuccess(contentType string, body []byte) reply {
	trimmed := bytes.TrimSpace(body)
	isJSON := bytes.HasPrefix(trimmed, []byte("{")) && !strings.Contains(contentType, "protobuf") || string(trimmed) == "{}"
	switch {
	case strings.Contains(contentType, "html"), isJSON && !gjson.ValidBytes(body):
		return t.notOTLP()
	case !isJSON:
		return t.readAccepted(body)
	}
	r := reply{answer: accepted}
	for _, partial := range gjson.GetManyBytes(body, "partialSuccess", "partial_success") {
		r.detail += partial.Get("errorMessage").Str + partial.Get("error_message").Str
		for _, key := range services[t.Signal].rejectedKeys {
			r.rejected = max(r.rejected, int(partial.Get(key).Int()))
		}
	}
	return r
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return time.Until(date)
	}
	return 0
}
