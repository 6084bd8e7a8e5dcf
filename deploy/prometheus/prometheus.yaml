# The config of the compose stack's Prometheus. It evaluates the alerts, and sends them nowhere.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: tracefixd
    static_configs:
      - targets: ["tracefixd:9464"]
