PYTHON ?= python3
BIN := .venv/bin
PARALLEL_TESTS := OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

.PHONY: run test lint bench bench-all

run: .venv/prepared
	$(BIN)/sslcore app $(if $(DATA),"$(DATA)")

test: .venv/installed-dev
	$(PARALLEL_TESTS) -m "not browser"
	$(PARALLEL_TESTS) -m numerical --precision other
	OMP_WAIT_POLICY=PASSIVE $(BIN)/pytest -n 2 --dist worksteal -m browser

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python benchmarks/run.py

bench-all: bench
	for part in responsiveness scale hour weak accuracy picked; do $(BIN)/python -m benchmarks.$$part || exit; done
	OMP_NUM_THREADS=1 $(BIN)/python -m benchmarks.estimator

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "sslcore needs Python 3.11 or later: make PYTHON=python3.12 ...")'
	$(PYTHON) -m venv .venv

.venv/installed: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

.venv/installed-dev: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable '.[dev]'
	touch $@ .venv/installed

.venv/prepared: .venv/installed
	$(BIN)/sslcore prepare
	touch $@
