# Needs Python 3.10+, Rust and make. Everything else is installed under .venv and .venv-*.
PYTHON ?= python3
BIN := .venv/bin
RUST_SOURCES := Cargo.toml Cargo.lock $(shell find rust -name '*.rs' -o -name Cargo.toml)
EXTENSION := python/minrisk/_core.abi3.so
# PyTorch is several gigabytes on Linux, so it is a peer only with TORCH=1.
PEERS := .venv-bench/has-bench $(if $(TORCH),.venv-bench/has-bench-torch)

.PHONY: demo test test-integrations lint bench wheel
.NOTPARALLEL:

demo: $(EXTENSION) .venv/has-demo
	$(BIN)/python examples/demo.py

test: $(EXTENSION) .venv/has-test
	cargo test -p minrisk-core
	$(BIN)/python -m pytest $(ARGS)

test-integrations: $(EXTENSION) .venv-integrations/has-integrations
	PYTHONPATH="$(CURDIR)/python" .venv-integrations/bin/python -m pytest tests/integrations $(ARGS)

lint: .venv/has-build .venv/has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings

bench: $(EXTENSION) $(PEERS)
	PYTHONPATH=python .venv-bench/bin/python -m benches $(ARGS)

wheel: .venv/has-build
	$(BIN)/maturin build --release --out dist

# Also installs the checkout into .venv, so that edits to the Python need no rebuild.
$(EXTENSION): $(RUST_SOURCES) .venv/has-pip | .venv/has-build
	VIRTUAL_ENV="$(CURDIR)/.venv" $(BIN)/maturin develop --release
	touch $@

# pip reads dependency groups from version 25.1.
.venv/has-pip .venv-bench/has-pip .venv-integrations/has-pip:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet 'pip>=25.1'
	touch $@

.venv/has-%: pyproject.toml .venv/has-pip
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

.venv-bench/has-%: pyproject.toml .venv-bench/has-pip
	$(@D)/bin/python -m pip install --quiet --group $*
	touch $@

.venv-integrations/has-%: pyproject.toml .venv-integrations/has-pip
	$(@D)/bin/python -m pip install --quiet --group $*
	touch $@
