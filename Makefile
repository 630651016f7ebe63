PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
# The two notebook checks run side by side, a thread each: two torch processes that share cores crawl.
ONE_THREAD := OMP_NUM_THREADS=1 LOKY_MAX_CPU_COUNT=1

.PHONY: setup figures lab notebooks test lint unit committed smoke lock

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[test]"
	touch $@

figures: $(READY)
	$(BIN)/thermolib run --out build/figures
	mkdir -p figures
	cp build/figures/figures/* figures/

lab: $(READY)
	$(BIN)/jupyter lab notebooks

# Rewrites the committed .ipynb files and figures from the .py sources: all, or ONLY="03 04".
notebooks: $(READY)
	rm -rf build/notebooks
	$(BIN)/thermolib run $(ONLY) --out build/notebooks
	$(BIN)/thermolib promote build/notebooks

test: lint
	$(MAKE) --jobs 2 unit committed smoke

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

unit: $(READY)
	$(ONE_THREAD) $(BIN)/pytest -q

committed: $(READY)
	$(ONE_THREAD) $(BIN)/pytest -q --nbval --nbval-current-env $(sort $(wildcard notebooks/*.ipynb))

smoke: $(READY)
	rm -rf build/smoke
	$(ONE_THREAD) $(BIN)/thermolib run --profile smoke --recompute --out build/smoke

lock: $(READY)
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt
