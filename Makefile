PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
UV := $(BIN)/uv

.PHONY: install demo test lint lock proto kafka

install: $(VENV)/installed

$(UV):
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet uv

# uv links packages from its cache, so torch is downloaded once per machine.
$(VENV)/installed: requirements.txt pyproject.toml | $(UV)
	$(UV) pip install --quiet --python $(BIN)/python -r requirements.txt -e .
	touch $@

demo: install
	$(BIN)/selid demo

test: install
	$(BIN)/pytest $(PYTEST_ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint proto

lock: | $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra train --group dev --group bench pyproject.toml -o requirements.txt

proto: install
	$(BIN)/python -m grpc_tools.protoc -Iproto --python_out=services --pyi_out=services proto/selid/v1/*.proto

kafka: install
	$(BIN)/python -m tests.broker
