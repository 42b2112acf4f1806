PYTHON ?= python3
VENV ?= .venv
EXTRA ?= test
RESULTS ?= results
BIN = $(VENV)/bin

.PHONY: demo test test-fast test-deployed lint bench bench-deployed

demo: $(VENV)/.demo
	$(BIN)/xlogic demo

test: $(VENV)/.$(EXTRA)
	$(BIN)/python -m pytest -q -n auto --dist loadfile $(TESTS)

# The solvers against brute force, and the stored samples. It takes under a minute once the solver is compiled.
test-fast:
	$(MAKE) test TESTS="tests/oracle tests/test_search.py tests/test_stored.py tests/test_worked_examples.py"

# Models from third-party libraries, which join the others in the same environment.
test-deployed: $(VENV)/.deployed
	$(BIN)/python -m pytest -q -n auto --dist loadfile tests/deployed

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One peer needs Python 3.12.
bench:
	$(MAKE) VENV=.venv-bench PYTHON=python3.12 .venv-bench/.bench
	.venv-bench/bin/python -m benchmarks $(DATA) $(RESULTS)

bench-deployed: $(VENV)/.deployed
	$(BIN)/python -m benchmarks $(DATA) $(RESULTS) --only deployed

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Installs the project with the extra of that name.
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
