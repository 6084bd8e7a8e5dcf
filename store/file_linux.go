package store

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// syncFile leaves out the file's times, which would cost a second write to the disk.
func syncFile(file *os.File) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var unsynced error = unix.EINTR
	for err == nil && unsynced == unix.EINTR {
		err = raw.Control(func(fd uintptr) { unsynced = unix.Fdatasync(int(fd)) })
	}
	if err == nil && unsynced != nil {
		return &fs.PathError{Op: "sync", Path: file.Name(), Err: unsynced}
	}
	return err
}

// uncache gives up the file's synced pages, which would count toward a container's memory.
func uncache(file *os.File) { _ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED) } // it is only advice
