PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet
PYTEST := $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# Else each test worker and subprocess would compile the package's source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-thorough test-exhaustive test-sanitized parity setup lint docs benchmark

demo: .venv/package .venv/group-demo
	$(BIN)/python examples/lenet_mnist.py

test: .venv/package .venv/group-test
	$(PYTEST) -m "not thorough and not exhaustive"

test-thorough: .venv/package .venv/group-test
	$(PYTEST) -m "thorough and not exhaustive"

test-exhaustive: setup
	$(PYTEST) -m exhaustive

# Python is not built with the sanitizer, so its library must come first. It needs GCC and Linux.
test-sanitized: setup
	LD_PRELOAD="$$(c++ -print-file-name=libasan.so) $$(c++ -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0 $(BIN)/python -m pytest --capture=sys tests/kernels \
	--ignore tests/kernels/test_runtime.py --ignore tests/kernels/test_compile_cache.py

parity: .venv/package .venv/group-test
	$(BIN)/python -m tests.parity

setup: .venv/package .venv/group-test .venv/group-peers .venv/group-lint

lint: .venv/package .venv/group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup .venv/group-docs
	$(BIN)/mkdocs build --quiet

benchmark: .venv/package .venv/group-peers
	$(BIN)/python -m benchmarks

# Each file below marks a finished install, so that it is redone only when its sources change.

.venv/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "samediff needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(PIP) 'pip>=25.1'
	@touch $@

.venv/package: .venv/pip pyproject.toml $(wildcard native/*)
	$(PIP) --editable .
	@touch $@

.venv/group-%: .venv/pip pyproject.toml
	$(PIP) --no-compile --group $*
	@touch $@
