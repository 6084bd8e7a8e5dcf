# Tempo 3 as one process on local disk. It needs no Kafka in this mode.
server:
  http_listen_port: 3200

distributor:
  receivers:
    otlp:
      protocols:
        grpc:
          endpoint: 0.0.0.0:4317 # the default, localhost, is out of other containers' reach

storage:
  trace:
    backend: local
    local:
      path: /var/tempo/blocks
    wal:
      path: /var/tempo/wal
      ingestion_time_range_slack: 1h

# Search and TraceQL metrics may miss a span that arrives later than this slack, 2m by default.
# tracefixd holds the spans of an unfinished run for up to splice.hold, 5m, and longer in an outage.
live_store:
  wal:
    ingestion_time_range_slack: 1h

usage_report:
  reporting_enabled: false
