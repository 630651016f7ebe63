PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
# The checks run two at a time, a thread each: two torch processes that share cores crawl.
ONE_THREAD := OMP_NUM_THREADS=1 LOKY_MAX_CPU_COUNT=1

.PHONY: setup figures book lab notebooks test lint unit committed tried smoke fingerprints lock

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[book,test]"
	touch $@

figures: $(READY)
	$(BIN)/thermolib run --out build/figures
	mkdir -p figures
	cp build/figures/figures/* figures/

# A warning, such as a broken link, is an error.
book: $(READY)
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs --doctree-dir build/doctrees . build/book

lab: $(READY)
	JUPYTER_PATH=$(CURDIR)/.venv/share/jupyter $(BIN)/jupyter lab --ServerApp.root_dir=. \
		--LabApp.default_url=/lab/tree/notebooks/00_start_here.ipynb --LabApp.app_settings_dir=$(CURDIR)/docs/lab \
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
	$(MAKE) --jobs 2 unit committed tried book

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

unit: $(READY)
	$(ONE_THREAD) $(BIN)/pytest -q

# After the smoke run, which stops at results that are stale instead of recomputing them for hours.
committed: smoke
	$(ONE_THREAD) $(BIN)/pytest -q --nbval --nbval-current-env $(sort $(wildcard notebooks/*.ipynb))

# Each notebook with the change that its "Try this" suggests. It reuses the smoke run's results.
tried: smoke
	$(ONE_THREAD) $(BIN)/pytest -q tests/try_this.py

smoke: $(READY)
	rm -rf build/smoke
	$(ONE_THREAD) $(BIN)/thermolib run --profile smoke --recompute --out build/smoke
	$(BIN)/thermolib fingerprint build/smoke $(UPDATE)

# After a change of code: records it, and keeps the shipped results of every experiment whose numbers are the same.
fingerprints:
	$(MAKE) smoke UPDATE=--update

lock: $(READY)
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt
