package fix

import (
	"errors"
	"os"

	"github.com/rs/zerolog"

	"tracefixd/internal/config"
	"tracefixd/internal/pipeline"
	"tracefixd/sampler/park"
	"tracefixd/store"
)

// AttachLot gives a pipeline without a store a temporary one to park spans in, if sampler.keep needs that.
func AttachLot(options *pipeline.Options, c *config.Config) (remove func(), err error) {
	if c.Sampler.Rate == 1 || !c.Sampler.Keep.Any() {
		return func() {}, nil
	}
	dir, err := os.MkdirTemp("", "tracefixd-")
	if err != nil {
		return nil, err
	}
	temporary, err := store.Open(store.Config{Dir: dir, MaxSize: c.Store.MaxSize}, zerolog.Nop())
	if err == nil {
		options.Lot, err = park.Open(temporary)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	lot := options.Lot
	return func() { _ = errors.Join(lot.Close(), temporary.Close(), os.RemoveAll(dir)) }, nil
}
