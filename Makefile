VENV := .venv
BIN := $(VENV)/bin
C_SOURCES = $(shell git ls-files -co --exclude-standard '*.c' '*.cc' '*.cu' '*.h' | grep -v '^validation/')
export PYO3_PYTHON := $(abspath $(BIN)/python)

.PHONY: demo test lint format setup build bench campaigns

## Sets up all that it needs, and compares Salus with conventional protection.
demo: setup
	$(BIN)/sealsim run btree-search -m salus

## Installs what is missing, then lints, type-checks and tests.
test: setup lint
	cargo build --locked --workspace --all-features --lib --tests
	cargo test --locked --workspace --all-features
	$(BIN)/pytest -n 2

lint:
	cargo fmt --all --check
	rustfmt --edition 2024 --check docs/examples/*.rs
	cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run -Werror $(C_SOURCES)

format:
	cargo fmt --all
	rustfmt --edition 2024 docs/examples/*.rs
	$(BIN)/ruff check --fix-only --quiet
	$(BIN)/ruff format --quiet
	$(BIN)/clang-format -i $(C_SOURCES)

## Installs the system's packages and Python's, and builds the native libraries in place.
setup:
	tools/install-packages tools/debian-packages.txt
	test -x $(BIN)/pip || python3 -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev]'

## After `setup`, rebuilds only the native libraries.
build:
	cargo build --locked --release -p sealsim-bindings -p sealsim-cudart
	install target/release/libsealsim_core.so python/sealsim/_core*.so
	install target/release/libsealsim_cudart.so python/sealsim/_cudart*.so

## Long checks and benchmarks. Each file in make/ adds its own.
campaigns:: setup
bench:: setup

-include make/*.mk
