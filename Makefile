PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
INSTALLED := .venv/.installed
# mypy and import-linter cannot follow the editable install's mapping of conf/ and problems/, so they read this copy.
PACKAGE := build/check/oodnas

.PHONY: install browser run test package check format bench study table gpu-check dist-check clean

install: $(INSTALLED)

# Betty declares Python < 3.11 but works on later ones, so it goes in first, past that check.
$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) --no-deps --ignore-requires-python betty-ml==0.2.1
	$(PIP) --editable '.[dev]'
	touch $@

# The web page's tests need Chromium, and skip without it. This installs Debian's, which takes root.
browser:
	command -v chromium || (apt-get update -qq && apt-get install -y -qq --no-install-recommends chromium)

# The README's main command beside its baseline, with far fewer steps than by default. They are trained alike.
DEMO := $(BIN)/python engine.py data=demo train.steps=450
run: install
	$(DEMO) search=pdarts lambda_mmd=1.5 out=runs/demo-comparison/search
	$(DEMO) experiment=baseline out=runs/demo-comparison/baseline
	$(BIN)/oodnas report runs/demo-comparison

# The tests start many interpreters, which share the compiled modules.
test: install
	OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal

package:
	rm -rf $(PACKAGE) && mkdir -p $(PACKAGE) && cp -Rp src/oodnas/. conf problems $(PACKAGE)

check: install package
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy $(PACKAGE) engine.py
	PYTHONPATH=$(dir $(PACKAGE)) $(BIN)/lint-imports --no-cache

format: install
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# About 25 minutes on two cores. PARTS=small, say, runs one part.
bench: install
	$(BIN)/python -m benchmarks $(PARTS)

# Resumable. PARTS=demo/ood, say, runs one part; IGBO=FOLDER reads the English-Igbo files from there.
study: install
	$(BIN)/python -m benchmarks.study $(PARTS) $(if $(IGBO),--igbo "$(IGBO)")

# Resumable. CORPUS is igbo or german. CORPORA=FOLDER trains the rows that are missing; without it, it only prints.
table: install
	$(BIN)/python -m benchmarks.table $(or $(CORPUS),igbo) $(if $(CORPORA),--corpora "$(CORPORA)")

# With no network, bring build/gpu-text.jsonl along, or give CORPUS=FILE TGT=CODE. Without .venv, it uses PYTHON's packages.
CORPUS_FOR_GPU := $(or $(CORPUS),build/gpu-text.jsonl)
ON_GPU := PYTHONPATH=$(abspath $(dir $(PACKAGE))) $(if $(wildcard $(INSTALLED)),$(BIN)/python,$(PYTHON))
gpu-check: package $(if $(CORPUS),,$(CORPUS_FOR_GPU))
	$(ON_GPU) -c "import sys, torch; torch.cuda.is_available() or sys.exit('torch sees no CUDA GPU.')"
	OODNAS_TEST_GPUS=$${CUDA_VISIBLE_DEVICES:-0} $(ON_GPU) -m pytest tests/test_cuda.py
	$(ON_GPU) -m benchmarks.gpu_check "$(CORPUS_FOR_GPU)" --tgt $(or $(TGT),de)

# The demo's training text. It downloads 70 MB.
build/gpu-text.jsonl: | package
	$(ON_GPU) -m benchmarks.demo_text > $@.part && mv $@.part $@

# ROUTES=wheel, say, checks one way of installing.
dist-check: install
	$(BIN)/python tests/distribution.py $(ROUTES)

clean:
	rm -rf .venv build dist *.egg-info
