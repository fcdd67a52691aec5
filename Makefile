# Needs only Python 3.11+ and make. Everything is installed into .tools/ and .venv/.

PYTHON ?= python3
WORKERS ?= auto
UV_VERSION := 0.13.15

UV := .tools/bin/uv
BIN := .venv/bin
INPUTS := pyproject.toml client/pyproject.toml constraints.txt
INSTALL := $(UV) pip install --quiet --python .venv --constraint constraints.txt --editable . --editable client

# Checks must not reach real data, whatever the shell has set.
SETTINGS := $(filter SECONDKEY_%,$(.VARIABLES))
ISOLATED := env -u PYTHONDONTWRITEBYTECODE $(addprefix -u ,$(SETTINGS)) XDG_DATA_HOME="$(CURDIR)/.venv/scratch"
# By default xdist starts with the files that have most tests, which leaves the slowest ones for the end.
PYTEST = $(ISOLATED) PATH="$$PATH:$(CURDIR)/.tools/compose/bin" TEST_DATABASE=$(1) $(BIN)/pytest --quiet \
	--numprocesses $(WORKERS) --maxprocesses 8 --dist loadfile --no-loadscope-reorder --no-fold-skipped \
	--junitxml .venv/reports/$(1).xml

.PHONY: help bench bytecode demo install test test-fast test-sqlite test-postgresql test-hosts test-conformance constraints chaos
.PHONY: lint lint-python lint-typescript
.NOTPARALLEL:

help:
	@echo "make demo         Try Secondkey with a sample agent (PORT=8123 chooses the port)"
	@echo "make install      Install the server, the client and the development tools into .venv/"
	@echo "make test         Run the tests on SQLite, and then on PostgreSQL"
	@echo "make test-fast    Run the quick tests of the gate, the API, the portal and the client, with no services"
	@echo "make test-hosts   Run the hook inside the real Claude Code, Codex and Gemini CLI, offline (Linux; needs npm, unshare and ip)"
	@echo "make test-conformance  Run MCP's conformance suite through the gateway (needs Node 22 or micromamba)"
	@echo "make bench        Measure the production stack (needs PostgreSQL and Redis; about ten minutes)"
	@echo "make lint         Check style, types, layers and migrations"
	@echo "make chaos        Kill every part of the production stack under load, and check the promises"
	@echo "make constraints  Pin new dependencies in constraints.txt (UPGRADE=1 also moves the old pins)"

demo: .venv/.runtime
	@exec $(BIN)/secondkey demo $(if $(PORT),--port $(PORT))

install: .venv/.development

bench: install
	$(ISOLATED) $(BIN)/python -m benchmarks.cycles
	$(ISOLATED) $(BIN)/python -m benchmarks.scale

# In a new environment, every worker would otherwise compile the same libraries at the same time.
bytecode: install
	@$(ISOLATED) $(BIN)/pytest --collect-only -qqq --disable-warnings

test: test-sqlite test-postgresql

FAST_TESTS := $(addprefix tests/,api approvals audit core portal server workspaces client/protocol client/execution)
test-fast: install
	@$(call PYTEST,sqlite) --fast $(FAST_TESTS)

test-sqlite: install
	@echo "The SQLite pass"
	@$(call PYTEST,sqlite)

test-postgresql: install
	@echo "The PostgreSQL pass"
	@if $(BIN)/python -c 'from tests.support.services import postgres_folder; exit(bool(postgres_folder()))' \
		&& [ -z "$$CI" ]; then \
		echo "SKIPPED, as PostgreSQL is not installed: the race tests, and the second run of the database tests."; \
	else \
		$(call PYTEST,postgresql); \
	fi

test-hosts: install
	@$(ISOLATED) tests/hosts/run --quiet $(ARGS)

test-conformance: install
	@$(ISOLATED) tests/conformance/run --quiet $(ARGS)

lint: lint-python lint-typescript

lint-python: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(ISOLATED) $(BIN)/mypy
	$(BIN)/lint-imports
	$(ISOLATED) $(BIN)/python manage.py makemigrations --check --dry-run

lint-typescript: install
	@if ! command -v npm >/dev/null && [ -z "$$CI" ]; then \
		echo "SKIPPED, as npm is not installed: the types and the style of client-ts/."; \
	else \
		$(ISOLATED) $(BIN)/python -m tests.support.typescript && npm --prefix client-ts run lint; \
	fi

chaos: install
	@exec $(BIN)/python -m benchmarks.chaos $(ARGS)

constraints: | $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate $(if $(UPGRADE),--upgrade) \
		pyproject.toml client/pyproject.toml --all-extras --group dev --output-file constraints.txt

.venv/.runtime: $(INPUTS) | .venv/pyvenv.cfg $(UV)
	@echo "Installing Secondkey into .venv/ ..."
	@$(INSTALL)
	@touch $@

.venv/.development: $(INPUTS) | .venv/pyvenv.cfg $(UV)
	@echo "Installing Secondkey and its development tools into .venv/ ..."
	@$(INSTALL) --requirement client/pyproject.toml --all-extras --group dev
	@touch $@ .venv/.runtime

.venv/pyvenv.cfg: | $(UV)
	@$(CHECK_PYTHON)
	@$(UV) venv --quiet --python "$$($(PYTHON) -c 'import sys; print(sys.executable)')" .venv

# Debian and Ubuntu ship Python without ensurepip, so a system pip is the second choice.
$(UV):
	@$(CHECK_PYTHON)
	@echo "Installing uv into .tools/ ..."
	@if $(PYTHON) -c 'import ensurepip, venv' 2>/dev/null; then \
		$(PYTHON) -m venv .tools && .tools/bin/python -m pip $(GET_UV); \
	elif $(PYTHON) -m pip --version >/dev/null 2>&1; then \
		$(PYTHON) -m pip $(GET_UV) --upgrade --target .tools; \
	elif command -v uv >/dev/null; then \
		mkdir -p .tools/bin && ln -sf "$$(command -v uv)" $@; \
	else \
		echo "$(PYTHON) has neither ensurepip nor pip. On Debian or Ubuntu: sudo apt install python3-venv" >&2; \
		exit 1; \
	fi

GET_UV = install --quiet --disable-pip-version-check --only-binary uv uv==$(UV_VERSION)
CHECK_PYTHON = $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
	echo "Secondkey needs Python 3.11 or newer, and $(PYTHON) is $$($(PYTHON) -V 2>/dev/null || echo missing)." >&2; \
	echo "Install a newer one and name it, as in: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; \
	exit 1; }
