# Prometheus alert rules for agents and their daemon. The thresholds are starting points; docs/cost.md explains the metrics.
groups:
  - name: tracefixd
    rules:
      - alert: AgentSpendHigh
        expr: sum by (service_name) (increase(tracefixd_cost_usd_total[1h])) > 50
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.service_name }} spent {{ $value | printf "%.0f" }} USD on models in the last hour'

      - alert: AgentRunCostly
        expr: tracefixd_open_run_max_cost_usd > 10
        labels: {severity: warning}
        annotations:
          summary: 'A run that has not ended has cost {{ $value | printf "%.0f" }} USD'

      # A run that sends nothing more is forgotten after splice.hold and splice.remember, 20m by default. Stay below that.
      - alert: AgentRunStuck
        expr: tracefixd_open_run_oldest_seconds > 15 * 60
        labels: {severity: warning}
        annotations:
          summary: A run has been open for {{ $value | humanizeDuration }}

      - alert: AgentRunLooping
        expr: tracefixd_open_run_max_repeated_tool_calls >= 10
        labels: {severity: warning}
        annotations:
          summary: A run that has not ended has made the same tool call {{ $value }} times

      # The age tells a backlog from a burst.
      - alert: TracefixdQueueGrowing
        expr: tracefixd_destination_queue_age_seconds > 120 and delta(tracefixd_destination_queue_bytes[10m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.signal }} for {{ $labels.destination }} come faster than it takes them
