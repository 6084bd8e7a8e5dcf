// Package rig builds and runs the real programs, for the benchmark and the end-to-end tests.
package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Root is the repository, seen from the folder of a module beside this one.
const Root = ".."

// Program is something the go tool can build from this repository.
type Program struct {
	name, module, pkg string
}

// The programs.
var (
	Tracefixd = Program{"tracefixd", ".", "./cmd/tracefixd"}
	Collector = Program{"collector", "bench/collector", "."}
	Floor     = Program{"floor", "bench", "./floor"}
	Jaeger    = Program{"jaeger", "e2e/jaeger", "github.com/jaegertracing/jaeger/cmd/jaeger"}
)

// Binary returns the absolute path of prebuilt or, if that is empty, of a
// build in the repository's bin folder, which the go tool keeps if it is current.
func (p Program) Binary(prebuilt string) (string, error) {
	if prebuilt != "" {
		return filepath.Abs(prebuilt)
	}
	binary, err := filepath.Abs(filepath.Join(Root, "bin", p.name))
	if err != nil {
		return "", err
	}
	build := exec.Command("go", "build", "-o", binary, p.pkg)
	build.Dir = filepath.Join(Root, p.module)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", p.name, err, out)
	}
	return binary, nil
}
