//go:build !linux

package store

import "os"

func syncFile(file *os.File) error { return file.Sync() }

func uncache(*os.File) {}
