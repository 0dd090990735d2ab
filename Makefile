# Everything that these targets install goes under .tools/; none needs root.

VENV := .tools/venv
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))

# Link the prebuilt DuckDB. The default feature `bundled` would compile it instead, for 40 minutes.
export DUCKDB_DOWNLOAD_LIB := 0
export DUCKDB_LIB_DIR := $(CURDIR)/.tools/duckdb/lib
PREBUILT := --locked --no-default-features

.PHONY: build demo test lint e2e bench debug-build library servers prerequisites
.NOTPARALLEL:

# Leaves target/release/skidway.
build: library
	cargo build $(PREBUILT) --release --package skidway

# Runs until Ctrl-C. With DEMO_SECONDS=20 it ends by itself and checks that both sides are equal.
demo: servers debug-build
	@"$(TARGET)/debug/demo" $(DEMO_SECONDS)

test: lint servers debug-build
	cargo test $(PREBUILT) --workspace --no-fail-fast

lint: library $(VENV)/requirements-test.installed
	@sh tools/prerequisites.sh lint
	cargo fmt --all --check
	cargo clippy $(PREBUILT) --workspace --all-targets -- -D warnings
ifneq ($(wildcard fuzz/Cargo.toml),)
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	cargo clippy --manifest-path fuzz/Cargo.toml --target-dir "$(TARGET)" --all-targets -- -D warnings
endif
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy --strict tools

# The end-to-end tests alone, or those whose names contain ONLY.
e2e: servers debug-build $(VENV)/requirements-test.installed
	cargo test $(PREBUILT) --workspace --test e2e -- $(ONLY)

bench: servers build debug-build
	@SKIDWAY_BIN="$(TARGET)/release/skidway" "$(TARGET)/debug/bench"

debug-build: library
	cargo build $(PREBUILT) --workspace

library: $(VENV)/requirements.installed
	@$(VENV)/bin/python tools/setup.py duckdb

servers: $(VENV)/requirements.installed
	@$(VENV)/bin/python tools/setup.py mysql java kafka

$(VENV)/%.installed: tools/%.txt | prerequisites
	@test -x $(VENV)/bin/pip || python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

prerequisites:
	@sh tools/prerequisites.sh
