PYTHON ?= python3
BIN := .venv/bin
BIOME := npx --yes @biomejs/biome@2.6.13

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

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo
	$(BIOME) check --error-on-warnings

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
