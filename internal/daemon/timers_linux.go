package daemon

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// loosenTimers lets the kernel end a short sleep a little late. Go's monitor thread would otherwise
// wake every 70 µs during each request, which takes a fifth of the CPU at everyday rates.
func loosenTimers() {
	const slack = time.Millisecond
	_, _, _ = syscall.AllThreadsSyscall(unix.SYS_PRCTL, unix.PR_SET_TIMERSLACK, uintptr(slack), 0) // a build with cgo cannot
}
