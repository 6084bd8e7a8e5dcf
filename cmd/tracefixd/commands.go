package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"tracefixd/internal/config"
	"tracefixd/internal/daemon"
	"tracefixd/internal/fix"
	"tracefixd/internal/status/report"
	"tracefixd/internal/verify"
	"tracefixd/receiver"
	"tracefixd/receiver/decode"
)

type checkCommand struct{ endpointFlag }

func (c *checkCommand) Run(path configPath) error {
	loaded, err := config.Load(string(path), c.Endpoint)
	if err != nil {
		return err
	}
	// With no file there is nothing to blame, and the defaults are what was asked for.
	if err := loaded.CheckForDaemon(); err != nil && (path != "" || !errors.Is(err, config.ErrNoEndpoint)) {
		return err
	}
	return loaded.Print(os.Stdout)
}

type fixCommand struct {
	Format  string   `short:"f" default:"auto" placeholder:"NAME" help:"The input's format: auto, which is the default and recognises each file, or one of ${formats}."`
	Output  string   `short:"o" default:"tree" enum:"tree,otlp" help:"tree draws each trace; otlp writes OTLP/JSON, a request a line."`
	Explain bool     `help:"Show each trace before and after, with what happened to every span and why."`
	Service string   `placeholder:"NAME" help:"The service name, for formats that have none."`
	Files   []string `arg:"" optional:"" name:"file" help:"Files or folders to read: plain, gzip or zstd. None, or -, is stdin."`
}

func (c *fixCommand) Run(path configPath) error {
	loaded, err := config.Load(string(path), "")
	if err != nil {
		return err
	}
	var format *decode.Format
	if !strings.EqualFold(c.Format, "auto") {
		format, err = receiver.LookupFile(c.Format)
		if err != nil {
			return fmt.Errorf("--format: %w, or auto", err)
		}
	}
	ctx := context.Background()
	go daemon.TuneMemory(ctx, zerolog.Nop())
	command := fix.Command{
		Config: loaded, Format: format, Service: c.Service, Files: c.Files, OTLP: c.Output == "otlp", Explain: c.Explain,
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}
	return command.Run(ctx)
}

type verifyCommand struct{ verify.Options }

func (c *verifyCommand) Run() error { return verify.Run(untilSignal(), c.Options, os.Stdout) }

type healthCommand struct {
	URL string `default:"http://127.0.0.1:9464/readyz" help:"The daemon's readiness check."`
}

func (c *healthCommand) Run() error {
	response, err := (&http.Client{Timeout: 3 * time.Second}).Get(c.URL)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	cause, _ := io.ReadAll(io.LimitReader(response.Body, 512)) // the status alone says enough
	return fmt.Errorf("HTTP %d: %s", response.StatusCode, report.Escape(strings.TrimSpace(string(cause))))
}
