PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin

# Without cached bytecode, importing a framework takes many seconds.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help setup frameworks demo test lint conformance bench catalog generated

help:  ## List these targets
	@sed -n 's/^\([a-z]*\):.*## /make \1\t/p' Makefile | expand -t 20

setup: $(VENV)/installed  ## Make .venv, with opledger and its development tools

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable ".[dev]"
	@touch $@

frameworks: setup  ## Install the Paddle releases and converters that some tests run
	$(BIN)/python -m tools.envs --for-tests

demo: setup  ## Ask about Paddle's history, then check and migrate a model
	@PATH="$(BIN):$$PATH" sh examples/demo.sh

test: setup  ## Run the tests
	$(BIN)/pytest -n auto

lint: setup  ## ruff, mypy --strict and import-linter
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

conformance: setup  ## Compare with the real frameworks, which it installs (slow); ONLY=PATH for a part
	$(if $(ONLY),,$(BIN)/python -m tools.envs)
	$(BIN)/pytest -s --durations=15 $(or $(ONLY),conformance)
	$(BIN)/python -m tools.results

bench: setup  ## Time opledger against its peers, for docs/results.md
	$(BIN)/python -m benchmarks --record
	$(BIN)/python -m tools.results

catalog: setup  ## Rebuild the catalogue; PADDLE_SRC=DIR also reads the 2.x tags of a clone
	$(BIN)/python -m tools.catalog $(PARTS)

generated: setup  ## Rewrite schemas/, the generated pages of docs/ and the list of public names
	$(BIN)/python -m tools.schemas
	$(BIN)/python -m tools.reference
	$(BIN)/python -m tools.python_reference
	$(BIN)/python -m tools.surface
	$(BIN)/python -m tools.results
