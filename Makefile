PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test lint check format tools e2e conformance proofs soak bench

demo: $(VENV)/.demo
	$(BIN)/sg-unblocker demo

test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto --dist worksteal

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: lint test

# The programs that `make e2e` drives. It also needs Chromium on PATH.
tools:
	test -d .tools/conda-meta || micromamba create --yes --quiet --prefix $(CURDIR)/.tools \
		--override-channels --channel conda-forge opentofu terraform-provider-aws kubernetes-helm

e2e: $(VENV)/.dev
	PATH="$(CURDIR)/$(BIN):$(CURDIR)/.tools/bin:$$PATH" $(BIN)/pytest -q -n auto -m e2e

# Set here so that only the command line, and never the environment, can name an account.
ACCOUNT :=
CLEAN :=
conformance: $(VENV)/.demo
	$(BIN)/python -m conformance $(if $(ACCOUNT),--account '$(ACCOUNT)') $(if $(CLEAN),--clean '$(CLEAN)')

proofs: $(VENV)/.dev
	$(BIN)/pytest -q -n auto --dist worksteal -m exhaustive

soak: $(VENV)/.dev
	$(BIN)/pytest -q -n auto --dist worksteal --hypothesis-profile soak \
		tests/proofs/test_histories.py tests/proofs/test_properties.py

# Each tool is installed as a user would, in an environment of its own.
bench: $(VENV)/.dev .venv-custodian/bin/c7n-org tools
	$(PYTHON) -m venv .venv-bench
	rm -rf build && .venv-bench/bin/pip install --quiet --constraint constraints.txt .
	PATH="$(CURDIR)/.tools/bin:$$PATH" $(BIN)/python -m bench $(ONLY)

.venv-custodian/bin/c7n-org:
	$(PYTHON) -m venv .venv-custodian
	.venv-custodian/bin/pip install --quiet c7n==0.9.53 c7n-org==0.6.52

format: $(VENV)/.dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# .venv/.demo and .venv/.dev record that the extra of that name is installed.
$(VENV)/.%: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[$*]'
	touch $@
