# Every target sets up what it needs, in .venv. To use another environment: make test VENV=/path/to/it
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.wbdwi-installed

MODULES := $(abspath WBDWISkeleton WBDWIAtlas UncertaintySeg)

.PHONY: demo gui test test-slicer test-versions lint bench pictures scores

demo: $(INSTALLED)
	$(BIN)/wbdwi demo --out wbdwi-demo

gui: $(INSTALLED)
	PYTHONPATH=Testing $(BIN)/python -m host --additional-module-paths $(MODULES)

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# Installs the worker's packages into that Slicer, then runs the modules' self-tests there.
test-slicer:
	$(if $(SLICER),,$(error Give Slicer's launcher: make test-slicer SLICER=/path/to/Slicer))
	"$(SLICER)" --no-splash --no-main-window --python-script Resources/Scripts/install_packages.py
	"$(SLICER)" --no-splash --testing --additional-module-paths $(MODULES) --python-script Resources/Scripts/self_test.py

# The logic layer with the package versions of Slicer 5.12, and with the newest. Give PYTHON=python3.12.
test-versions:
	PYTHON=$(PYTHON) Testing/versions/run slicer
	PYTHON=$(PYTHON) Testing/versions/run newest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python Testing/benchmarks/speed.py
	$(BIN)/python Testing/benchmarks/reading.py
	PYTHONPATH=Testing $(BIN)/python Testing/benchmarks/gui.py
	$(BIN)/python Testing/benchmarks/marrow.py

pictures: $(INSTALLED)
	PYTHONPATH=$(abspath Testing) $(BIN)/python -m host.tutorial_pictures

DATA = $(or $(WBDWI_SHARED),../shared)/data
scores: $(INSTALLED)
	@$(BIN)/wbdwi evaluate --update-card --seed 2000 --anatomy $(DATA)/anatomy --bodies mpum/b s0328 s0006 \
		$(foreach exam,siemens-pelvis-a siemens-pelvis-b,--probes $(DATA)/dicom/$(exam) $(DATA)/probes/$(exam).csv)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
