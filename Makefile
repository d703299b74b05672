SHELL := bash
.DEFAULT_GOAL := help
.NOTPARALLEL:

VERSION ?= $(shell git describe --tags --match 'v*' --dirty 2>/dev/null || echo dev)
IMAGE ?= berth.local/berth:dev
STORAGE_IMAGE ?= berth.local/seaweedfs:dev
# The image trusts the roots in this file: by default, the build machine's.
CA_BUNDLE ?= $(firstword $(wildcard /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem))
# The image has an SSH server for workspaces on nodes of these architectures.
SSH_ARCHITECTURES ?= amd64 arm64
# Extra flags for go test, such as -run or -v, and for the benchmarks.
TESTFLAGS ?=
BENCHFLAGS ?=
PACKAGES ?= ./...
CHAOS ?= 10m
SEEDS ?= 1,2,3,4,5

# Every target but a race test compiles with the same settings, and so shares one build cache.
export CGO_ENABLED := 0
export ARTIFACTS ?= $(CURDIR)/artifacts
# Cached findings keep the paths of the checkout that made them, which no exclusion here would match.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache

TAGS := e2e,bench
CHARTS := deploy/charts/berth-hub deploy/charts/berth-agent
GO_BUILD = go build -ldflags '-s -w -X github.com/berth-project/berth/pkg/operator.Version=$(VERSION)'
CONTROLLER_GEN := go tool -modfile go.tools.mod controller-gen
CRD := crd:generateEmbeddedObjectMeta=true
GENERATED_SUMS := find api $(CHARTS) -type f \( -name 'zz_generated*' -o -path '*/crd/*' \) -exec cksum {} + | sort -k3
WITH_ENVTEST := KUBEBUILDER_ASSETS=$$(e2e/testbed/envtest-assets) && export KUBEBUILDER_ASSETS &&
WITH_KIND := BERTH_NODE_IMAGE=$$(e2e/testbed/prepare) && export BERTH_NODE_IMAGE BERTH_IMAGE=$(IMAGE) &&

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-18s%s\n", $$1, $$2}' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build the CLI, the hub and the agent into bin/
	$(GO_BUILD) -o bin/ ./hub/cmd/berth ./hub/cmd/berth-hub ./agent/cmd/berth-agent ./agent/cmd/berth-mover
	ln -sf berth bin/kubectl-berth

.PHONY: generate
generate: ## Regenerate deep copies and CRDs from api/
	$(CONTROLLER_GEN) object paths=./api/...
	$(CONTROLLER_GEN) $(CRD) paths=./api/v1alpha1/... output:crd:dir=deploy/charts/berth-hub/crd
	$(CONTROLLER_GEN) $(CRD) paths=./api/member/... output:crd:dir=deploy/charts/berth-agent/crd

.PHONY: verify verify-tidy verify-generated verify-charts vet lint
verify: verify-tidy verify-generated verify-charts vet lint ## Run the five checks below

verify-tidy: ## Check that go.mod and go.sum are tidy
	go mod tidy -diff

verify-generated: ## Regenerate, and fail if that changed a file
	@before=$$($(GENERATED_SUMS)) && $(MAKE) --no-print-directory generate && \
	diff <(echo "$$before") <($(GENERATED_SUMS)) || { echo 'Run make generate and commit the result.' >&2; exit 1; }

verify-charts: ## Lint the Helm charts
	e2e/testbed/tool helm lint --strict $(CHARTS)

vet: ## Run go vet
	go vet -tags $(TAGS) $(PACKAGES)

lint: ## Run golangci-lint
	e2e/testbed/tool golangci-lint run $(PACKAGES)

.PHONY: test
test: ## Run the unit and envtest tests; RACE=1 adds the race detector
	$(WITH_ENVTEST) $(if $(filter 1,$(RACE)),CGO_ENABLED=1 go test -race,go test) -timeout 20m $(TESTFLAGS) $(PACKAGES)

FUZZTIME ?= 30s

.PHONY: fuzz
fuzz: ## Run each fuzz test for FUZZTIME
	@dirs=$$(go list -f '{{.Dir}}' $(PACKAGES)) && for dir in $$dirs; do \
		for name in $$(grep -hos '^func Fuzz[A-Za-z0-9_]*' "$$dir"/*_test.go | cut -c6-); do \
			echo "==> $$name" && go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) $(TESTFLAGS) "$$dir" || exit; \
		done; \
	done

.PHONY: images
images: ## Build Berth's image, and the workspace and node images that kind clusters need
	e2e/testbed/prepare >/dev/null
	GOOS=linux $(GO_BUILD) -o bin/image/ ./hub/cmd/berth-hub ./agent/cmd/berth-agent ./agent/cmd/berth-mover ./agent/cmd/berth-storage ./agent/cmd/berth-git
	for arch in $(SSH_ARCHITECTURES); do GOOS=linux GOARCH=$$arch $(GO_BUILD) -o bin/image/berth-ssh-$$arch ./agent/cmd/berth-ssh || exit; done
	install -m 644 $(or $(CA_BUNDLE),$(error Set CA_BUNDLE to a file of CA roots)) bin/image/ca-certificates.crt
	restic=$$(GOOS=linux e2e/testbed/tool --path restic) && deploy/stage-program "$$restic" bin/image/root
	chmod 755 bin/image/berth-*
	source e2e/testbed/lib.sh && build_image $(IMAGE) $(VERSION) -f deploy/Dockerfile bin/image

.PHONY: storage-image
storage-image: ## Build the image with SeaweedFS that StorageClusters run
	e2e/testbed/engine up
	e2e/images/build-storage $(STORAGE_IMAGE)

# The image of a release is REPOSITORY:VERSION.
REPOSITORY ?= berth.local/berth
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
DIST_PARTS ?= cli charts image

.PHONY: dist
dist: ## Build a release into dist/: the CLI for PLATFORMS, the charts, the image and checksums
	VERSION='$(VERSION)' REPOSITORY='$(REPOSITORY)' PLATFORMS='$(PLATFORMS)' deploy/dist $(DIST_PARTS)

.PHONY: e2e
e2e: build images storage-image ## Test Berth on kind clusters
	$(WITH_KIND) go test -tags e2e -count 1 -timeout 40m -v ./e2e/kind $(TESTFLAGS)

.PHONY: e2e-full
e2e-full: build images storage-image ## Test a distributed store and all six gateways on kind clusters
	$(WITH_KIND) go test -tags e2e -count 1 -timeout 40m -v ./e2e/kind -full -run 'TestBerth/Store$$' $(TESTFLAGS)

.PHONY: chaos
chaos: build images ## Test replicas and hosted agents on kind, then cause faults for CHAOS with each of SEEDS
	$(WITH_KIND) go test -tags e2e -count 1 -timeout 2h -v ./e2e/kind -run TestBerth/Operations -chaos $(CHAOS) -seeds $(SEEDS) $(TESTFLAGS)

.PHONY: e2e-release
e2e-release: ## Install from make dist's output, and with go install, each on a kind cluster
	$(MAKE) --no-print-directory dist VERSION=v0.0.0-test REPOSITORY=berth.local/berth PLATFORMS=linux/$$(go env GOARCH)
	$(WITH_KIND) go test -tags e2e -count 1 -timeout 30m -v ./e2e/release $(TESTFLAGS)

.PHONY: e2e-disks
e2e-disks: ## Test local volumes on loop devices, as root
	go test -tags e2e -count 1 -timeout 5m $(TESTFLAGS) ./agent/internal/node/disk

.PHONY: e2e-fleet
e2e-fleet: ## Test the harness's own kind provider
	$(WITH_KIND) go test -tags e2e -count 1 -timeout 10m -v -run TestKind ./e2e/fleet

.PHONY: bench
bench: build ## Measure Berth on envtest clusters
	$(WITH_ENVTEST) go run ./e2e/bench $(BENCHFLAGS)

.PHONY: demo
demo: build images storage-image ## Start a hub and two members on kind, with a JupyterLab
	$(WITH_KIND) go run ./e2e/demo up

.PHONY: demo-down
demo-down: ## Remove the demo's clusters
	go run ./e2e/demo down
