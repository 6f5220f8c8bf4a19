# Every target sets up what it needs, in .venv and .venv-host. To use another environment: make test VENV=/path/to/it
PYTHON ?= python3
VENV ?= .venv
HOST_VENV ?= .venv-host
# `auto` asks PyTorch's own index for the build that suits this machine. Empty takes the usual index's.
TORCH_BACKEND ?= auto

# Unlike pip, uv compiles nothing by default. Where Python may not cache either, every start would take 4 s longer.
export UV_COMPILE_BYTECODE := 1

BIN := $(VENV)/bin
UV := $(BIN)/uv
HOST_PYTHON := $(HOST_VENV)/bin/python
LOCK := locks/project.txt
HOST_LOCK := locks/host.txt
INSTALL := $(UV) pip install --python $(BIN)/python --constraints $(LOCK)
PRODUCT := --editable . --excludes src/wbdwi/excludes.txt
CONDA := $(firstword $(foreach name,micromamba mamba conda,$(shell command -v $(name))))

# Each of these files marks a finished step of the set-up.
INSTALLED := $(VENV)/.wbdwi-product
TEST_TOOLS := $(VENV)/.wbdwi-test
LINTERS := $(VENV)/.wbdwi-lint
HOST := $(HOST_VENV)/.wbdwi-host

# The test host runs on Python 3.12, as Slicer does, and hands its jobs to the project's Python.
export WBDWI_PYTHON := $(abspath $(BIN)/python)
export WBDWI_TORCH_BACKEND := $(TORCH_BACKEND)
export WBDWI_HOST_PYTHON := $(abspath $(HOST_PYTHON))

MODULES := $(abspath WBDWISkeleton WBDWIAtlas UncertaintySeg)

.PHONY: demo gui test test-slicer test-versions lint bench pictures scores lock system-packages

demo: $(INSTALLED)
	$(BIN)/wbdwi demo --out wbdwi-demo

gui: $(HOST)
	PYTHONPATH=Testing $(HOST_PYTHON) -m host --additional-module-paths $(MODULES)

test: $(TEST_TOOLS) $(HOST)
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# The GUI tests are those of `make test`. The self-tests use a worker that Slicer has set up, as a user's does.
IN_SLICER = "$(or $(SLICER),$(error Give Slicer's launcher: make $@ SLICER=/path/to/Slicer))" --no-splash
WITH_MODULES = $(IN_SLICER) --testing --additional-module-paths $(MODULES) --python-script
test-slicer: $(HOST)
	WBDWI_PYTHON= $(IN_SLICER) --no-main-window --python-script Resources/Scripts/install_packages.py
	WBDWI_PYTHON= $(WITH_MODULES) Resources/Scripts/self_test.py
	OMP_NUM_THREADS=1 $(WITH_MODULES) Testing/gui/run_in_slicer.py -- Testing/gui

# The logic layer on Python 3.12 with the package versions of Slicer 5.12, and on 3.15 with the newest.
test-versions: $(HOST)
	UV=$(UV) PYTHON=$(HOST_PYTHON) Testing/versions/run slicer
	UV=$(UV) PYTHON=$(BIN)/python Testing/versions/run newest

lint: $(LINTERS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(TEST_TOOLS) $(HOST)
	$(BIN)/python Testing/benchmarks/speed.py
	$(BIN)/python Testing/benchmarks/reading.py
	PYTHONPATH=Testing $(HOST_PYTHON) Testing/benchmarks/gui.py
	$(BIN)/python Testing/benchmarks/marrow.py

pictures: $(HOST)
	$(WITH_MODULES) Testing/gui/run_in_slicer.py -- -v Testing/gui/take_pictures.py

DATA = $(or $(WBDWI_SHARED),../shared)/data
scores: $(INSTALLED)
	@$(BIN)/wbdwi evaluate --update-card --seed 2000 --anatomy $(DATA)/anatomy --bodies mpum/b s0328 s0006 \
		$(foreach exam,siemens-pelvis-a siemens-pelvis-b,--probes $(DATA)/dicom/$(exam) $(DATA)/probes/$(exam).csv)

# Pins the newest release of everything. torch pins its own GPU libraries, which differ between its builds.
COMPILE := $(UV) pip compile --quiet --universal --python-version 3.12 --no-annotate --no-header
LOCK_HEADER := "\# Written by 'make lock'."
lock: $(UV)
	pins=$$($(COMPILE) pyproject.toml --all-extras --group set-up --group test --group lint) && \
		printf '%s\n' $(LOCK_HEADER) "$$pins" | grep -vE '^(nvidia-|cuda-|triton)' >$(LOCK)
	pins=$$($(COMPILE) Testing/versions/slicer.txt --group host) && printf '%s\n' $(LOCK_HEADER) "$$pins" >$(HOST_LOCK)

$(UV):
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint $(LOCK) uv

# Not every network reaches PyTorch's index. The usual index's torch works everywhere, but on Linux it is 3 GB.
$(INSTALLED): pyproject.toml src/wbdwi/requirements.txt $(LOCK) | $(UV)
	$(if $(TORCH_BACKEND),$(INSTALL) $(PRODUCT) --torch-backend $(TORCH_BACKEND) ||) $(INSTALL) $(PRODUCT)
	touch $@

$(TEST_TOOLS) $(LINTERS): $(VENV)/.wbdwi-%: $(INSTALLED)
	$(INSTALL) --group $*
	touch $@

$(LINTERS): $(TEST_TOOLS) # mypy reads the types of the optional packages too

# Only conda-forge has Qt 5 for Python 3.12. Without a conda, uv finds or downloads a 3.12, and the host has Qt 6 alone.
$(HOST_PYTHON): | $(UV)
	$(if $(CONDA),$(CONDA) create --yes --quiet --prefix $(abspath $(HOST_VENV)/base) \
		--override-channels --channel conda-forge python=3.12 pyside2)
	$(UV) venv --no-project --allow-existing --python $(if $(CONDA),$(HOST_VENV)/base/bin/python,3.12) $(HOST_VENV)

$(HOST): $(HOST_LOCK) | $(HOST_PYTHON) $(INSTALLED) system-packages
	$(UV) pip sync --python $(HOST_PYTHON) $(HOST_LOCK)
	$(UV) pip install --python $(HOST_PYTHON) --no-deps --editable .
	touch $@

system-packages:
	@Testing/versions/system-packages
