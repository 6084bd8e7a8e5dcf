# The config inside the image, and of the compose stack. config.example.yaml explains every key.
# It listens on every interface of the container, so publish its ports with care.
receiver:
  grpc: 0.0.0.0:4317
  http: 0.0.0.0:4318
admin:
  listen: 0.0.0.0:9464
splice:
  rules:
    - {action: keep, status: error}
    # These calls are the parents of spans that your other services may send by another route.
    - {action: keep, type: http, attributes: {server.address: ["*.internal", "*.svc.cluster.local"]}}
    - {action: splice, type: [http, step]}
store:
  dir: /var/lib/tracefixd/store
otlp:
  endpoint: "${TRACEFIXD_ENDPOINT:-}"
