PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
INSTALLED := .venv/.installed
# mypy and import-linter cannot follow the editable install's mapping of conf/ and problems/, so they read this copy.
PACKAGE := build/check/oodnas

.PHONY: install run test check format bench clean

install: $(INSTALLED)

# Betty declares Python < 3.11 but works on later ones, so it goes in first, past that check.
$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) --no-deps --ignore-requires-python betty-ml==0.2.1
	$(PIP) --editable '.[dev]'
	touch $@

# Fewer steps than scale=quick takes, so that a search and two trainings fit in about six minutes.
run: install
	$(BIN)/python engine.py data=demo method=ood search.steps=25 train.steps=900 out=runs/demo/ood
	$(BIN)/python engine.py data=demo method=transformer train.steps=900 out=runs/demo/transformer
	$(BIN)/oodnas report runs/demo/ood runs/demo/transformer

test: install
	$(BIN)/python -m pytest

check: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf $(PACKAGE) && mkdir -p $(PACKAGE) && cp -Rp src/oodnas/. conf problems $(PACKAGE)
	$(BIN)/mypy $(PACKAGE) engine.py
	PYTHONPATH=$(dir $(PACKAGE)) $(BIN)/lint-imports --no-cache

format: install
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

bench: install
	$(BIN)/python -m benchmarks.search_step

clean:
	rm -rf .venv build dist *.egg-info
