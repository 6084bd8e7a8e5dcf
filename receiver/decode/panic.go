package decode

import (
	"fmt"
	"runtime"

	"github.com/rs/zerolog"
)

// LogPanic adds a recovered panic and its stack to a log event. Call it while the panic's deferred function runs.
// It leaves out the panic's value and the calls' arguments, which may hold content.
func LogPanic(event *zerolog.Event, cause any) *zerolog.Event {
	what := fmt.Sprintf("%T", cause)
	if fault, ok := cause.(runtime.Error); ok {
		what = fault.Error()
	}
	var stack []string
	var callers [32]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for frame, more := frames.Next(); more; frame, more = frames.Next() {
		stack = append(stack, fmt.Sprintf("%s:%d", frame.Function, frame.Line))
	}
	return event.Str("panic", what).Strs("stack", stack)
}
