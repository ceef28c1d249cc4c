# Checks of cells beyond make test. moto and OpenTofu come from conda-forge, so their targets need micromamba.

CONDA_CREATE = micromamba create --quiet --yes --override-channels --channel conda-forge --prefix

MOTO_VERSION := 5.1.22
MOTO := $(CURDIR)/bin/tools/moto-$(MOTO_VERSION)

TOFU_VERSION := 1.11.5
AWS_PROVIDER_VERSION := 6.46.0
TOFU := $(CURDIR)/bin/tools/tofu-$(TOFU_VERSION)-aws-$(AWS_PROVIDER_VERSION)

.PHONY: test-moto
test-moto: $(MOTO)/bin/moto_server build ## Test the AWS code, and a cell's web identity, against moto.
	MOTO_SERVER='$<' go test -tags e2e -count=1 -run '^TestMoto$$' ./cell/cloud/aws
	MOTO_SERVER='$<' hack/e2e.sh -tags e2e,moto -run '^TestMoto'

$(MOTO)/bin/moto_server:
	$(CONDA_CREATE) '$(MOTO)' moto=$(MOTO_VERSION)

.PHONY: test-terraform
test-terraform: export TF_DATA_DIR := $(TOFU)/data
test-terraform: $(TOFU)/bin/tofu ## Check deploy/aws with OpenTofu and a mock of the AWS provider.
	'$<' -chdir=deploy/aws fmt -check -diff
	'$<' -chdir=deploy/aws init -backend=false -plugin-dir='$(TOFU)/plugins' >/dev/null
	'$<' -chdir=deploy/aws validate
	'$<' -chdir=deploy/aws test

# The provider is packaged under the name of Terraform's registry, and OpenTofu looks under that of its own.
$(TOFU)/bin/tofu:
	$(CONDA_CREATE) '$(TOFU)' opentofu=$(TOFU_VERSION) terraform-provider-aws=$(AWS_PROVIDER_VERSION)
	mv '$(TOFU)/plugins/registry.terraform.io' '$(TOFU)/plugins/registry.opentofu.org'

.PHONY: test-cell-faults
test-cell-faults: ## Run 500 pods in each local cloud under faults. Half as many are part of test.
	go test -count=1 -timeout 30m -v -run '^TestChaos$$' ./cell/node/integration -lives 500

.PHONY: bench-cells
bench-cells: build ## Measure a thousand idle cells, and a cell's cold and warm start.
	go test -run '^$$' -bench IdleCells -benchtime 1x -timeout 40m ./cell/node/integration
	hack/e2e.sh -run '^$$' -bench CellColdStart -benchtime 10x
	hack/e2e.sh -run '^$$' -bench CellWarmStart -benchtime 9x
