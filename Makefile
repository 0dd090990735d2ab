# Everything that these targets install goes under .tools/; none needs root.

VENV := .tools/venv
WEB := .tools/web-checks/bin
ZETASQL := .tools/zetasql
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))

# Link the prebuilt DuckDB. The default feature `bundled` would compile it instead, for 40 minutes.
export DUCKDB_DOWNLOAD_LIB := 0
export DUCKDB_LIB_DIR := $(CURDIR)/.tools/duckdb/lib
PREBUILT := --locked --no-default-features

.PHONY: build dist demo test test-live test-matrix test-cases emulators lint googlesql e2e bench debug-build
.PHONY: bench-tenants test-ready chaos
.PHONY: library servers spark test-tools prerequisites test-prerequisites
.NOTPARALLEL:

# Leaves target/release/skidway.
build: library
	cargo build $(PREBUILT) --release --package skidway

# Leaves an archive in target/dist, with a binary that has DuckDB compiled in.
dist: prerequisites
	@sh tools/dist.sh "$(TARGET)"

# Runs until Ctrl-C. With DEMO_SECONDS=20 it ends by itself and checks that both sides are equal.
# DESTINATION=bigquery, snowflake or databricks loads an emulator instead of a DuckDB file.
demo: servers $(if $(filter databricks,$(DESTINATION)),spark) debug-build
	@SKIDWAY_DEMO_DESTINATION="$(or $(DESTINATION),duckdb)" "$(TARGET)/debug/demo" $(DEMO_SECONDS)

test: test-ready
	cargo test $(PREBUILT) --workspace --no-fail-fast

# The servers download while the code compiles. What both sides need is installed first.
test-ready: library $(VENV)/requirements-test.installed
	@$(VENV)/bin/python tools/setup.py shellcheck web-checks
	$(MAKE) googlesql test-tools & tools=$$!; \
	$(MAKE) lint debug-build; built=$$?; \
	wait $$tools && exit $$built

lint: library $(VENV)/requirements-test.installed
	@sh tools/prerequisites.sh lint
	cargo fmt --all --check
	cargo clippy $(PREBUILT) --workspace --all-targets -- -D warnings
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	cargo clippy --manifest-path fuzz/Cargo.toml --target-dir "$(TARGET)" --all-targets -- -D warnings
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy --strict --implicit-reexport tools examples/*.py
	$(VENV)/bin/hadolint Dockerfile
	@$(VENV)/bin/python tools/setup.py shellcheck web-checks
	.tools/shellcheck/bin/shellcheck .ci/run tools/*.sh
	$(WEB)/biome ci --error-on-warnings
	$(WEB)/node $(WEB)/../lib/node_modules/typescript/bin/tsc --project crates/skidway/dashboard

# Gives BigQuery's statements to the ZetaSQL analyzer. `cargo test` keeps that file equal to the code.
googlesql: $(ZETASQL)/installed
	$(ZETASQL)/bin/python tools/check_googlesql.py crates/bigquery/tests/statements.sql

# The end-to-end tests alone, or those whose names contain ONLY.
e2e: test-tools debug-build
	cargo test $(PREBUILT) --workspace --test e2e -- $(ONLY)

# The conformance suite on your own BigQuery, Snowflake or Databricks account: see docs/testing.md.
test-live: servers debug-build
	SKIDWAY_LIVE=1 cargo test $(PREBUILT) --workspace --test e2e -- $(ONLY)

# The end-to-end tests that `make test` leaves out: see tests/e2e/matrix.rs.
test-cases: test-tools spark debug-build
	SKIDWAY_MATRIX=1 cargo test $(PREBUILT) --workspace --test e2e -- $(ONLY)

# Random faults under random writes: see docs/testing.md. SEEDS=7 repeats one run.
chaos: servers debug-build
	SKIDWAY_CHAOS_SEEDS="$(or $(SEEDS),1-20)" cargo test $(PREBUILT) --workspace --test e2e -- --test-threads 3

# What is too slow for CI.
test-matrix: test-cases
	sh tools/test_installs.sh "$(TARGET)"

# Runs until Ctrl-C, and prints the variables that point test-live at the emulators.
emulators: servers spark debug-build
	@"$(TARGET)/debug/emulators"

# ONLY names some of its parts: see docs/performance.md.
bench: servers debug-build
	@$(VENV)/bin/python tools/setup.py debezium
	cargo build $(PREBUILT) --release --package skidway --package skidway-probes
	@SKIDWAY_BIN="$(TARGET)/release/skidway" "$(TARGET)/debug/bench" $(ONLY)

bench-tenants:
	@$(MAKE) bench ONLY=tenants

debug-build: library
	cargo build $(PREBUILT) --workspace

library: $(VENV)/requirements.installed
	@$(VENV)/bin/python tools/setup.py duckdb

servers: $(VENV)/requirements.installed
	@$(VENV)/bin/python tools/setup.py mysql java kafka bigquery snowflake

# Behind the mock of Databricks. `make test` does without it.
spark: $(VENV)/requirements.installed
	@$(VENV)/bin/python tools/setup.py java databricks

test-tools: servers $(VENV)/requirements-test.installed
	@$(VENV)/bin/python tools/setup.py apicurio kubernetes promtool chromium dbt seaweedfs
	@$(VENV)/bin/python tools/setup.py mysql-5.7 mysql-8.0 mysql-9 mariadb

$(VENV)/%.installed: tools/%.txt | prerequisites
	@test -x $(VENV)/bin/pip || python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

$(VENV)/requirements-test.installed: | test-prerequisites

$(ZETASQL)/installed: tools/zetasql-packages.txt | prerequisites
	python3 -m venv $(ZETASQL)
	$(ZETASQL)/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

prerequisites:
	@sh tools/prerequisites.sh

test-prerequisites:
	@sh tools/prerequisites.sh test
