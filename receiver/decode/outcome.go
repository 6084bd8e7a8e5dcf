package decode

import (
	"fmt"
	"strings"
	"time"
)

// Outcome is what became of the records of a body that was understood.
type Outcome struct {
	Accepted, Rejected int
	// problems explains the first few rejections.
	problems []string
	isAll    bool // the one problem is that of every record
}

// Reject counts a record that failed alone.
func (o *Outcome) Reject(position int, reason string) {
	const explained = 5
	o.Rejected++
	if len(o.problems) < explained {
		o.problems = append(o.problems, fmt.Sprintf("record %d: %s", position, reason))
	}
}

// RejectAll rejects all records of a body, for one reason.
func (o *Outcome) RejectAll(count int, reason string) {
	o.Rejected, o.problems, o.isAll = count, []string{reason}, true
}

// Message explains the rejections, or is empty without any.
func (o *Outcome) Message() string {
	message := strings.Join(o.problems, "; ")
	if more := o.Rejected - len(o.problems); more > 0 && !o.isAll {
		message += fmt.Sprintf("; and %d more", more)
	}
	return message
}

// UnavailableError refuses a body through no fault of its own. The sender should send it again.
type UnavailableError struct {
	Cause      error
	RetryAfter time.Duration
}

func (e *UnavailableError) Error() string { return e.Cause.Error() }
func (e *UnavailableError) Unwrap() error { return e.Cause }
