package pipeline

import (
	"errors"
	"io/fs"
	"os"
)

// carriedUsageFile has the usage of the spans that a stop has released, until the next start counts it.
const carriedUsageFile = "usage.json"

// carryingUsage runs a job whose usage is for the next process to count.
func (p *Pipeline) carryingUsage(job func() error) error {
	usage := p.options.Usage
	if usage == nil || p.options.Store.IsTemporary() {
		return job()
	}
	usage.Freeze()
	failure := job()
	if failure != nil { // its spans may be released again
		return failure
	}
	encoded, err := usage.Carried()
	if err == nil {
		err = os.WriteFile(p.options.Store.Path(carriedUsageFile), encoded, 0o600)
	}
	p.warnOfCarriedUsage(err)
	return nil
}

// TakeCarriedUsage counts what the process before has left. The file goes first, so that nothing counts twice.
// So call it only once the start can no longer fail.
func (p *Pipeline) TakeCarriedUsage() {
	if p.options.Store.IsTemporary() {
		return
	}
	path := p.options.Store.Path(carriedUsageFile)
	encoded, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	err = errors.Join(err, os.Remove(path))
	if err == nil && p.options.Usage != nil {
		err = p.options.Usage.AddCarried(encoded)
	}
	p.warnOfCarriedUsage(err)
}

func (p *Pipeline) warnOfCarriedUsage(err error) {
	if err != nil {
		p.options.Log.Warn().Err(err).Msg("the usage metrics will lack the spans that a stop has released")
	}
}
