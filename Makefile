PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: run test lint bench reference

run: .venv/has-product
	$(BIN)/python -m runner

test: .venv/has-dev
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/has-dev .venv/has-bench
	$(BIN)/python -m pytest tests/benchmarks

reference: .venv/has-product
	PATH="$(CURDIR)/$(BIN):$$PATH" results/reference/remake

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-product: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) . && touch $@

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]" && touch $@
