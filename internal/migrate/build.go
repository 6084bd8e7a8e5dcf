package migrate

import (
	"errors"
	"slices"

	"github.com/rs/zerolog"

	"tracefixd/internal/pipeline"
	"tracefixd/receiver"
	"tracefixd/store"
)

// batchSize is about how many bytes go into one commit of the new store.
const batchSize = 1 << 20

// migration is one attempt to migrate a folder.
type migration struct {
	dir     string
	log     zerolog.Logger
	target  *pipeline.Importer
	origins origins

	// damaged lists the folders of the segments in which something could not be read.
	damaged []string
	// These count spans. lost is those that were queued in damaged records.
	queued, waiting, parked, lost int64
	traces                        int
}

func (m *migration) noteDamage(segmentDir string) {
	if !slices.Contains(m.damaged, segmentDir) {
		m.damaged = append(m.damaged, segmentDir)
	}
}

// build writes all that the old logs hold to a new store, and syncs it.
func (m *migration) build(config store.Config, stages pipeline.Config) (err error) {
	staging, err := store.Open(config, zerolog.Nop()) // what fails there is returned
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, staging.Close()) }()
	m.target, err = pipeline.NewImporter(stages, receiver.Formats(), staging)
	if err != nil {
		return err
	}
	err = m.copySpool()
	if err == nil {
		err = m.copyParked()
	}
	return errors.Join(err, m.target.Close())
}
