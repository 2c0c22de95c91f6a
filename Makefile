PYTHON ?= python3
BIN := .venv/bin
# Neighbouring tests share cached work. With stealing, they stay on one worker, and all workers end together.
PYTEST := $(BIN)/python -m pytest -n auto --dist worksteal -q

.PHONY: demo test test-all test-gpu lint setup

demo: setup
	$(BIN)/python -m tools.demo

test: setup
	$(PYTEST) -m 'not slow'

test-all: setup
	$(PYTEST)

test-gpu: setup
	$(BIN)/python -m tools.suite test

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q sass2mlir sass2mlir/contracts/ sass2mlir/passes/
	touch $@
