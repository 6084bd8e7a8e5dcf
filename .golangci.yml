version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    # Imports between the top-level folders run one way, in the order of these rules.
    depguard:
      rules:
        receiver:
          files: ["${base-path}/receiver/**"]
          deny: [{pkg: tracefixd/internal}, {pkg: tracefixd/semconv}]
        sampler:
          files: ["${base-path}/sampler/**"]
          deny: [{pkg: tracefixd/internal}, {pkg: tracefixd/receiver}]
        semconv:
          files: ["${base-path}/semconv/**", "!$test"]
          deny: [{pkg: tracefixd/internal}, {pkg: tracefixd/receiver}, {pkg: tracefixd/sampler}]
        semconv-tests: # they read captures with the real decoders
          files: ["${base-path}/semconv/**"]
          deny: [{pkg: tracefixd/internal}, {pkg: tracefixd/sampler}]
        splice:
          files: ["${base-path}/splice/**"]
          deny: [{pkg: tracefixd/internal}, {pkg: tracefixd/receiver}, {pkg: tracefixd/sampler}, {pkg: tracefixd/semconv}]
        store:
          files: ["${base-path}/store/**"]
          deny: [{pkg: tracefixd/internal}, {pkg: tracefixd/receiver}, {pkg: tracefixd/sampler}, {pkg: tracefixd/semconv}, {pkg: tracefixd/splice}]
        otlp:
          files: ["${base-path}/otlp/**"]
          deny: [{pkg: tracefixd/internal}, {pkg: tracefixd/receiver}, {pkg: tracefixd/sampler}, {pkg: tracefixd/semconv}, {pkg: tracefixd/splice}, {pkg: tracefixd/store}]
        span:
          files: ["${base-path}/span/**"]
          deny: [{pkg: tracefixd/internal}, {pkg: tracefixd/receiver}, {pkg: tracefixd/sampler}, {pkg: tracefixd/semconv}, {pkg: tracefixd/splice}, {pkg: tracefixd/store}, {pkg: tracefixd/otlp}]
        setting:
          files: ["${base-path}/setting/**"]
          deny: [{pkg: tracefixd/internal}, {pkg: tracefixd/receiver}, {pkg: tracefixd/sampler}, {pkg: tracefixd/semconv}, {pkg: tracefixd/splice}, {pkg: tracefixd/store}, {pkg: tracefixd/otlp}, {pkg: tracefixd/span}]
    gocognit:
      min-complexity: 35
    misspell:
      ignore-rules: [cancelled]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [tracefixd]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
