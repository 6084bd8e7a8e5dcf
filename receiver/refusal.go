package receiver

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/grpc/codes"

	"tracefixd/receiver/decode"
	"tracefixd/setting"
)

// refusalKind is the reason that a refusal is counted under, and its status in each transport.
type refusalKind struct {
	reason string
	http   int
	grpc   codes.Code
}

// Senders retry after 503 and UNAVAILABLE, and after nothing else here.
var (
	malformed        = refusalKind{"malformed", http.StatusBadRequest, codes.InvalidArgument}
	overLimit        = refusalKind{"over_limit", http.StatusBadRequest, codes.InvalidArgument}
	tooLarge         = refusalKind{"too_large", http.StatusRequestEntityTooLarge, codes.ResourceExhausted}
	busy             = refusalKind{"busy", http.StatusServiceUnavailable, codes.Unavailable}
	unavailable      = refusalKind{"unavailable", http.StatusServiceUnavailable, codes.Unavailable}
	incomplete       = refusalKind{"incomplete", http.StatusServiceUnavailable, codes.Unavailable}
	unauthorized     = refusalKind{"unauthorized", http.StatusUnauthorized, codes.Unauthenticated}
	forbidden        = refusalKind{"forbidden", http.StatusForbidden, codes.PermissionDenied}
	unsupportedRoute = refusalKind{"unsupported", http.StatusNotFound, codes.Unimplemented}
	unsupportedVerb  = refusalKind{"unsupported", http.StatusMethodNotAllowed, codes.Unimplemented}
	unsupportedType  = refusalKind{"unsupported", http.StatusUnsupportedMediaType, codes.InvalidArgument}
	panicked         = refusalKind{"panic", http.StatusInternalServerError, codes.Internal}
)

// refusal is the answer to a request of which nothing was taken.
type refusal struct {
	refusalKind
	message    string
	retryAfter time.Duration
}

func refuse(kind refusalKind, message string) *refusal {
	r := &refusal{refusalKind: kind, message: strings.ToValidUTF8(message, "\uFFFD")}
	if kind.grpc == codes.Unavailable {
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
	limit, ok := errors.AsType[*decode.LimitError](err)
	switch {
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
	_, damaged := errors.AsType[inflateError](err)
	switch {
	case limit, damaged:
		return ingestRefusal(err)
	case errors.Is(err, errBusy):
		return refuse(busy, "other requests fill "+s.inFlightLimit()+"; send this one again")
	case errors.Is(err, errNoMemory):
		return refuse(busy, err.Error())
	case errors.Is(err, errStalled):
		return s.stallRefusal()
	case errors.Is(err, os.ErrDeadlineExceeded):
		return s.timeoutRefusal()
	}
	return refuse(incomplete, "the body broke off before its end")
}

func (s *Server) inFlightLimit() string {
	return fmt.Sprintf("receiver.max_in_flight (%s)", setting.Size(s.budget.maxTotal))
}

func (s *Server) stallRefusal() *refusal {
	return refuse(incomplete, "the body stalled while other requests needed its room in "+s.inFlightLimit())
}

func (s *Server) timeoutRefusal() *refusal {
	return refuse(incomplete, "the body did not arrive within receiver.read_timeout ("+s.config.ReadTimeout.String()+")")
}

// Refusal tells of a request that was turned away whole. Message is what its sender was told, and quotes no content.
type Refusal struct{ Reason, Path, Message string }

// report counts a refusal, and logs it, because many senders hide the answer from their users.
func (s *Server) report(path string, r *refusal) {
	const longestPath = 200
	path = path[:min(len(path), longestPath)]
	s.refused(Refusal{r.reason, strings.Clone(path), r.message})
	log := s.log.Sample(&s.refusalSamplers[xxhash.Sum64String(r.reason+path)%uint64(len(s.refusalSamplers))])
	log.Warn().Str("reason", r.reason).Str("path", path).Str("why", r.message).Msg("request refused")
}
