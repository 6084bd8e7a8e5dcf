package receiver

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"tracefixd/receiver/decode"
	"tracefixd/setting"
)

// ground is one kind of refusal, and how each transport says it.
type ground struct {
	reason string
	http   int
	grpc   codes.Code
}

// Senders retry after 503 and UNAVAILABLE, and after nothing else here.
var (
	malformed        = ground{"malformed", http.StatusBadRequest, codes.InvalidArgument}
	overLimit        = ground{"over_limit", http.StatusBadRequest, codes.InvalidArgument}
	tooLarge         = ground{"too_large", http.StatusRequestEntityTooLarge, codes.ResourceExhausted}
	busy             = ground{"busy", http.StatusServiceUnavailable, codes.Unavailable}
	unavailable      = ground{"unavailable", http.StatusServiceUnavailable, codes.Unavailable}
	incomplete       = ground{"incomplete", http.StatusServiceUnavailable, codes.Unavailable}
	unauthorized     = ground{"unauthorized", http.StatusUnauthorized, codes.Unauthenticated}
	forbidden        = ground{"forbidden", http.StatusForbidden, codes.PermissionDenied}
	unsupportedRoute = ground{"unsupported", http.StatusNotFound, codes.Unimplemented}
	unsupportedVerb  = ground{"unsupported", http.StatusMethodNotAllowed, codes.Unimplemented}
	unsupportedType  = ground{"unsupported", http.StatusUnsupportedMediaType, codes.InvalidArgument}
	panicked         = ground{"panic", http.StatusInternalServerError, codes.Internal}
)

// refusal is the answer to a request of which nothing was taken.
type refusal struct {
	ground
	message    string
	retryAfter time.Duration
}

func refuse(g ground, message string) *refusal {
	r := &refusal{ground: g, message: strings.ToValidUTF8(message, "\uFFFD")}
	if g.grpc == codes.Unavailable {
		r.retryAfter = time.Second
	}
	return r
}

// ingestRefusal answers an Ingester's error.
func ingestRefusal(err error) *refusal {
	if cause, ok := errors.AsType[*decode.UnavailableError](err); ok {
		r := refuse(unavailable, err.Error())
		if cause.RetryAfter > 0 {
			r.retryAfter = cause.RetryAfter
		}
		return r
	}
	switch limit, ok := errors.AsType[*decode.LimitError](err); {
	case !ok:
		return refuse(malformed, err.Error())
	case limit.Setting == sizeSetting:
		return refuse(tooLarge, err.Error())
	}
	return refuse(overLimit, err.Error())
}

// readRefusal answers a failure to read a body.
func (s *Server) readRefusal(err error) *refusal {
	_, limit := errors.AsType[*decode.LimitError](err)
	switch {
	case limit, errors.Is(err, errNotGzip):
		return ingestRefusal(err)
	case errors.Is(err, errBusy):
		return refuse(busy, fmt.Sprintf("other requests fill receiver.max_in_flight (%s); send this one again", setting.Size(s.budget.maxTotal)))
	case errors.Is(err, os.ErrDeadlineExceeded):
		return s.timeoutRefusal()
	}
	return refuse(incomplete, "the body broke off before its end")
}

func (s *Server) timeoutRefusal() *refusal {
	return refuse(incomplete, fmt.Sprintf("the body did not arrive within receiver.read_timeout (%s)", s.config.ReadTimeout))
}

// report counts a refusal, and logs it, because many senders hide the answer from their users.
func (s *Server) report(r *refusal) {
	s.refused(r.reason)
	s.noisyLog.Warn().Str("reason", r.reason).Str("why", r.message).Msg("request refused")
}
