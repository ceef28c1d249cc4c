# Upstream's conformance suite, in the sandbox that NESTED_SANDBOX names. See docs/conformance.md.

# The values reach the shell through the environment and unexpanded, so that FOCUS can hold any regular expression.
unexport FOCUS
conformance: export CONFORMANCE_FOCUS := $(value FOCUS)

CONFORMANCE := bin/tools/conformance
CONFORMANCE_FLAGS = --target='$(or $(TARGET),trusted)' $(if $(PROCS),--procs='$(PROCS)')

.PHONY: conformance
conformance: build $(CONFORMANCE) ## Run the conformance suite against TARGET (super, trusted, default, cell). FOCUS, PHASE and PROCS are optional.
	@$(CONFORMANCE) run $(CONFORMANCE_FLAGS) --phase='$(PHASE)' --focus="$$CONFORMANCE_FOCUS"

.PHONY: conformance-quick
conformance-quick: build $(CONFORMANCE) ## Run a short subset of the conformance suite in a trusted tenant.
	@$(CONFORMANCE) quick --target=trusted $(if $(PROCS),--procs='$(PROCS)')

.PHONY: conformance-rerun
conformance-rerun: build $(CONFORMANCE) ## Run again the tests that failed in TARGET's last full run.
	@$(CONFORMANCE) rerun $(CONFORMANCE_FLAGS)

.PHONY: conformance-report
conformance-report: $(CONFORMANCE) ## Print the results of TARGET's last full run.
	@$(CONFORMANCE) report $(CONFORMANCE_FLAGS)

.PHONY: $(CONFORMANCE)
$(CONFORMANCE):
	go build -o $@ ./test/conformance
