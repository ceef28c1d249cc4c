# One setting for every build, so that binaries, images and tests share Go's build cache.
export CGO_ENABLED := 0

CONTROLLER_GEN := bin/tools/controller-gen

.PHONY: help
help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-18s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build every binary into bin/.
	go build -o bin/ ./cmd/...

.PHONY: demo
demo: build ## Start the sandbox, create a tenant and show the log of a pod in it.
	@hack/demo.sh

.PHONY: generate
generate: $(CONTROLLER_GEN) ## Write the deep-copy code and the CRDs.
	$(CONTROLLER_GEN) object crd paths='{./api/...,./controlplane/nested/api/...}' output:crd:dir=config/crd/bases

$(CONTROLLER_GEN): hack/tools/go.mod
	go build -C hack/tools -o $(CURDIR)/$@ sigs.k8s.io/controller-tools/cmd/controller-gen

.PHONY: release
release: ## Write the clusterctl repository into dist/, for images in REGISTRY. VERSION is optional.
	go run ./hack/release write --registry='$(REGISTRY)' --version='$(VERSION)'

.PHONY: push
push: ## Build the images and push them to REGISTRY. VERSION and ARCH (amd64,arm64) are optional.
	go run ./hack/release push --registry='$(REGISTRY)' --version='$(VERSION)' $(if $(ARCH),--arch='$(ARCH)')
