package receiver

import (
	"fmt"
	"strings"

	"tracefixd/receiver/agentmcp"
	"tracefixd/receiver/codingagents"
	"tracefixd/receiver/decode"
	"tracefixd/receiver/frames"
	"tracefixd/receiver/funkai"
	"tracefixd/receiver/langsmith"
	"tracefixd/receiver/llmsdk"
	"tracefixd/receiver/openaiagents"
	"tracefixd/receiver/otlpin"
	"tracefixd/receiver/otlpmetrics"
)

var diversion = otlpin.Diversion{
	// llm-sdk's own OTLP export has faults that show only when a request is seen whole.
	Scope: llmsdk.Scope,
	New:   func() otlpin.Collector { return new(llmsdk.Export) },

	OwnsSpans: codingagents.OwnsSpans, TakeSpan: codingagents.TakeSpan, TakeLog: codingagents.TakeLog,
	Mend: codingagents.Mend,
}

var (
	otlpJSON, otlpProto         = otlpin.Formats(diversion)
	otlpLogsJSON, otlpLogsProto = otlpin.LogFormats(diversion)
)

// Formats lists the formats that the server takes. One that has an Encoding is served at OTLP's route and service for its Signal.
func Formats() []*decode.Format {
	return []*decode.Format{
		&otlpJSON, &otlpProto,
		&otlpLogsJSON, &otlpLogsProto,
		&otlpmetrics.JSON, &otlpmetrics.Proto,
		&llmsdk.Format,
		&funkai.Format,
		&agentmcp.Format,
		&frames.Format,
		&openaiagents.Format,
		&langsmith.Format,
	}
}

// Lookup finds a format by its name, in any letter case.
func Lookup(name string) (*decode.Format, error) {
	return lookup(name, Formats())
}

// LookupFile is Lookup among FileFormats.
func LookupFile(name string) (*decode.Format, error) {
	return lookup(name, FileFormats())
}

func lookup(name string, formats []*decode.Format) (*decode.Format, error) {
	for _, format := range formats {
		if strings.EqualFold(format.Name, name) {
			return format, nil
		}
	}
	names := make([]string, len(formats))
	for i, format := range formats {
		names[i] = format.Name
	}
	return nil, fmt.Errorf("unknown format %.40q: expected one of %s", name, strings.Join(names, ", "))
}
