# Without a VERSION, the binary reports what the go tool recorded: the tag or the commit.
VERSION   ?=
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST      ?= dist
FUZZTIME  ?= 30s
BENCH     ?=
EMITTERS  ?=

MODULES := . bench bench/collector e2e
BUILD   := CGO_ENABLED=0 go build -trimpath -ldflags "-s -w $(if $(VERSION),-X main.version=$(VERSION))"

PYTHON_FILES = $(shell git ls-files '*.py')
RUFF := uvx ruff@0.17.8
MYPY := uvx --with flask==3.1.2 --with genai-prices==0.4.2 --with zstandard==0.25.0 mypy@2.5.0

.PHONY: build test lint record e2e bench fuzz release clean

build:
	$(BUILD) -o bin/tracefixd ./cmd/tracefixd

test:
	go test ./...

lint:
	set -e; for module in $(MODULES); do (cd $$module && go vet ./... && golangci-lint run ./...); done
	$(RUFF) check $(PYTHON_FILES)
	$(RUFF) format --check $(PYTHON_FILES)
	$(MYPY) $(PYTHON_FILES)

# Records the conformance suite anew. For example: make record EMITTERS=langgraph-openinference
record:
	uv run conformance/harness/record.py $(EMITTERS)
	go test ./internal/pipeline -run Conformance -update

# The first run builds Jaeger and the Collector, which takes some ten minutes.
e2e:
	go test -C e2e -count=1 -timeout 40m ./...

# For example: make bench BENCH="-loads 'grpc-*' -pairs 5"
bench:
	go run -C bench . $(BENCH)

fuzz:
	set -e; for package in $$(go list ./...); do \
		for target in $$(go test -list '^Fuzz' $$package | grep '^Fuzz'); do \
			go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) $$package; \
		done; \
	done

release:
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; \
		name=tracefixd$(if $(VERSION),-$(VERSION))-$$os-$$arch; \
		GOOS=$$os GOARCH=$$arch $(BUILD) -o "$(DIST)/$$name/tracefixd" ./cmd/tracefixd; \
		cp -R README.md config.example.yaml $(wildcard LICENSE CHANGELOG.md) docs deploy "$(DIST)/$$name"; \
		tar -C "$(DIST)" -czf "$(DIST)/$$name.tar.gz" $$name; \
		rm -r "$(DIST)/$$name"; \
	done

clean:
	rm -rf bin dist
