# promtool test rules deploy/prometheus/alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - name: spend is added up over models, and across a restart
    interval: 1m
    input_series:
      - {series: 'tracefixd_cost_usd_total{service_name="busy", gen_ai_request_model="a"}', values: 0+0.5x120}
      - {series: 'tracefixd_cost_usd_total{service_name="busy", gen_ai_request_model="b"}', values: 0+0.5x90 0.5+0.5x29}
      - {series: 'tracefixd_cost_usd_total{service_name="calm", gen_ai_request_model="a"}', values: 900+0.5x120}
    alert_rule_test:
      - {eval_time: 30m, alertname: AgentSpendHigh}
      - eval_time: 2h
        alertname: AgentSpendHigh
        exp_alerts:
          - exp_labels: {severity: warning, service_name: busy}
            exp_annotations: {summary: busy spent 60 USD on models in the last hour}

  - name: a runaway shows while it runs, and no longer
    interval: 1m
    input_series:
      - {series: tracefixd_open_run_oldest_seconds, values: 0+60x19 0x5}
      - {series: tracefixd_open_run_max_cost_usd, values: 0+1x19 0x5}
      - {series: tracefixd_open_run_max_repeated_tool_calls, values: 0+1x19 0x5}
    alert_rule_test:
      - {eval_time: 9m, alertname: AgentRunCostly}
      - {eval_time: 9m, alertname: AgentRunLooping}
      - {eval_time: 15m, alertname: AgentRunStuck}
      - eval_time: 11m
        alertname: AgentRunCostly
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A run that has not ended has cost 11 USD}
      - eval_time: 10m
        alertname: AgentRunLooping
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A run that has not ended has made the same tool call 10 times}
      - eval_time: 16m
        alertname: AgentRunStuck
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A run has been open for 16m 0s}
      - {eval_time: 21m, alertname: AgentRunCostly}
      - {eval_time: 21m, alertname: AgentRunLooping}
      - {eval_time: 21m, alertname: AgentRunStuck}

  - name: a queue that grows, beside one that drains and one that is only busy
    interval: 1m
    input_series:
      - {series: 'tracefixd_destination_queue_bytes{destination="down", signal="traces"}', values: 0+1000x20}
      - {series: 'tracefixd_destination_queue_age_seconds{destination="down", signal="traces"}', values: 0+60x20}
      - {series: 'tracefixd_destination_queue_bytes{destination="draining", signal="traces"}', values: 30000-1000x20}
      - {series: 'tracefixd_destination_queue_age_seconds{destination="draining", signal="traces"}', values: 3000-60x20}
      - {series: 'tracefixd_destination_queue_bytes{destination="busy", signal="traces"}', values: 0+1000x20}
      - {series: 'tracefixd_destination_queue_age_seconds{destination="busy", signal="traces"}', values: 1x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: TracefixdQueueGrowing}
      - eval_time: 10m
        alertname: TracefixdQueueGrowing
        exp_alerts:
          - exp_labels: {severity: critical, destination: down, signal: traces}
            exp_annotations: {summary: The traces for down come faster than it takes them}
