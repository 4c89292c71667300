PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALLED = $(VENV)/installed
SETS ?= sets
ROWS ?= 1000000

.PHONY: demo test lint accuracy bench

demo: $(INSTALLED)
	$(BIN)/dedupe-spark run conf/samples/products.csv --config conf/products.yaml --output out/demo --export csv
	@$(BIN)/python -c "import pandas; print(pandas.read_parquet('out/demo/current/merged').sort_values('title')[['cluster_size', 'title', 'sku', 'price']].to_string(index=False))"

test: $(INSTALLED)
	$(BIN)/pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

accuracy: $(VENV)/installed-bench
	$(BIN)/python -m benchmarks.accuracy $(SETS)

bench: $(VENV)/installed-bench
	$(BIN)/python -m benchmarks.speed $(CASES) --rows $(ROWS)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "Python 3.11 or later is needed. Name it, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	touch $@

$(VENV)/installed-bench: $(INSTALLED)
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[bench]'
	touch $@

include $(wildcard *.mk)
