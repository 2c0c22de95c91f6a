PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-gpu lint setup

demo: setup
	$(BIN)/python -m tools.demo

test: setup
	$(BIN)/python -m pytest -n auto -q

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
