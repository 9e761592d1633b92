.PHONY: bench

CHAINLIT := .venv-chainlit
CTRLRUN := .venv-ctrlrun

# See docs/performance.md. For example: make bench ARGS="reach --repeats 1"
bench: $(DEV)/.installed $(CHAINLIT)/.installed $(CTRLRUN)/.installed
	$(DEV)/bin/python -m benchmarks.speed $(ARGS)

# Chainlit's current release, with the same Anthropic SDK as Envoy.
$(CHAINLIT)/.installed: $(DEV)/bin/uv constraints.txt
	@$(DEV)/bin/uv venv --quiet --allow-existing --python $(DEV)/bin/python $(CHAINLIT)
	@grep '^anthropic==' constraints.txt | $(DEV)/bin/uv pip install --quiet --compile-bytecode \
		--python $(CHAINLIT)/bin/python --upgrade chainlit --requirements -
	@touch $@

$(CTRLRUN)/.installed: $(DEV)/bin/uv
	@$(DEV)/bin/uv venv --quiet --allow-existing --python $(DEV)/bin/python $(CTRLRUN)
	@$(DEV)/bin/uv pip install --quiet --compile-bytecode --python $(CTRLRUN)/bin/python \
		--upgrade ctrlrun
	@touch $@
