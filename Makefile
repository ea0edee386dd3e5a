PREFIX ?= /usr/local
CARGO ?= cargo
# The planted timings need the cores to themselves.
TEST_FLAGS ?= --test-threads=1

# The example needs an MPI, so it stands outside the workspace.
example = --manifest-path examples/mpi/Cargo.toml
tracked = $(shell git ls-files $(1))
scripts = $(shell git grep -lE '^\#!/(usr/)?bin/(env )?(ba)?sh' -- ':!*.rs' ':!*.md')
node_tools = $(CURDIR)/target/node/node_modules/.bin

.PHONY: slurm-plugin install-slurm-plugin build install dist example demo demo-cluster test test-full check-rocm lint bench

build:
	scripts/setup build
	$(CARGO) build --locked --release -p rocprof-dist

install: build
	scripts/install "$(DESTDIR)$(PREFIX)"

# The SPANK plugin, for the Slurm whose headers are installed.
slurm-plugin:
	$(MAKE) -C slurm

install-slurm-plugin:
	$(MAKE) -C slurm install PREFIX="$(PREFIX)"

dist: build
	scripts/dist

example:
	scripts/setup demo
	$(CARGO) build --locked $(example) --target-dir target

# An imbalanced MPI + OpenCL job, its report, and its fix.
demo: build example
	examples/mpi/demo machine target/release

# The same under Slurm, on four hosts made of namespaces. Needs root.
demo-cluster: build example
	scripts/setup demo-cluster
	examples/mpi/demo cluster target/release

test: example
	scripts/setup test
	$(CARGO) build --locked --workspace --bins --tests
	$(CARGO) test --locked --workspace --no-fail-fast -- $(TEST_FLAGS)

# Adds the tests that take minutes.
test-full:
	scripts/setup test-full
	$(MAKE) test TEST_FLAGS="$(TEST_FLAGS) --include-ignored"

# For a machine with an AMD GPU, ROCm and MPI: a real HIP + MPI program, and checks of its profile.
check-rocm:
	tests/hardware/check-rocm --requirements
	$(MAKE) build
	tests/hardware/check-rocm target/release

lint:
	scripts/setup test
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	$(CARGO) fmt $(example) --check
	$(CARGO) clippy --locked $(example) --target-dir target -- -D warnings
	shellcheck $(scripts)
	target/venv/bin/ruff check --no-cache .
	target/venv/bin/mypy --strict --ignore-missing-imports --cache-dir target/mypy examples/spark
	cd report/web/assets && $(node_tools)/biome ci . && $(node_tools)/tsc -p .

# `make bench BENCH="calls load"` runs some of them.
bench:
	scripts/setup test
	$(CARGO) build --locked --release --workspace --bins --bench bench
	$(CARGO) bench --locked --workspace --bench bench -- $(BENCH)
