package main

import (
	"cmp"
	"embed"
	"fmt"
	"os"
	"path/filepath"

	"tracefixd/bench/rig"
)

//go:embed peer/*.yaml
var peerConfigs embed.FS

// subject is a running program under measurement.
type subject struct {
	*rig.Process
	grpc, http, store string
	// pprof is the address that serves profiles, if any.
	pprof string
}

// starter runs a program in dir, set up for a load and forwarding to sinks: the first, or both.
type starter func(l load, dir string, sinks []string) (subject, error)

func (o options) startDaemon(l load, dir string, sinks []string) (subject, error) {
	settings := l.daemonSettings(sinks).With(o.settings)
	if o.profiles != "" {
		settings["admin.pprof"] = "true"
	}
	daemon, err := rig.StartDaemon(o.tracefixd, dir, settings, l.env...)
	if err != nil {
		return subject{}, err
	}
	s := subject{Process: daemon.Process, grpc: daemon.GRPC, http: daemon.HTTP, store: daemon.Store}
	if o.profiles != "" {
		s.pprof = daemon.Admin
	}
	return s, nil
}

func (o options) startCollector(l load, dir string, sinks []string) (subject, error) {
	config, err := peerConfigs.ReadFile("peer/" + l.peer + ".yaml")
	if err != nil {
		return subject{}, err
	}
	free, err := rig.FreeAddresses(2)
	if err != nil {
		return subject{}, err
	}
	s := subject{grpc: free[0], http: free[1], store: filepath.Join(dir, "data")}
	if err := os.Mkdir(s.store, 0o700); err != nil {
		return subject{}, err
	}
	if err := os.WriteFile(filepath.Join(dir, "config.yaml"), config, 0o600); err != nil {
		return subject{}, err
	}
	env := []string{
		"BENCH_GRPC=" + s.grpc, "BENCH_HTTP=" + s.http, "BENCH_DIR=" + s.store, "BENCH_SINK=" + sinks[0],
		"BENCH_COMPRESSION=" + l.compression(), fmt.Sprint("BENCH_PERCENT=", cmp.Or(l.percent, 100)),
	}
	s.Process, err = rig.Command{
		Binary: o.collector, Args: []string{"--config", "config.yaml"}, Env: append(env, l.env...), Dir: dir, Listens: free,
	}.Start()
	return s, err
}
