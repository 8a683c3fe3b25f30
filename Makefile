# Each target but gpu first sets up .venv, so Python is all that a new machine needs.
PYTHON ?= python3
VENV ?= .venv
# The version that the project is tested on; override it to try another.
TORCH ?= torch==2.13.0
BIN := $(VENV)/bin

.PHONY: demo test lint docs bench gpu

$(VENV)/ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet "$(TORCH)"
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

demo: $(VENV)/ready
	$(BIN)/python examples/csl.py

# One thread for each test process; the tests of threaded code ask for more themselves.
test: $(VENV)/ready
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: $(VENV)/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/ready
	$(BIN)/sphinx-build --quiet --fail-on-warning docs docs/_build

bench: $(VENV)/ready
	$(BIN)/python -m benchmarks

# With the Python that it finds, whose torch was built for this machine's GPU.
gpu:
	$(PYTHON) -m benchmarks.gpu
