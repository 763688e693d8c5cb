# Needs only make and Python 3.11 or newer. To choose the Python: make run PYTHON=/path/to/python
NEW_ENOUGH = -c 'import sys; sys.exit(sys.version_info < (3, 11))'
PYTHON ?= $(shell for python in python3 python3.11 python3.12 python3.13 python3.14 python; do \
	$$python $(NEW_ENOUGH) 2>/dev/null && echo $$python && exit; done; echo python3)
PORT ?= 8000
BIN = .venv/bin
CATALOGUE = console/locale/zh_Hans/LC_MESSAGES/django
COMPILE = $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 \
	--custom-compile-command 'make lock'
PIP_INSTALL = $(BIN)/pip install --disable-pip-version-check
# uv is quicker, but does not read pip's settings, so pip does the work if they name a mirror or proxy.
INSTALL = $$($(BIN)/pip config list | grep -E 'index|proxy|trusted-host' >/dev/null && echo $(PIP_INSTALL) \
	|| echo $(BIN)/uv pip install --system-certs --python $(BIN)/python)

.PHONY: install run test lint lock messages chaos bench

install: $(BIN)/agentops

# The demo, or your own project: make run PROJECT=~/my-agent
run: install
ifeq ($(value PROJECT),)
	$(BIN)/agentops up --demo --port $(PORT)
else
	$(BIN)/agentops install --if-needed
	$(BIN)/agentops up --port $(PORT)

# In the environment, a path needs no quoting. The console expands its `~`.
run: export AGENTOPS_GRAPHS := $(value PROJECT)
endif

# With the slow tests too, as in CI: make test ALL=1
test: lint
	$(BIN)/pytest --no-loadscope-reorder -n 3 $(if $(ALL),,-m "not slow")

# Takes many minutes. For its options: make chaos ARGS=--help
chaos: .venv/installed-dev
	$(BIN)/python -m tests.chaos $(ARGS)

# Takes many minutes, on a machine that does nothing else. For one measure: make bench ARGS=cpu, or ARGS=--help
bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.speed $(ARGS)

# Loading the settings makes the data folder, so these checks get a temporary one.
lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	unset DATABASE_URL REDIS_URL; export AGENTOPS_HOME="$$(mktemp -d)"; trap 'rm -rf "$$AGENTOPS_HOME"' EXIT; \
	$(BIN)/mypy && $(BIN)/python manage.py makemigrations --check --dry-run

# Needs GNU gettext. Collects the marked texts into the catalogue, and compiles those that are translated.
messages: .venv/installed
	unset DATABASE_URL REDIS_URL; export AGENTOPS_HOME="$$(mktemp -d)"; trap 'rm -rf "$$AGENTOPS_HOME"' EXIT; \
	cd console && ../$(BIN)/python ../manage.py makemessages --all --no-location --no-obsolete --no-wrap
	msgfmt --check --statistics --output-file $(CATALOGUE).mo $(CATALOGUE).po

# Keeps every pin that pyproject.toml still allows. To move one: make lock UPGRADE=django
lock: .venv/installed-dev
	$(COMPILE) $(UPGRADE:%=--upgrade-package %) --output-file requirements.txt
	$(COMPILE) $(UPGRADE:%=--upgrade-package %) --all-extras --constraint requirements.txt \
		--no-annotate --output-file requirements-dev.txt

$(BIN)/pip:
	@$(PYTHON) $(NEW_ENOUGH) 2>/dev/null || { \
		echo "AgentOps Console needs Python 3.11 or newer; $(PYTHON) is $$($(PYTHON) -V 2>/dev/null || echo missing)."; \
		echo "Install one, or name it: make $(MAKECMDGOALS) PYTHON=/path/to/python3.11"; exit 1; } >&2
	$(PYTHON) -m venv .venv

$(BIN)/uv: | $(BIN)/pip
	$(PIP_INSTALL) --constraint requirements.txt uv

.venv/installed: requirements.txt | $(BIN)/uv
	@echo "Installing the console into .venv"
	@$(INSTALL) -r requirements.txt
	@touch $@

# Editable, so that the command runs this clone's code as it is now.
$(BIN)/agentops: | .venv/installed
	@$(INSTALL) --no-deps --editable .

.venv/installed-dev: requirements-dev.txt | $(BIN)/uv
	@$(INSTALL) -r requirements-dev.txt
	@touch $@
