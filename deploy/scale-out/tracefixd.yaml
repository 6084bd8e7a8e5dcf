# Each tracefixd behind collector.yaml. Give all of them the same config, and each its own store.
receiver:
  grpc: 0.0.0.0:4317
  http: 0.0.0.0:4318
admin:
  listen: 0.0.0.0:9464
splice:
  # All services of a trace meet here, so a span waits for its caller's, and calls between services splice too.
  # If a caller never reports here, as a browser may not, the spans under it leave only after splice.hold, 5m.
  wait_for_remote_parents: true
  rules:
    - {action: keep, status: error}
    - {action: splice, type: [http, step]}
store:
  dir: /var/lib/tracefixd/store
otlp:
  endpoint: "${TRACEFIXD_ENDPOINT:-}"
