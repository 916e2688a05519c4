# Each target sets up what it uses, in .venv. The tests need the Python of .python-version, since
# ONNX Runtime has no build for a later one. Paddle's need an older one still.
PYTHON ?= $(firstword $(shell command -v python$$(cat .python-version)) python3)
PADDLE_PYTHON ?= python3.13
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
PYTEST := $(BIN)/pytest -n auto --maxprocesses 8 --dist worksteal

.PHONY: run test test-paddle paddle-tests lint

run: $(VENV)/.base
	$(BIN)/opconform run --backend cpu --effort quick

test: lint
	$(PYTEST) -m "not paddle"

test-paddle:
	$(MAKE) paddle-tests VENV=.venv-paddle PYTHON=$(PADDLE_PYTHON)

paddle-tests: $(VENV)/.paddle
	$(PYTEST) -m paddle $$(grep -l 'mark\.paddle' tests/test_*.py)

lint: $(VENV)/.test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e .
	touch $@

$(VENV)/.test: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e ".[test]"
	touch $@

$(VENV)/.paddle: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) -e ".[paddle]"
	touch $@
