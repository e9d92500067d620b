PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test quick kills lint bench

demo: .venv/installed
	$(BIN)/landclass run configs/raleigh.yaml
	$(BIN)/landclass run configs/raleigh_auto.yaml
	$(BIN)/python docs/compare_sample.py

test: .venv/installed-dev
	$(BIN)/pytest -q -n auto

quick: .venv/installed-dev
	$(BIN)/pytest -q -n auto -m quick

kills: .venv/installed-dev
	LANDCLASS_KILLS=20 $(BIN)/pytest -q tests/batch/test_faults.py

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ONLY)

lint: .venv/installed-dev node_modules/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	npx biome check --error-on-warnings

node_modules/installed: package.json
	npm install --silent --engine-strict --no-package-lock
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
