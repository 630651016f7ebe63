PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
# The two notebook checks run side by side, a thread each: two torch processes that share cores crawl.
ONE_THREAD := OMP_NUM_THREADS=1 LOKY_MAX_CPU_COUNT=1

.PHONY: setup figures lab notebooks test lint unit committed smoke fingerprints lock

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
	JUPYTER_PATH=$(CURDIR)/.venv/share/jupyter $(BIN)/jupyter lab notebooks \
		--ServerApp.contents_manager_class=thermolib.companion.lab.Contents

# Rewrites the committed .ipynb files and figures from the .py sources: all, or ONLY="03 04".
# The front page quotes the other notebooks' claims, so it runs again once those are in.
notebooks: $(READY)
	for chosen in "$(ONLY)" 00; do \
		rm -rf build/notebooks && \
		$(BIN)/thermolib run $$chosen --out build/notebooks && \
		$(BIN)/thermolib promote build/notebooks || exit; \
	done

test: lint
	$(MAKE) --jobs 2 unit committed

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

unit: $(READY)
	$(ONE_THREAD) $(BIN)/pytest -q

# After the smoke run, which stops at results that are stale instead of recomputing them for hours.
committed: smoke
	$(ONE_THREAD) $(BIN)/pytest -q --nbval --nbval-current-env $(sort $(wildcard notebooks/*.ipynb))

smoke: $(READY)
	rm -rf build/smoke
	$(ONE_THREAD) $(BIN)/thermolib run --profile smoke --recompute --out build/smoke
	$(BIN)/thermolib fingerprint build/smoke $(UPDATE)

# After a change of code: records it, and keeps the shipped results of every experiment whose numbers are the same.
fingerprints:
	$(MAKE) smoke UPDATE=--update

lock: $(READY)
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt
