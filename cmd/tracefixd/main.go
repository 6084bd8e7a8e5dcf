// Command tracefixd turns what AI agents emit into traces people can trust.
package main

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"tracefixd/receiver"
)

const description = `tracefixd turns what AI agents emit into traces people can trust.

It takes OTLP and agent events, repairs them, maps them to the OpenTelemetry GenAI conventions, strips conversation content, removes unwanted spans without making orphans, and forwards the result.

  tracefixd --endpoint http://tempo:4317   run the daemon
  tracefixd --endpoint stdout              run it, and print what comes in
  tracefixd fix capture.json               see what it makes of a file`

type commands struct {
	Config string `short:"c" placeholder:"FILE" env:"TRACEFIXD_CONFIG" help:"The YAML configuration. Without one, the defaults apply."`

	Run     runCommand     `cmd:"" default:"withargs" help:"Run the daemon (the default). SIGHUP reloads the configuration; SIGTERM drains and stops."`
	Check   checkCommand   `cmd:"" help:"Validate the configuration, and print it with its defaults and without its secrets."`
	Fix     fixCommand     `cmd:"" help:"Run the same pipeline on files or stdin, offline. All files are one input."`
	Verify  verifyCommand  `cmd:"" help:"Send a known broken trace through a running daemon, and check what the backend stored."`
	Health  healthCommand  `cmd:"" help:"Exit with 0 if a running daemon can take spans. For container health checks."`
	Version versionCommand `cmd:"" help:"Print the version."`

	VersionFlag kong.VersionFlag `name:"version" hidden:""`
}

// configPath is the --config flag, as the commands receive it.
type configPath string

func main() {
	syscall.Umask(0o077) // Badger would make its files readable by all
	var formats []string
	for _, format := range receiver.FileFormats() {
		formats = append(formats, format.Name)
	}
	var cli commands
	command := kong.Parse(&cli, kong.Name("tracefixd"), kong.Description(description), kong.ShortUsageOnError(),
		kong.Vars{"formats": strings.Join(formats, ", "), "version": versionLine()})
	command.FatalIfErrorf(command.Run(configPath(cli.Config)))
}

// version is set by the linker in a release.
var version string

func versionName() string {
	info, _ := debug.ReadBuildInfo() // always there in a module build
	return cmp.Or(version, info.Main.Version)
}

func versionLine() string {
	return fmt.Sprintf("tracefixd %s (%s, %s/%s)", versionName(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

type versionCommand struct{}

func (versionCommand) Run() error {
	_, err := fmt.Fprintln(os.Stdout, versionLine())
	return err
}
