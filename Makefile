# Every target first makes or updates the virtual environment. It needs Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The constraints are the tested versions; pyproject.toml has the supported ranges.
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
QUICK := tests/test_format1.py tests/adapters/reading/test_files.py tests/framework/contracts \
	tests/adapters/workers/test_workers.py::test_two_local_workers \
	tests/plugins/allocators/test_mean_variance.py \
	"tests/framework/checks/test_conformance.py::test_every_built_in_passes[forecaster/quantile_boost]" \
	-k "not in_any_form"

.PHONY: demo docs test test-gluonts test-lowest test-installs test-gpu lint clean

demo: $(VENV)/.installed
	$(BIN)/factorsieve demo --out factorsieve-demo

docs: $(VENV)/.installed-dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build

test: $(VENV)/.installed-dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist worksteal

# GluonTS needs pandas 2, so it lives in a folder that goes in front of the environment.
test-gluonts: $(VENV)/gluonts/.installed
	PYTHONPATH=$(VENV)/gluonts $(BIN)/python -m pytest tests/adapters/test_gluonts.py

# The lowest versions that pyproject.toml allows, likewise in front, on a test of each library's use.
test-lowest: $(VENV)/lowest/.installed
	PYTHONPATH=$(VENV)/lowest OMP_NUM_THREADS=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 \
		$(BIN)/python -m pytest -p xdist.plugin --numprocesses 2 $(QUICK)

# Installs the built wheel in a new environment outside the checkout, and uses it as a newcomer would.
test-installs: $(VENV)/.installed-dev
	PYTHON=$(PYTHON) tests/installs.sh $(BIN)/python

test-gpu: $(VENV)/.installed-dev
	$(BIN)/python -m pytest -m gpu
	$(BIN)/python benchmarks/cae_epoch.py --device cuda
	$(BIN)/python benchmarks/full_study.py

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

clean:
	rm -rf $(VENV) dist site

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

# PyTorch goes first, so that no other package pulls in a different build of it.
$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) torch
	$(INSTALL) --editable .
	touch $@

# skfolio asks for cvxpy-base, whose files would overwrite those of cvxpy.
$(VENV)/.installed-dev: $(VENV)/.installed
	$(INSTALL) --editable '.[dev,docs]'
	$(INSTALL) --no-deps skfolio
	touch $@

$(VENV)/gluonts/.installed: constraints-gluonts.txt $(VENV)/.installed-dev
	rm -rf $(@D)
	$(BIN)/python -m pip install --quiet --no-deps --target $(@D) --requirement $<
	touch $@

$(VENV)/lowest/.installed: tests/lowest_versions.py $(VENV)/.installed-dev
	rm -rf $(@D)
	$(BIN)/python -m pip install --quiet --no-compile --no-warn-conflicts --only-binary :all: \
		--target $(@D) $$($(BIN)/python $<)
	touch $@
