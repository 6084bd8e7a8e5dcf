package verify

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// backend is a trace store's query API.
type backend struct {
	api
	name, defaultURL string
	// tracePath takes a hex trace id. The reply has the trace's resourceSpans under envelope.
	tracePath, envelope string
	// unknownIs404 is false where an unknown trace is a 200 without spans, so that a 404 means a wrong URL.
	unknownIs404 bool
	searchable   bool
}

var backends = map[string]backend{
	"tempo": {
		name: "Tempo", defaultURL: "http://127.0.0.1:3200",
		tracePath: "/api/v2/traces/%s", envelope: "trace", searchable: true,
	},
	"jaeger": {
		name: "Jaeger", defaultURL: "http://127.0.0.1:16686",
		// Without raw_traces, Jaeger mends some faults as it reads.
		tracePath: "/api/v3/traces/%s?raw_traces=true", envelope: "result", unknownIs404: true,
	},
}

// await returns the first of the runs to be stored, once it is complete and has
// stopped growing, or as it stands when time is up.
func (b *backend) await(ctx context.Context, runs []run) (found trace, err error) {
	err = poll(ctx, func() (bool, error) {
		for _, r := range runs {
			read, err := b.read(ctx, r)
			if err != nil {
				return false, err
			}
			if len(read.spans) > 0 {
				complete := len(read.spans) == len(found.spans) && len(read.missing()) == 0
				found, runs = read, []run{r}
				return complete, nil
			}
		}
		return false, nil
	})
	switch {
	case err == nil, len(found.spans) > 0 && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return found, nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		const advice = "The daemon's log says why it cannot deliver. If it samples, pass --sample-rate"
		return found, fmt.Errorf("trace %s never arrived: %w\n%s", runs[0].id, err, advice)
	}
	return found, err
}

func (b *backend) read(ctx context.Context, r run) (trace, error) {
	reply, err := b.get(ctx, fmt.Sprintf(b.tracePath, r.id))
	if err != nil && (!b.unknownIs404 || !errors.Is(err, errNotFound)) {
		return trace{}, err
	}
	return parseTrace(r, reply.Get(b.envelope)), nil
}

func (b *backend) get(ctx context.Context, path string) (gjson.Result, error) {
	reply, err := b.call(ctx, http.MethodGet, path, nil)
	if err == nil && !gjson.ValidBytes(reply) {
		err = fmt.Errorf("the reply is not JSON, so this is not %s's query API", b.name)
	}
	return gjson.ParseBytes(reply), err
}

// awaitSearch needs the counts to be stored as numbers, as dashboards do.
func (b *backend) awaitSearch(ctx context.Context, r run) error {
	const margin = 5 * time.Minute // wider than Tempo's query_end_cutoff, and than most clock skew
	query := url.Values{
		"q": {fmt.Sprintf(`{ resource.service.instance.id = "%s" && span.gen_ai.operation.name = "chat" && `+
			`span.gen_ai.usage.input_tokens > 0 }`, r.id)},
		"start": {fmt.Sprint(r.start.Add(-margin).Unix())},
		"end":   {fmt.Sprint(r.start.Add(margin).Unix())},
	}
	err := poll(ctx, func() (bool, error) {
		reply, err := b.get(ctx, "/api/search?"+query.Encode())
		for _, id := range reply.Get("traces.#.traceID").Array() {
			if strings.TrimLeft(id.Str, "0") == strings.TrimLeft(r.id.String(), "0") { // Tempo drops leading zeros
				return true, nil
			}
		}
		return false, err
	})
	if err != nil {
		return fmt.Errorf("no result for %s: %w", query.Get("q"), err)
	}
	return nil
}
