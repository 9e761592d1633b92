# `make run` needs only Python 3.11 or later. Everything it installs stays in this folder.

PYTHON ?= python3
PORT ?= 8000
# The demo has an environment of its own, since tests install plugins that it must not offer.
RUN := .venv-run
DEV := .venv
# The agent frameworks that tests connect to Envoy. They need an older `mcp` than Envoy does.
AGENTS := .venv-agents
SHOP := plugins/envoy-flask-shop
PLUGINS := $(patsubst %/pyproject.toml,%,$(wildcard plugins/*/pyproject.toml))
PROJECTS := pyproject.toml $(PLUGINS:%=%/pyproject.toml)
PACKAGES := $(filter-out %/tests,$(patsubst %/__init__.py,%,$(wildcard plugins/*/*/__init__.py)))

# uv compiles nothing, so with this set each process would compile every library afresh.
unexport PYTHONDONTWRITEBYTECODE

# $(call install,ENVIRONMENT,REQUIREMENTS)
install = $(1)/bin/uv pip install --quiet --python $(1)/bin/python --constraints constraints.txt $(2)

.PHONY: run test test-quick lint format lock axe agents install-check clean

run: $(RUN)/.installed
	@exec $(RUN)/bin/envoy-flask serve --port $(PORT)

# More at a time than there are cores, since tests spend much of their time waiting.
test: $(DEV)/.installed axe agents
	$(DEV)/bin/pytest -n 3 --dist worksteal $(ARGS)

test-quick: $(DEV)/.installed
	$(DEV)/bin/pytest -n 3 --dist worksteal -m "not heavy" tests/calls tests/tools tests/providers $(ARGS)

lint: $(DEV)/.installed
	$(DEV)/bin/ruff check
	$(DEV)/bin/ruff format --check
	$(DEV)/bin/mypy envoy_flask migrations wsgi.py $(PACKAGES) $(wildcard benchmarks scripts)
	$(foreach example,$(wildcard examples/*/),$(DEV)/bin/mypy $(example) &&) true
	$(DEV)/bin/lint-imports --no-logo

format: $(DEV)/.installed
	$(DEV)/bin/ruff check --fix
	$(DEV)/bin/ruff format

# Keeps the pins that still fit. ARGS=--upgrade moves them all.
lock: $(DEV)/bin/uv
	printf -- '-e %s\n' '.[files,postgres,redis]' $(PLUGINS:%=./%) | $(DEV)/bin/uv pip compile - --group dev \
		--quiet --universal --python-version 3.11 --no-annotate --custom-compile-command "make lock" \
		$(addprefix --no-emit-package ,envoy-flask $(notdir $(PLUGINS))) -o constraints.txt $(ARGS)
	$(DEV)/bin/uv pip compile tests/agents/requirements.in --quiet --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make lock" -o tests/agents/requirements.txt $(ARGS)

# ARGS is any of wheel, sdist and git, with --lowest or --python PATH.
install-check: $(DEV)/.installed
	$(DEV)/bin/python -m tests.installed $(ARGS)

# Without npm, the tests of accessibility, of Back and of MCP's TypeScript client are skipped.
axe: $(if $(shell command -v npm),node_modules/puppeteer-core/package.json)

node_modules/puppeteer-core/package.json:
	-npm install --silent --no-save --no-package-lock --ignore-scripts --prefix . \
		axe-core@4.14.1 @modelcontextprotocol/client@2.6.0 puppeteer-core@24.43.1

agents: $(AGENTS)/.installed

$(AGENTS)/.installed: tests/agents/requirements.txt | $(DEV)/bin/uv
	@echo "Installing the agent frameworks into $(AGENTS)"
	@test -x $(AGENTS)/bin/python || $(DEV)/bin/uv venv --quiet --python $(DEV)/bin/python $(AGENTS)
	@$(DEV)/bin/uv pip sync --quiet --python $(AGENTS)/bin/python $<
	@touch $@

clean:
	rm -rf $(RUN) $(DEV) $(AGENTS) node_modules dist

$(RUN)/.installed: $(RUN)/bin/uv pyproject.toml $(SHOP)/pyproject.toml constraints.txt
	@echo "Installing Envoy and the shop plugin into $(RUN)"
	@$(call install,$(RUN),-e '.[files]' -e $(SHOP))
	@touch $@

$(DEV)/.installed: $(DEV)/bin/uv $(PROJECTS) constraints.txt
	@echo "Installing Envoy, every plugin and the development tools into $(DEV)"
	@$(call install,$(DEV),-e . $(PLUGINS:%=-e %) --group dev --compile-bytecode)
	@touch $@

$(RUN)/bin/uv $(DEV)/bin/uv: %/bin/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Envoy needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	@test -x $*/bin/python || $(PYTHON) -m venv $*
	@test -x $*/bin/pip || $*/bin/python -m ensurepip --default-pip > /dev/null
	@$*/bin/python -m pip install --quiet --disable-pip-version-check uv

include $(wildcard benchmarks/*.mk)
