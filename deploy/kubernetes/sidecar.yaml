# tracefixd as a native sidecar (Kubernetes 1.29 or later): it starts before the agent and stops after it.
# Set both images and otlp.endpoint, then: kubectl apply -f sidecar.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: tracefixd
data:
  # The receivers and the admin port keep their defaults, on the pod's loopback.
  config.yaml: |
    splice:
      rules:
        - {action: keep, status: error}
        # Keep calls to your own traced services: their spans leave through another sidecar.
        - {action: keep, attributes: {server.address: "*.svc.cluster.local"}}
        - {action: splice, type: [http, step]}
    store:
      dir: /var/lib/tracefixd/store
      max_size: 1GiB
    otlp:
      endpoint: http://tempo.monitoring:4317
      drain_timeout: 20s
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      # Shared: 30 s for the agent to stop, then otlp.drain_timeout, and some to spare.
      terminationGracePeriodSeconds: 60
      securityContext:
        # The image's group. An emptyDir needs none, but a claimed volume belongs to root without it.
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
      initContainers:
        - name: tracefixd
          image: tracefixd:local
          restartPolicy: Always # this makes it a sidecar
          args: [--config, /etc/tracefixd/config.yaml]
          # The probes run inside the container, since the kubelet cannot reach loopback.
          # There is no readiness probe: a full trace store must not take the agent out of service.
          startupProbe:
            exec:
              command: [/tracefixd, health, "--url=http://127.0.0.1:9464/healthz"]
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          livenessProbe:
            exec:
              command: [/tracefixd, health, "--url=http://127.0.0.1:9464/healthz"]
            periodSeconds: 30
            timeoutSeconds: 5
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: tracefixd-config, mountPath: /etc/tracefixd, readOnly: true}
            - {name: tracefixd-data, mountPath: /var/lib/tracefixd}
      containers:
        - name: agent
          image: agent:local
          env:
            - {name: OTEL_EXPORTER_OTLP_TRACES_ENDPOINT, value: "http://127.0.0.1:4318/v1/traces"}
            - {name: OTEL_EXPORTER_OTLP_TRACES_PROTOCOL, value: http/protobuf}
      volumes:
        - name: tracefixd-config
          configMap: {name: tracefixd}
        - name: tracefixd-data
          emptyDir: {sizeLimit: 2Gi} # above store.max_size, since passing it evicts the pod
