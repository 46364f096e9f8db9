VERSION := $(shell cat .python-version)
# The first of these that runs. For another interpreter: make run PYTHON=/path/to/python
PYTHON ?= $(shell for name in python$(VERSION) python3.15; do $$name -c '' 2>/dev/null && echo $$name && exit; done; echo python3)
BIN := .venv/bin
LOCK := uv pip compile pyproject.toml --universal --upgrade --python-version $(VERSION) --no-header --no-annotate --quiet

# Breeding data is confidential.
export DO_NOT_TRACK := 1
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: run test lint mlflow viz bench docs lock

run: .venv/run.installed
	$(BIN)/kedro run

test: .venv/dev.installed
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# MLflow's job workers are unused here, and would need gigabytes of memory.
mlflow: .venv/run.installed
	@echo "Open http://127.0.0.1:5000/#/experiments/1/runs?workflowType=machine_learning"
	MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false $(BIN)/mlflow ui --host 127.0.0.1 --workers 1 \
		--backend-store-uri "$${MLFLOW_TRACKING_URI:-sqlite:///mlflow.db}"

viz: .venv/viz.installed
	$(BIN)/kedro viz run --host 127.0.0.1

bench: .venv/dev.installed
	$(BIN)/python -m benchmarks

docs: .venv/run.installed
	{ sed '/^| Key /,$$d' docs/settings.md; $(BIN)/fieldcast settings; } > docs/settings.new
	mv docs/settings.new docs/settings.md
	$(BIN)/python -m fieldcast.parameters.documentation

# Needs uv. Locks the latest compatible releases, such that all three files can share one environment.
lock:
	$(LOCK) --extra dev --output-file requirements/dev.txt
	$(LOCK) --constraints requirements/dev.txt --output-file requirements/run.txt
	$(LOCK) --constraints requirements/dev.txt --extra viz --output-file requirements/viz.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/%.installed: requirements/%.txt pyproject.toml | $(BIN)/pip
	@echo "Installing the locked packages into .venv. This takes a minute or two."
	$(BIN)/python -m pip install --quiet --no-deps --requirement $< --editable .
	touch $@
