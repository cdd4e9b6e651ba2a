# Every target first builds .venv/, with the package and all its extras. ROS is not needed.
PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

# The environment has its own ROS 2, which must not mix with one that the shell has sourced.
unexport PYTHONPATH AMENT_PREFIX_PATH LD_LIBRARY_PATH RMW_IMPLEMENTATION

.PHONY: demo test lint setup

demo: $(READY)
	$(BIN)/sm-bootstrap demo $(ARGS)

# The live tests time real nodes, so they get the machine to themselves.
test: $(READY)
ifdef ARGS
	$(BIN)/python -m pytest $(ARGS)
else
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --dist worksteal --ignore-glob "*/test_live_*"
	$(BIN)/python -m pytest test/ros/test_live_*.py
endif

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

setup: $(READY)

# The pip that comes with Python 3.10 takes many minutes to resolve these extras.
$(READY): setup.py setup.cfg package.xml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --disable-pip-version-check "pip>=25"
	$(BIN)/python -m pip install --disable-pip-version-check --editable ".[ros,vision,physics,cluster,test,dev]"
	touch $@
