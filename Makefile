PYTHON ?= python3
NEWEST_PYTHON ?= python3.15
BIN := .venv/bin
INSTALLED := .venv/.installed
SMOKE ?= tests/flows/smoke.py tests/test_internals.py tests/test_stored.py tests/tasks/test_history.py \
	tests/core/data/test_summaries.py tests/core/data/test_openml.py tests/core/molecules/test_chemistry.py \
	tests/core/saving/test_models.py::test_the_other_regressors

.PHONY: install demo docs test test-servers test-lowest test-newest lint constraints

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "pdlab needs Python 3.11 or later")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/pdlab run demo

docs: install
	$(BIN)/python scripts/reference.py
	$(BIN)/mkdocs build

test: install
	$(BIN)/pytest -n 2 --dist loadgroup -m "not servers"

test-servers: install
	$(BIN)/pytest -n 2 --dist loadgroup -m servers

# Each makes an environment of its own under build/, without constraints.txt, and runs SMOKE in it.
test-lowest:
	mkdir -p build
	grep -oE '"[a-z][][a-z0-9-]*>=[0-9.]+' pyproject.toml | sed -E 's/"//; s/\[.*\]//; s/>=/==/' > build/lowest.txt
	$(call smoke,lowest,$(PYTHON),--constraint build/lowest.txt)

test-newest:
	$(call smoke,newest,$(NEWEST_PYTHON))

define smoke
	$(2) -m venv --clear build/$(1)
	build/$(1)/bin/python -m pip install --quiet uv
	build/$(1)/bin/uv pip install --quiet --python build/$(1) $(3) --editable '.[chem,s3]' pytest pytest-xdist hypothesis openpyxl xlwt
	build/$(1)/bin/pytest $(SMOKE)
endef

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pin what is installed now.
constraints:
	$(BIN)/python -m pip list --format freeze --exclude pdlab --exclude pip --exclude setuptools > constraints.txt
