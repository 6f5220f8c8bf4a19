# Every target sets up what it needs, in .venv. To use another environment: make test VENV=/path/to/it
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.wbdwi-installed

.PHONY: demo test lint bench scores

demo: $(INSTALLED)
	$(BIN)/wbdwi demo --out wbdwi-demo

test: $(INSTALLED)
	$(BIN)/python -m pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python Testing/benchmarks/reference_exam.py

DATA = $(or $(WBDWI_SHARED),../shared)/data
scores: $(INSTALLED)
	@$(BIN)/wbdwi evaluate --anatomy $(DATA)/anatomy --bodies mpum/b s0328 s0006 \
		$(foreach exam,siemens-pelvis-a siemens-pelvis-b,--probes $(DATA)/dicom/$(exam) $(DATA)/probes/$(exam).csv)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
