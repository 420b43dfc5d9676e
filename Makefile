PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test test-servers lint constraints

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "pdlab needs Python 3.11 or later")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/pdlab run demo

test: install
	$(BIN)/pytest -n 2 --dist loadgroup -m "not servers"

test-servers: install
	$(BIN)/pytest -n 2 --dist loadgroup -m servers

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pin what is installed now.
constraints:
	$(BIN)/python -m pip list --format freeze --exclude pdlab --exclude pip --exclude setuptools > constraints.txt
