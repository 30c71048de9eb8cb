PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint test-servers test-flink test-cloud test-probe bench

demo: .venv/installed
	$(BIN)/webtext demo

test: .venv/installed-dev
	$(BIN)/pytest -n auto --dist worksteal -m 'not slow'

# Long sequences of builds, and whatever starts processes of its own: kills, races and users' scripts.
test-slow: .venv/installed-dev
	$(BIN)/pytest -n auto -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# The crawler against nginx, Apache, Caddy and squid. Builds on Beam's portable runners, and Flink.
test-servers test-flink: .venv/installed-dev
	PATH="$(CURDIR)/$(BIN):$$PATH" bash scripts/$@.sh

# Each of these makes an environment of its own.
test-cloud test-probe:
	PYTHON=$(PYTHON) bash scripts/$@.sh

bench: .venv/installed-dev
	$(BIN)/python benchmarks/run_all.py --data "$(DATA)" --corpus "$(CORPUS)"

.venv/installed: pyproject.toml setup.py
	PYTHON=$(PYTHON) sh scripts/make-venv.sh .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
