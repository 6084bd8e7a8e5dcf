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

	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/proto"
)

const (
	tracesPath  = "/v1/traces"
	maxResponse = 4 << 20
)

type httpTransport struct {
	client  *http.Client
	url     string
	headers http.Header
}

func newHTTP(config Config, secure *tls.Config) *httpTransport {
	address := config.Endpoint.url.JoinPath(".") // without a slash at the end
	if !strings.HasSuffix(address.Path, tracesPath) {
		address = address.JoinPath(tracesPath)
	}
	connections := http.DefaultTransport.(*http.Transport).Clone()
	connections.TLSClientConfig = secure
	connections.MaxIdleConnsPerHost = maxInFlight + mostProbes
	connections.HTTP2 = &http.HTTP2Config{SendPingTimeout: silence, PingTimeout: silence}
	// A redirect could turn the POST into a GET that succeeds, or carry the headers to another host.
	noRedirect := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	t := &httpTransport{
		client:  &http.Client{Transport: connections, CheckRedirect: noRedirect},
		url:     address.String(),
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
		return readSuccess(contentType, body)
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
		r.kind += "; check otlp.headers"
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusUnsupportedMediaType:
		r.kind += "; check otlp.endpoint and otlp.protocol"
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
func readSuccess(contentType string, body []byte) reply {
	response := ptraceotlp.NewExportResponse()
	trimmed := bytes.TrimSpace(body)
	switch {
	case strings.Contains(contentType, "html"):
		return partialSuccess(response, errors.ErrUnsupported)
	case bytes.HasPrefix(trimmed, []byte("{")) && !strings.Contains(contentType, "protobuf"), string(trimmed) == "{}":
		return partialSuccess(response, response.UnmarshalJSON(body))
	}
	return partialSuccess(response, response.UnmarshalProto(body))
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
