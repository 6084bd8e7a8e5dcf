package daemon

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"tracefixd/receiver/agentmcp"
	"tracefixd/receiver/decode"
)

// follow feeds the pipeline from agent-mcp's database. Its cursor lasts as long as the store does.
func (d *Daemon) follow(ctx context.Context) error {
	cursor := d.store.Path("agent-mcp.cursor")
	if err := os.MkdirAll(filepath.Dir(cursor), 0o700); err != nil { // a temporary store has no folder yet
		return err
	}
	config := d.config.Receiver
	options := config.Options()
	options.Service = config.AgentMCP.Service
	return agentmcp.Follow(ctx, config.AgentMCP, cursor, d.log, func(ctx context.Context, body []byte) error {
		outcome, err := d.pipeline.Ingest(ctx, &agentmcp.Format, body, options)
		if _, passes := errors.AsType[*decode.UnavailableError](err); passes {
			return err
		}
		// Rows that cannot be read now never will be, and must not hold up the rest.
		if err != nil || outcome.Rejected > 0 {
			d.log.Warn().Err(err).Str("rejected", outcome.Message()).
				Msg("some rows of receiver.agent_mcp.database cannot be read")
		}
		return nil
	})
}
