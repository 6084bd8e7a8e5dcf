// Package fix runs the pipeline without a backend: on files for `fix`, and
// as the printer behind `--endpoint stdout`.
package fix

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"tracefixd/internal/config"
	"tracefixd/internal/fix/chunk"
	"tracefixd/internal/pipeline"
	"tracefixd/internal/status/metrics"
	"tracefixd/internal/status/report"
	"tracefixd/otlp"
	"tracefixd/receiver"
	"tracefixd/receiver/decode"
	"tracefixd/store"
)

// Command is one run of the pipeline over files, all of which are one input.
type Command struct {
	Config config.Config
	// Format is that of all files. Without one, each file's is recognised.
	Format  *decode.Format
	Service string
	// Files may name folders, and stdin as "-". None means stdin.
	Files []string
	// OTLP writes OTLP/JSON rather than trees.
	OTLP, Explain bool

	Stdin          io.Reader
	Stdout, Stderr io.Writer

	pipeline *pipeline.Pipeline
	out      *bufio.Writer
	trees    *Trees
	progress progress
	// requests are read but not submitted, and unjudged counts the bytes that they were made of.
	requests []*pipeline.Request
	unjudged int
	// clock moves on a second each time that they are.
	clock    time.Time
	rejected int64 // records that a complaint has been made of
	failed   bool
}

// judgeEvery is how much input is read before any trace is taken for whole. Below it, the order of the input cannot matter.
const judgeEvery = 8 << 20

// ErrIncomplete says that some input was not used. What and why has been printed.
var ErrIncomplete = errors.New("some of the input was rejected")

// Run reads the files and prints the result.
func (f *Command) Run(ctx context.Context) error {
	f.out = bufio.NewWriterSize(f.Stdout, 64<<10)
	f.Files = expandFolders(f.Files)
	f.progress = newProgress(f.Stderr, f.Files)
	disk, output := store.Temporary(f.Config.Store.MaxSize, zerolog.Nop()), &pipeline.Direct{}
	defer disk.Close()
	// In a file nothing is late. Only the moment that a producer's records wait for each other passes.
	stages := f.Config.Pipeline()
	stages.Splice.Hold = 1000 * time.Hour
	options := pipeline.Options{
		Formats: receiver.Formats(), Store: disk, Output: output, Now: func() time.Time { return f.clock },
		Log: zerolog.New(zerolog.ConsoleWriter{Out: f.Stderr, NoColor: true, PartsOrder: []string{zerolog.MessageFieldName}}),
	}
	if f.OTLP {
		f.trees, output.Emit = NewTrees(f.Stderr, f.Stderr, f.Explain), f.writeOTLP
	} else {
		f.trees = NewTrees(f.out, f.Stdout, f.Explain)
	}
	if f.Explain || !f.OTLP {
		options.Account = f.trees.Read
	}
	var err error
	if f.pipeline, err = pipeline.New(stages, options); err != nil {
		return err
	}
	defer f.pipeline.Close()
	if err := f.readAll(ctx); err != nil {
		return err
	}
	f.progress.clear()
	if err := cmp.Or(f.submit(ctx), f.pipeline.Finish(ctx)); err != nil {
		return err
	}
	totals := f.pipeline.Snapshot()
	if incomplete := totals.Dropped[metrics.Rejected] - f.rejected; incomplete > 0 {
		f.complain("at the end", report.Plural(int(incomplete), "record")+" cannot be used without the rest of the run")
	}
	totals.Dropped[metrics.SampledOut] += totals.Waiting[metrics.Parked] // no reason to keep them can come now
	totals.Waiting[metrics.Parked] = 0
	if err := errors.Join(f.trees.Finish(&totals), f.out.Flush()); err != nil || !f.failed {
		return err
	}
	return ErrIncomplete
}

// expandFolders puts for each folder all that is below it and not hidden. An empty one stays, to be complained of.
func expandFolders(names []string) (files []string) {
	for _, name := range names {
		entries, _ := os.ReadDir(name) // what is no folder, or cannot be read, is tried as a file
		entries = slices.DeleteFunc(entries, func(e os.DirEntry) bool { return strings.HasPrefix(e.Name(), ".") })
		if len(entries) == 0 {
			files = append(files, name)
		}
		for _, entry := range entries {
			below := []string{filepath.Join(name, entry.Name())}
			if entry.IsDir() { // not a link, which may lead in a circle
				below = expandFolders(below)
			}
			files = append(files, below...)
		}
	}
	return files
}

func (f *Command) readAll(ctx context.Context) error {
	if len(f.Files) == 0 {
		f.Files = []string{"-"}
	}
	for _, name := range f.Files {
		if err := f.readFile(ctx, name); ctx.Err() != nil {
			return ctx.Err()
		} else if unwritten := f.out.Flush(); unwritten != nil {
			return unwritten
		} else if err != nil {
			f.complain(name, err.Error())
		}
	}
	return nil
}

func (f *Command) readFile(ctx context.Context, name string) error {
	input := f.Stdin
	if name != "-" {
		opened, err := os.Open(name)
		if err != nil {
			return errors.Unwrap(err) // without the name, which the complaint has
		}
		defer opened.Close()
		input = opened
	}
	from := file{name: name, format: f.Format, isAuto: f.Format == nil}
	err := chunk.Split(io.TeeReader(input, &f.progress), f.Format, int64(f.Config.Receiver.MaxRequestSize), func(c chunk.Chunk) error {
		f.decode(&from, c)
		f.unjudged += len(c.Body)
		if f.unjudged < judgeEvery {
			return ctx.Err()
		}
		f.unjudged = 0
		f.progress.clear()
		return errors.Join(f.submit(ctx), f.pipeline.Tick(ctx), f.trees.Print(), f.out.Flush())
	})
	return cmp.Or(err, from.finish())
}

func (f *Command) decode(from *file, c chunk.Chunk) {
	options := f.Config.Receiver.Options()
	options.Service, options.AnySignal = f.Service, true
	request, err := from.prepare(f.pipeline, c, options)
	if err != nil {
		f.complain(from.where(c), err.Error())
	}
	if request == nil {
		return
	}
	if request.Outcome.Rejected > 0 {
		f.complain(from.where(c), request.Outcome.Message())
		f.rejected += int64(request.Outcome.Rejected)
	}
	f.requests = append(f.requests, request)
}

func (f *Command) submit(ctx context.Context) error {
	requests := f.requests
	f.requests, f.clock = nil, f.clock.Add(time.Second)
	return f.pipeline.Submit(ctx, requests...)
}

func (f *Command) complain(where, problem string) {
	f.failed = true
	if where == "-" {
		where = "stdin"
	}
	f.progress.clear()
	_, _ = fmt.Fprintf(f.Stderr, "%s: %s\n", report.Escape(where), report.Escape(problem))
}

// writeOTLP leaves write errors to the final Flush, which repeats them.
func (f *Command) writeOTLP(record otlp.Record) {
	traces, _ := (&ptrace.ProtoUnmarshaler{}).UnmarshalTraces(record.Request) // the pipeline has just encoded it
	line, _ := (&ptrace.JSONMarshaler{}).MarshalTraces(traces)                // it cannot fail
	_, _ = f.out.Write(append(line, '\n'))
}
