package receiver

import (
	"io"
	"log"
	"net/http"
	"path"
	"strings"
	"time"

	"tracefixd/receiver/decode"
	"tracefixd/receiver/openaiagents"
	"tracefixd/span"
)

const (
	eventsRoute = "/v1/events/"

	jsonType  = "application/json"
	protoType = "application/x-protobuf"
)

func (s *Server) newHTTP() *http.Server {
	g := newGuard(s.HTTPAddr())
	return &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			x := &exchange{server: s, w: w, r: r, body: watchedReader{Reader: r.Body}}
			x.encoding = otlpEncoding(r.Header.Get("Content-Type"))
			if refused := x.serve(g); refused != nil {
				x.refuse(refused)
			}
		}),
		ReadTimeout:    s.config.ReadTimeout,
		WriteTimeout:   s.config.ReadTimeout + time.Minute, // it runs from the headers on, so it includes storing
		IdleTimeout:    s.config.IdleTimeout,
		MaxHeaderBytes: maxHeaderSize,
		ErrorLog:       log.New(s.noisyLog, "", 0),
	}
}

// exchange is one HTTP request and its reply.
type exchange struct {
	server *Server
	w      http.ResponseWriter
	r      *http.Request
	body   watchedReader
	// encoding is what the content type names.
	encoding decode.Encoding
}

func otlpEncoding(contentType string) decode.Encoding {
	mediaType, _, _ := strings.Cut(contentType, ";")
	switch strings.ToLower(strings.TrimSpace(mediaType)) {
	case protoType, "application/protobuf":
		return decode.OTLPProto
	case jsonType, "application/x-ndjson":
		return decode.OTLPJSON
	}
	return decode.NotOTLP
}

func (x *exchange) serve(g guard) *refusal {
	if objection := g.objection(x.r); objection != "" {
		return refuse(forbidden, objection)
	}
	if !x.server.token.admits(x.r.Header.Get("Authorization"), x.r.Header.Get("X-Api-Key")) {
		x.w.Header().Set("WWW-Authenticate", "Bearer")
		return refuse(unauthorized, needsToken)
	}
	// A base URL that ends in a slash doubles it, and exporters do not follow redirects.
	return x.route(path.Clean(x.r.URL.Path))
}

func (x *exchange) route(route string) *refusal {
	for i := range otlpServices {
		if route == otlpServices[i].route {
			return x.otlp(&otlpServices[i])
		}
	}
	if name, ok := strings.CutPrefix(route, eventsRoute); ok {
		format, err := Lookup(name)
		if err != nil {
			return refuse(unsupportedRoute, err.Error())
		}
		return x.events(http.MethodPost, request{format: format})
	}
	switch route {
	case "/api/public/otel/v1/traces": // Langfuse's
		return x.otlp(&otlpServices[span.Traces])
	case "/v1/traces/ingest":
		return x.events(http.MethodPost, request{format: &openaiagents.Format})
	}
	return x.langSmithRoute(route)
}

func (x *exchange) otlp(service *otlpService) *refusal {
	if refused := x.allow(http.MethodPost); refused != nil {
		return refused
	}
	if x.encoding == decode.NotOTLP {
		return refuse(unsupportedType, "set Content-Type to "+protoType+" or "+jsonType)
	}
	format, refused := x.server.otlpFormat(service.signal, x.encoding)
	if refused != nil {
		return refused
	}
	outcome, refused := x.ingest(request{format: format})
	switch {
	case refused != nil:
		return refused
	case x.encoding == decode.OTLPProto:
		x.reply(http.StatusOK, protoType, protoResponse(outcome))
	default:
		x.reply(http.StatusOK, jsonType, jsonResponse(service, outcome))
	}
	return nil
}

// events serves a producer's own format.
func (x *exchange) events(method string, r request) *refusal {
	x.encoding = decode.NotOTLP // replies here are JSON whatever came
	if refused := x.allow(method); refused != nil {
		return refused
	}
	r.service = x.r.URL.Query().Get("service")
	outcome, refused := x.ingest(r)
	if refused != nil {
		return refused
	}
	status := http.StatusOK
	if outcome.Accepted == 0 && outcome.Rejected > 0 {
		status = http.StatusBadRequest
	}
	x.reply(status, jsonType, eventsResponse(outcome))
	return nil
}

func (x *exchange) allow(method string) *refusal {
	if x.r.Method == method {
		return nil
	}
	x.w.Header().Set("Allow", method)
	return refuse(unsupportedVerb, "this route takes only "+method)
}

func (x *exchange) ingest(r request) (decode.Outcome, *refusal) {
	r.body, r.size = &x.body, x.r.ContentLength
	r.interrupt = func() { _ = http.NewResponseController(x.w).SetReadDeadline(time.Now()) }
	var refused *refusal
	r.compression, refused = compressionOf(x.r.Header.Get("Content-Encoding"))
	if refused != nil {
		x.w.Header().Set("Accept-Encoding", compressionNames)
		return decode.Outcome{}, refused
	}
	return x.server.ingest(x.r.Context(), r)
}

// refuse answers at once, and then discards what is left of the body for a while. Closing with unread
// data would reset the connection, and a sender that writes all before it reads would never see the answer.
func (x *exchange) refuse(r *refusal) {
	x.server.report(x.r.URL.Path, r)
	if x.body.err != nil || x.r.ContentLength == 0 {
		x.replyRefusal(r)
		return
	}
	const grace = 5 * time.Second
	// These fail only if the sender has gone.
	control := http.NewResponseController(x.w)
	_ = control.EnableFullDuplex()
	x.w.Header().Set("Connection", "close")
	x.replyRefusal(r)
	_ = control.Flush()
	_ = control.SetReadDeadline(time.Now().Add(min(grace, x.server.config.ReadTimeout)))
	_, _ = io.Copy(io.Discard, x.r.Body)
}
