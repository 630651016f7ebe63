# Short names for the tasks in tasks.py, which `python3 tasks.py --help` describes.
PYTHON ?= python3
TASKS := setup figures test book lab lint unit smoke tried committed browsed lowest lock

.PHONY: $(TASKS) notebooks
.NOTPARALLEL:

$(TASKS):
	$(PYTHON) tasks.py $@

# All of them, or ONLY="03 04".
notebooks:
	$(PYTHON) tasks.py notebooks $(ONLY)
