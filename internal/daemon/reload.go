package daemon

import (
	"errors"
	"slices"

	"tracefixd/internal/config"
)

// Reload applies the rules, sampling, mapping and destinations of next: all of them, or on an error none.
func (d *Daemon) Reload(next config.Config) error {
	if err := next.CheckForDaemon(); err != nil {
		return err
	}
	if next.OTLP.Endpoint.IsStdout() != d.config.OTLP.Endpoint.IsStdout() {
		return errors.New("otlp.endpoint: a change to or from stdout needs a restart")
	}
	if err := d.outlet.reload(&next); err != nil {
		return err
	}

	if fixed := slices.DeleteFunc(config.Differences(&d.config, &next), config.Reloads); len(fixed) > 0 {
		d.log.Warn().Strs("keys", fixed).Msg("these changes need a restart")
	}
	return nil
}
