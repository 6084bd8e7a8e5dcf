package main

import (
	"cmp"
	"context"
	"os"
	"strconv"
	"time"

	"tracefixd/bench/rig"
	"tracefixd/bench/workload"
)

// measureFloor returns the CPU that the program in the floor folder takes for a load.
func (o options) measureFloor(ctx context.Context, l load, work *workload.Workload) (time.Duration, error) {
	const forwardedBytes = 250 // for each span that is received and sampled
	dir, err := os.MkdirTemp(o.dir, "tracefixd-floor-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	free, err := rig.FreeAddresses(2)
	if err != nil {
		return 0, err
	}
	keep := forwardedBytes * cmp.Or(l.shape.PerRequest, perRequest) * cmp.Or(l.percent, 100) / 100
	args := []string{"-grpc", free[0], "-http", free[1], "-keep", strconv.Itoa(keep)}
	process, err := rig.Command{Binary: o.floorBinary, Args: args, Dir: dir, Listens: free}.Start()
	if err != nil {
		return 0, err
	}
	defer process.Kill()
	t := trial{load: l, subject: subject{Process: process, grpc: free[0], http: free[1]}}
	usage, err := t.usageOf(func() error {
		_, err := work.Send(ctx, t.target())
		return err
	})
	return usage.CPU, process.Explain(err)
}
