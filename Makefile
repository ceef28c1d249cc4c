# One setting for every build, so that binaries, images and tests share Go's build cache.
export CGO_ENABLED := 0

CONTROLLER_GEN := bin/tools/controller-gen
CRD_REF_DOCS := bin/tools/crd-ref-docs
API_REFERENCE := $(CRD_REF_DOCS) --config=hack/api-reference/config.yaml --templates-dir=hack/api-reference --renderer=markdown --max-depth=30 --log-level=WARN
# Each checkout has its own, as a cached finding names the file of the checkout that made it.
LINT_CACHE = $(shell go env GOCACHE)-lint-$(shell pwd | cksum | cut -d ' ' -f 1)
GENERATED := find api controlplane config/crd/bases docs -name 'zz_generated*' -o -name '*.yaml' -o -name api.md | sort | xargs cksum

.PHONY: help
help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-18s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build every binary into bin/.
	go build -o bin/ ./cmd/...

.PHONY: demo
demo: build ## Start the sandbox, create a tenant and run pods in it, one of them in a cell.
	@hack/demo.sh

.PHONY: test
test: test-unit test-e2e test-sandbox ## Run the unit, integration and end-to-end tests.

.PHONY: test-unit
test-unit: ## Run the tests that need no more than API servers.
	go test -timeout 30m ./...

.PHONY: test-e2e
test-e2e: build bin/tools/helm ## Test the product, and run the short conformance subset, on a sandbox of its own.
	hack/e2e.sh

.PHONY: test-deploy
test-deploy: bin/tools/helm bin/tools/promtool ## Check the chart, the alerts and the dashboard.
	PATH="$(CURDIR)/bin/tools:$$PATH" go test -tags e2e -count=1 ./test/chart ./test/monitoring

.PHONY: test-long
test-long: build bin/tools/weed bin/tools/traefik ## Test HA, upgrades, rotation, backups and exposure. It is slow, and no part of test.
	hack/e2e.sh --long $(if $(RUN),-run '$(RUN)')

.PHONY: test-install
test-install: build bin/tools/helm ## Install, upgrade and remove a release in each documented way, on bare sandboxes. It is no part of test.
	PATH="$(CURDIR)/bin/tools:$$PATH" go test -tags e2e -count=1 -timeout 60m -v ./test/install -skip '^TestUpgradeFromTheRelease$$' $(if $(RUN),-run '$(RUN)')

# The commit of the last release. What users stored with it must open whole.
RELEASED := c895411

.PHONY: test-upgrade
test-upgrade: build ## Store data with the last release, and upgrade to the checkout by the changelog's steps. It is no part of test.
	go test -tags e2e -count=1 -timeout 60m -v ./test/install -run '^TestUpgradeFromTheRelease$$' -released $(RELEASED)

.PHONY: test-isolation
test-isolation: build ## Play a hostile tenant. It is part of test.
	hack/e2e.sh -v -run '^TestIsolation'

.PHONY: test-targets
test-targets: build ## Test a tenant over two super clusters. One case of it is part of test.
	hack/e2e.sh --targets -v -run '^TestTargets$$'

.PHONY: test-chaos
test-chaos: build ## Run a random workload under faults. SEEDS (1-20), FAULTS (50) and TARGETS=1 are optional. One short seed is part of test.
	hack/e2e.sh $(if $(TARGETS),--targets) -v -timeout 4h -run '^TestChaos$$' -seeds '$(or $(SEEDS),1-20)' -faults '$(or $(FAULTS),50)'

.PHONY: test-race
test-race: ## Run the tests of test-unit under the race detector, with fewer cells. It needs a C compiler.
	CGO_ENABLED=1 go test -race -short -timeout 90m ./...

.PHONY: fuzz
fuzz: ## Fuzz each parser for FUZZTIME (30s). Their seeds are part of test.
	hack/fuzz.sh '$(or $(FUZZTIME),30s)'

.PHONY: bench
bench: build $(if $(findstring wide,$(ONLY)),bin/tools/helm) ## Measure speed and cost, and fail on a missed target. ONLY (stages), RUNS (3), PODS and TENANTS are optional.
	go build -o bin/tools/bench ./test/bench
	PATH="$(CURDIR)/bin/tools:$$PATH" bin/tools/bench run $(if $(ONLY),--only='$(ONLY)') $(if $(RUNS),--runs='$(RUNS)') \
		$(if $(PODS),--pods='$(PODS)') $(if $(TENANTS),--tenants='$(TENANTS)')

.PHONY: test-sandbox
test-sandbox: ## Test the sandbox's own lifecycle.
	go test -tags e2e -count=1 -timeout 30m ./test/sandbox

.PHONY: test-vm
test-vm: bundle ## Boot a cell's real user data and bundle under QEMU. It is slow, and no part of test.
	go test -tags e2e -count=1 -timeout 60m -v ./test/vm

.PHONY: lint
lint: bin/tools/golangci-lint ## Run go vet and golangci-lint on all code, tests included.
	go vet -tags e2e,long,moto,targets ./...
	GOLANGCI_LINT_CACHE='$(LINT_CACHE)' bin/tools/golangci-lint run

.PHONY: verify-generated
verify-generated: ## Fail if generated files or go.mod are out of date.
	@before=$$($(GENERATED)); $(MAKE) --no-print-directory generate && test "$$before" = "$$($(GENERATED))" || \
		{ echo "Generated files were out of date. Commit what make generate wrote." >&2; exit 1; }
	go mod tidy -diff

.PHONY: generate
generate: $(CONTROLLER_GEN) $(CRD_REF_DOCS) ## Write the deep-copy code, the CRDs and the API reference.
	$(CONTROLLER_GEN) object crd paths='{./api/...,./controlplane/nested/api/...}' output:crd:dir=config/crd/bases
	go run ./hack/crdschema config/crd/bases
	@# crd-ref-docs takes one source path, and from the root it would load every module under hack/ too.
	$(API_REFERENCE) --source-path=controlplane/nested/api --output-path=bin/api-controlplane.md
	$(API_REFERENCE) --source-path=api --output-path=bin/api-infrastructure.md
	cat hack/api-reference/header.md bin/api-controlplane.md bin/api-infrastructure.md > docs/api.md

$(CONTROLLER_GEN): hack/tools/go.mod
	go build -C hack/tools -o ../../$@ sigs.k8s.io/controller-tools/cmd/controller-gen

$(CRD_REF_DOCS): hack/tools/go.mod
	go build -C hack/tools -o ../../$@ github.com/elastic/crd-ref-docs

bin/tools/golangci-lint bin/tools/helm bin/tools/weed bin/tools/traefik: hack/install-tool.sh
	hack/install-tool.sh $(@F)

bin/tools/promtool: hack/install-promtool.sh
	$<

VERSION ?= $(shell git describe --tags --exact-match --match 'v*' 2>/dev/null)
RELEASE_FLAGS = --registry='$(REGISTRY)' --version='$(VERSION)' $(if $(ARCH),--arch='$(ARCH)')

.PHONY: manifests
manifests: ## Write the clusterctl repository, the Helm chart and the list of images into dist/, for REGISTRY. VERSION is optional.
	go run ./hack/release write $(RELEASE_FLAGS)

.PHONY: release
release: manifests bundle ## Add the images, the plugin, the cell bundle, an SBOM and checksums. ARCH, PLATFORMS and URL are optional.
	go run ./hack/release pack $(RELEASE_FLAGS) --url='$(URL)' $(if $(PLATFORMS),--platforms='$(PLATFORMS)')

.PHONY: push
push: ## Build the images and push them to REGISTRY. VERSION and ARCH (amd64,arm64) are optional.
	go run ./hack/release push $(RELEASE_FLAGS)

.PHONY: bundle
bundle: ## Write what a cell's VM fetches, and its SHA-256, into dist/. ARCH (this machine's) is optional.
	go run ./hack/bundle $(if $(ARCH),--arch='$(ARCH)')

include cells.mk conformance.mk
