//go:build !linux

package daemon

func loosenTimers() {}
