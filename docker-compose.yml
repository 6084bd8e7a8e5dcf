# tracefixd in front of Tempo, with Prometheus and Grafana to look at the result. See docs/deployment.md.
#
#   docker compose up --build --detach
#   docker compose run --rm verify
name: tracefixd

services:
  tracefixd:
    build: .
    environment:
      TRACEFIXD_ENDPOINT: http://tempo:4317
    ports:
      - 127.0.0.1:4317:4317 # OTLP/gRPC
      - 127.0.0.1:4318:4318 # OTLP/HTTP and events
      - 127.0.0.1:9464:9464 # admin
    volumes:
      - ./deploy/tracefixd.yaml:/tracefixd.yaml:ro
      - tracefixd-data:/var/lib/tracefixd
    read_only: true
    cap_drop: [ALL]
    mem_limit: 256m
    stop_grace_period: 20s # longer than otlp.drain_timeout
    restart: unless-stopped
    depends_on:
      tempo: {condition: service_started} # so that it stops first, and drains into a live Tempo

  # Tempo runs as user 10001, and a new volume may belong to root.
  tempo-volume:
    image: busybox:1.37.0
    command: [chown, "10001:10001", /var/tempo]
    network_mode: none
    volumes:
      - tempo-data:/var/tempo

  tempo:
    image: grafana/tempo:3.1.1
    command: [-config.file=/etc/tempo.yaml]
    ports:
      - 127.0.0.1:3200:3200 # query API
    volumes:
      - ./deploy/compose/tempo.yaml:/etc/tempo.yaml:ro
      - tempo-data:/var/tempo
    healthcheck:
      test: [CMD, /tempo, -health]
      interval: 5s
      timeout: 6s
      start_period: 90s
    restart: unless-stopped
    depends_on:
      tempo-volume: {condition: service_completed_successfully}

  prometheus:
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.yaml, --storage.tsdb.path=/prometheus]
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus-data:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:13.3.1
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/agents.json
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./deploy/compose/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/compose/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/compose/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana-data:/var/lib/grafana
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 10s
      timeout: 5s
      start_period: 90s
    restart: unless-stopped
    depends_on:
      tempo: {condition: service_started}

  verify:
    build: .
    profiles: [verify] # left out of `up`
    # An entrypoint, so that `docker compose run verify --skip content` adds to these flags.
    entrypoint: [/tracefixd, verify, "--url=http://tracefixd:4318", "--query-url=http://tempo:3200"]
    command: []
    healthcheck: {disable: true}
    depends_on:
      tracefixd: {condition: service_healthy}
      tempo: {condition: service_healthy}

volumes:
  tracefixd-data:
  tempo-data:
  prometheus-data:
  grafana-data:
