# tracefixd's configuration. Every key is shown with its default, except
# otlp.endpoint, which is required, and splice.rules, which is empty by default.
# ${VAR} and ${VAR:-default} expand. An unknown key is an error.
# `tracefixd check --config FILE` validates a file; docs/configuration.md has the reference.

receiver:
  grpc: 127.0.0.1:4317 # OTLP/gRPC; "" turns it off
  http: 127.0.0.1:4318 # OTLP/HTTP and /v1/events/{format}
  max_request_size: 32MiB # after decompression
  max_in_flight: 64MiB # request bytes in memory, over all connections
  max_depth: 512
  max_attributes: 100000 # a span, with its events, links and nested values
  read_timeout: 30s
  idle_timeout: 5m
  tls: {cert_file: "", key_file: "", ca_file: ""} # with ca_file, senders need a certificate
  token: "" # if set, senders need "Authorization: Bearer <token>"
  agent_mcp:
    database: "" # agent-mcp's SQLite file, followed read-only
    service: agent-mcp
    interval: 1s

admin:
  listen: 127.0.0.1:9464 # status pages, /metrics, /healthz, /readyz
  token: "" # the password of the pages and profiles
  pprof: false
  history_size: 32MiB # on disk, for the runs that the pages show
  usage_metrics: true # tokens and calls before sampling
  max_series: 1000

sampler:
  rate: 1.0
  algorithm: hash # hash | w3c | llm-sdk
  seed: 0
  keep: # whole runs that are kept whatever the rate
    errors: false
    slower_than: 0s # such as 30s
    tokens_over: 0 # such as 50000
    cost_over: 0 # USD, such as 0.5
    window: 1h # how long other runs stay parked on disk

semconv:
  content: none # none | events | attributes; for otlp, not for the destinations
  keep: [] # globs of keys that the content policy must leave; their text is masked
  drop: [] # globs of keys to remove as well
  mask: [] # more regular expressions to mask in kept text, such as 'CUST-\d+'
  unmask: [] # built-in kinds to leave: credential, email, card, iban
  max_value_size: 2KiB # where Tempo would cut values; 0 turns shortening off
  rename: [] # such as {from: app.model, to: gen_ai.request.model, type: string}
  prices: [] # USD a million tokens, such as {provider: vllm, model: "llama*", input: 0.2, cache_read: 0.05, output: 0.6}

splice:
  hold: 5m # how long a span waits for the rest of its trace
  remember: 15m # how long a trace's shape is remembered
  max_memory: 8MiB # a cache of the store: it changes speed, never a result
  wait_for_remote_parents: false # true where all services of a trace send to this daemon
  inherit: [] # more keys to hand down to the AI spans below, such as app.tenant
  rules: # the first match wins; the fields of one rule must all match
    # Calls to your own traced services are the parents of those services' spans.
    # If these reach the backend by another route, removing the call orphans them.
    - {action: keep, type: http, attributes: {server.address: ["*.internal", "*.svc.cluster.local"]}}
    # - {action: keep, status: error}
    - {action: prune, name: "GET /health*"} # the span and all below it
    - {action: splice, type: [http, step]} # the span alone; its children move up

store:
  dir: ./tracefixd-data # spans are synced here before they are acknowledged
  max_size: 1GiB # at this size, senders are asked to retry

otlp:
  endpoint: ${TRACEFIXD_ENDPOINT:-http://tempo:4317} # http:// is plain text, https:// is TLS; stdout prints trees
  protocol: grpc # grpc | http
  compression: gzip # gzip | none
  signals: [traces] # and logs, metrics
  headers: {} # such as {X-Scope-OrgID: team-a, Authorization: "Basic ${GRAFANA_AUTH}"}
  tls: {cert_file: "", key_file: "", ca_file: ""}
  timeout: 30s # one attempt; failures are retried for as long as it takes
  drain_timeout: 10s # sending after SIGTERM; the rest stays on disk

destinations: # more backends, by name; each takes the keys of otlp too
  # reviews:
  #   endpoint: https://llm-tool.internal/v1/traces
  #   protocol: http
  #   content: none # none | events | attributes; never inherited from semconv.content
  #   max_value_size: 2KiB
  #   when_full: refuse # refuse: senders wait. drop_oldest: this destination loses its oldest

log:
  level: info # debug | info | warn | error
