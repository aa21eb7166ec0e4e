PYTHON ?= python3
GPU_PYTHON ?= 3.12
GPU_MACHINE ?= x86_64
BIN := .venv/bin
SIDE_BY_SIDE := --numprocesses=3 --dist=worksteal
# The tests of raw SQL, of locks and of stored text, in which the two databases differ most.
ON_POSTGRESQL ?= $(addprefix tests/dashboard/test_,$(addsuffix .py,bulk charts edits queue reach series uploads))

.PHONY: setup demo test test-fast format lint bench-web drill gpu-wheels

setup: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Paceline needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --no-compile --requirement requirements.txt
	@# On all cores, where pip would use one. Some packages ship files that are not valid Python.
	@$(BIN)/python -W ignore -m compileall -j0 -qq -x '/tests/|/githubkit_schemas/|/site-packages/pip/' .venv/lib || true
	@touch $@

demo: setup
	@PACELINE_HOME="$${PACELINE_HOME:-$(CURDIR)/.paceline}" exec $(BIN)/paceline demo $(ARGS)

# The tests start hundreds of processes, which should not each compile the source again.
unexport PYTHONDONTWRITEBYTECODE

test: setup
ifdef ARGS
	$(BIN)/pytest $(ARGS)
else
	$(BIN)/pytest $(SIDE_BY_SIDE)
	PACELINE_TEST_DATABASE=postgresql $(BIN)/pytest --numprocesses=2 --dist=worksteal $(ON_POSTGRESQL)
endif

test-fast: setup
	$(BIN)/pytest --numprocesses=2 --dist=worksteal -m "not slow" -q

format: setup
	$(BIN)/ruff check --select I --fix --quiet
	$(BIN)/ruff format
	$(BIN)/djlint templates --reformat --quiet || true # it fails when it changes a file

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/djlint templates --check --lint
	$(BIN)/mypy
	$(BIN)/lint-imports

bench-web: setup
	$(BIN)/python -m tools.bench_web $(ARGS)

drill: setup
	@$(BIN)/python -m tools.drill $(ARGS)

# What `python -m benchmarks.gpu_check` needs beside torch, on a machine without a network.
DOWNLOAD = $(PYTHON) -m pip download --quiet --dest gpu-wheels --only-binary=:all: \
	--python-version $(GPU_PYTHON) \
	$(foreach glibc,_2_28 _2_17 2014,--platform manylinux$(glibc)_$(GPU_MACHINE))

gpu-wheels:
	rm -rf gpu-wheels
	$(DOWNLOAD) 'pydantic>=2.7,<3' cronsim filelock nvidia-ml-py psutil
	@# A later SciPy would need NumPy 2.
	$(DOWNLOAD) --no-deps 'scipy<1.18' timm
	@du -sh gpu-wheels
