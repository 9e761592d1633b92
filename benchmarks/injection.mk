.PHONY: injection

DOJO := .venv-dojo

# See docs/security.md. For example: make injection ARGS="--policy none"
injection: $(DOJO)/.installed
	$(DOJO)/bin/python -m benchmarks.injection $(ARGS)

$(DOJO)/.installed: $(DEV)/bin/uv pyproject.toml
	@$(DEV)/bin/uv venv --quiet --allow-existing --python $(DEV)/bin/python $(DOJO)
	@$(DEV)/bin/uv pip install --quiet --compile-bytecode --python $(DOJO)/bin/python agentdojo -e .
	@touch $@
