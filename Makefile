VENV := .venv
BIN := $(VENV)/bin
C_SOURCES = $(shell git ls-files -co --exclude-standard '*.c' '*.cc' '*.cu' '*.cuh' '*.h' | grep -v '^validation/')
PACKAGES = $(shell grep '^[a-z]' tools/debian-packages.txt)
export PYO3_PYTHON := $(abspath $(BIN)/python)

# Takes Debian's packages and what pip is to install. Builds the native libraries in place.
define install
tools/install-packages $(1)
test -x $(BIN)/pip || python3 -m venv $(VENV)
$(BIN)/pip install --quiet --editable '$(2)'
endef

.PHONY: demo test lint format setup build bench campaigns

DEMO := hotspot -m salus

## Installs sealsim with only what CUDA programs need, and compares schemes on one.
demo:
	$(call install,g++,.)
	$(BIN)/sealsim run $(DEMO)

## Installs what is missing, then lints, type-checks and tests.
test: setup lint
	cargo test --locked --workspace --all-features
	$(BIN)/pytest -n 2

lint:
	cargo fmt --all --check
	rustfmt --edition 2024 --check tests/crates/*/src/*.rs
	cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run -Werror $(C_SOURCES)

format:
	cargo fmt --all
	rustfmt --edition 2024 tests/crates/*/src/*.rs
	$(BIN)/ruff check --fix-only --quiet
	$(BIN)/ruff format --quiet
	$(BIN)/clang-format -i $(C_SOURCES)

## Installs all that the tests and every system need.
setup:
	$(call install,$(PACKAGES),.[dev])

## After `setup`, rebuilds only the native libraries.
build:
	cargo build --locked --release -p sealsim-bindings -p sealsim-cudart
	install target/release/libsealsim_core.so python/sealsim/_core*.so
	install target/release/libsealsim_cudart.so python/sealsim/_cudart*.so

## Long checks and benchmarks. Each file in make/ adds its own.
campaigns:: setup
bench:: setup

-include make/*.mk
