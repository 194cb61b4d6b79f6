# Needs Python 3.11 or later and git. It installs the rest into .venv and envgen's cache.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

.PHONY: test environment lint e2e generated docs matrix names limits own-index prove prove-routes prove-verify prove-exports prove-week prove-windows prove-kernels prove-contrib page repositories bench

test: $(READY)
	$(BIN)/pytest -q -n auto

# A locked folder under generated/, for this machine's card or for `make environment GPU=rtx3080`.
environment: $(READY)
	$(BIN)/envgen make $(if $(GPU),--gpu "$(GPU)") $(OPTIONS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

e2e: $(READY)
	$(BIN)/python -m tests.proof.e2e

generated: $(READY)
	$(BIN)/envgen make --all --platform linux-64 --no-lock --update

docs: $(READY)
	$(BIN)/python -m tests.tools.docs

matrix: $(READY)
	$(BIN)/python -m tests.tools.matrix $(ROWS)

names: $(READY)
	$(BIN)/python -m tests.tools.names $(ROWS)

prove: $(READY)
	$(BIN)/python -m tests.proof.prove $(ROWS); status=$$?; $(MAKE) docs && exit $$status

# Proves the rows with the newest releases of the frameworks' dependencies. Each pass moves that stack's upper limits.
limits: $(READY)
	$(BIN)/python -m tests.proof.prove --newest $(ROWS); status=$$?; $(MAKE) generated docs && exit $$status

# Checks the builds from PyTorch's index against its pages, or against a copy: PAGES=folder-or-address.
own-index: $(READY)
	$(BIN)/python -m tests.tools.matrix.own_index $(PAGES)

prove-routes: $(READY)
	$(BIN)/python -m tests.proof.routes $(ROWS)

prove-verify: $(READY)
	$(BIN)/python -m tests.proof.broken $(ROWS)

prove-exports: $(READY)
	$(BIN)/python -m tests.proof.exports $(ROWS)

prove-week: $(READY)
	$(BIN)/python -m tests.proof.week $(ROWS)

prove-windows: $(READY)
	$(BIN)/python -m tests.proof.windows
	$(MAKE) docs

prove-kernels: $(READY)
	sh tests/proof/without_cuda.sh $(BIN)/python -m tests.proof.kernels $(ROWS)

prove-contrib: $(READY)
	$(BIN)/python -m tests.proof.contrib $(ROWS)

# Tries docs/index.html in a real browser. It needs Chromium on PATH.
page: $(READY)
	$(BIN)/python -m pip install --quiet --editable ".[dev,browser]"
	$(BIN)/pytest -q tests/tools/page/in_browser.py

repositories: $(READY)
	$(BIN)/python -m tests.proof.repositories $(FOLDER) $(ROWS)

bench: $(READY)
	$(BIN)/python -m tests.tools.bench $(ROWS)

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
