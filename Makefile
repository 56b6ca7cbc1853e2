# Needs only Python 3.10 or newer. Each target sets up its own environment under .venvs/.
PYTHON ?= python3
# One of tests/stacks/. PYTHON must be a version that the stack's first line allows.
STACK ?= latest
PYTEST_FLAGS ?=

TOOLS := .venvs/tools/bin
ENV := .venvs/$(STACK)
READY := $(ENV)/.ready
QUICK := tests/rules tests/views tests/fixes tests/probe/test_provenance.py tests/devices/test_rules.py

.PHONY: demo lab test quick lint bench

demo: $(READY)
	PATH="$(CURDIR)/$(ENV)/bin:$$PATH" $(ENV)/bin/python notebooks/print_verdicts.py notebooks/quickstart.ipynb

lab: $(READY)
	$(TOOLS)/uv pip install --quiet --python $(ENV) jupyterlab
	PATH="$(CURDIR)/$(ENV)/bin:$$PATH" $(ENV)/bin/jupyter lab notebooks/quickstart.ipynb

test: $(READY)
	PATH="$(CURDIR)/$(ENV)/bin:$$PATH" $(ENV)/bin/python -m pytest -n logical $(PYTEST_FLAGS)

quick: $(READY)
	$(ENV)/bin/python -m pytest -q -m "not tensorflow" $(QUICK) $(PYTEST_FLAGS)

lint: $(READY)
	$(TOOLS)/uv pip install --quiet --python $(ENV) ruff mypy import-linter
	$(ENV)/bin/ruff check .
	$(ENV)/bin/ruff format --check .
	$(ENV)/bin/mypy
	$(ENV)/bin/lint-imports

bench: $(READY)
	$(TOOLS)/uv pip install --quiet --python $(ENV) pyinstrument
	$(ENV)/bin/python -m benchmarks $(BENCH)

$(TOOLS)/uv:
	$(PYTHON) -m venv .venvs/tools
	$(TOOLS)/python -m pip install --quiet uv

# Without bytecode, every import of TensorFlow takes three times as long.
$(READY): pyproject.toml tests/stacks/$(STACK).txt | $(TOOLS)/uv
	$(TOOLS)/uv venv --quiet --allow-existing --python "$$(command -v $(PYTHON) || echo $(PYTHON))" $(ENV)
	$(TOOLS)/uv pip install --quiet --compile-bytecode --python $(ENV) -r tests/stacks/$(STACK).txt -e ".[test]"
	$(ENV)/bin/python -m compileall -q tfmagic
	touch $@
