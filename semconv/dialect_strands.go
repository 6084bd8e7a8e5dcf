package semconv

import "tracefixd/span"

var strands = dialect{
	name:      "strands",
	title:     "Strands Agents",
	tested:    "1.72.0, and a third party's capture",
	notes:     "Speaks `gen_ai`. Event loop cycles are steps.",
	markers:   []string{"event_loop.cycle_id", "gen_ai.event.start_time"},
	ownScopes: []string{"strands.telemetry.tracer"},
	otherwise: span.TypeStep,
	shared: []rule{
		harmless("event_loop.cycle_id", "event_loop.parent_cycle_id"),
		discard("gen_ai.tool.status").failsOn("error"),
		discard("gen_ai.event.start_time", "gen_ai.event.end_time", "gen_ai.server.time_to_first_token",
			"gen_ai.server.request.duration"),
		toolDefinitions("gen_ai.agent.tools"),
	},
	own: []rule{
		harmless("tool.status").failsOn("error"),
		instructions("system_prompt"),
	},
	refine: func(r *reading) { r.offerMilliseconds(timeToFirstChunk, "gen_ai.server.time_to_first_token") },
}
