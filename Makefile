# Needs only Python 3.11 or later. uv is installed into .tools, and builds .venv from uv.lock.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin

.PHONY: demo test lint format starter benchmark

demo: .venv/.plain
	$(BIN)/worthsense demo

test: .venv/.all
	$(BIN)/pytest

lint: .venv/.all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.all
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

starter: .venv/.all
	$(BIN)/python -m worthsense.lab.starter

benchmark: .venv/.all
	$(BIN)/python benchmarks/speed.py

# Debian's Python has no ensurepip without python3-venv; pip alone can still fetch uv.
$(UV):
	$(PYTHON) -m venv .tools && .tools/bin/pip install --quiet uv \
		|| $(PYTHON) -m pip install --quiet --upgrade --target .tools uv

.venv/.plain: pyproject.toml uv.lock | $(UV)
	$(UV) sync --quiet --frozen --inexact --no-dev --python $(PYTHON)
	@touch $@

.venv/.all: pyproject.toml uv.lock | $(UV)
	$(UV) sync --quiet --frozen --inexact --all-extras --python $(PYTHON)
	@touch $@ .venv/.plain
