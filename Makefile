ifeq ($(OS),Windows_NT)
PYTHON ?= python
BIN := .venv/Scripts
else
PYTHON ?= python3
BIN := .venv/bin
endif

INSTALLED := .venv/installed
DEMO_CHECKPOINTS := checkpoints/demo
TRAIN := $(BIN)/python scripts/train.py --workers 2 --checkpoint-dir $(DEMO_CHECKPOINTS)

.PHONY: setup test demo lint

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -e ".[examples,dev]"
	$(BIN)/python -m compileall -q rayflow
	$(BIN)/python -c "open('$@', 'w').write('done')"

# Two files at a time, in their order, which starts the slow tests of clusters first.
test: setup
	$(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder

# Trains afresh on two actors and saves, then resumes in a new process.
demo: setup
	$(BIN)/python -c "import shutil; shutil.rmtree('$(DEMO_CHECKPOINTS)', ignore_errors=True)"
	$(TRAIN) --steps 300
	$(TRAIN) --steps 1000
	@echo To see the run in TensorBoard: $(BIN)/tensorboard --logdir $(DEMO_CHECKPOINTS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
