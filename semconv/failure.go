package semconv

import (
	"slices"

	"tracefixd/span"
)

// fail marks a failure that the producer reported some other way than by status.
func (r *reading) fail() {
	if s := r.span; s.Status != span.StatusError {
		s.Status = span.StatusError
		s.Repairs |= span.RepairHiddenFailure
	}
}

func (r *reading) findErrorType() {
	s := r.span
	if s.Status != span.StatusError {
		return
	}
	if r.text(errorType) == "unknown" {
		r.unset(errorType)
	}
	if exception := lastException(s); exception != nil {
		r.offerText(errorType, exception.Attrs.Str("exception.type"))
	}
	r.offerText(errorType, r.text(rpcStatusCode))
	for _, key := range [...]string{"http.response.status_code", "http.status_code"} {
		if code := s.Attrs.Get(key); code != nil && len(code.Text()) == 3 && code.Text() >= "400" {
			r.offer(errorType, *code)
		}
	}
	r.offerText(errorType, "_OTHER")
}

const exceptionEvent = "exception"

func lastException(s *span.Span) *span.Event {
	for i := range slices.Backward(s.Events) {
		if s.Events[i].Name == exceptionEvent {
			return &s.Events[i]
		}
	}
	return nil
}
