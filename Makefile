# Every target installs what it needs into .venv, at the versions in constraints.txt.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
INSTALL := "$(BIN)/pip" install --constraint constraints.txt --editable

.PHONY: demo test examples lint install install-dev pins

demo: install
	"$(BIN)/pseudosim" demo

test: install-dev
	"$(BIN)/pytest" --numprocesses auto --maxprocesses 4 --dist loadscope

# PAGES=docs/scoring.md runs only that page's.
examples: install
	"$(BIN)/pseudosim" demo --small --home build/small-demo
	"$(BIN)/python" tests/manual/run_examples.py build/small-demo $(PAGES)

# mypy and import-linter cannot see resources/ and sensors/ inside pseudosim_assets, so links put them there.
lint: install-dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	rm -rf build/lint && mkdir -p build/lint/pseudosim_assets
	cd build/lint && ln -s ../../pseudosim ../../pyproject.toml .
	cd build/lint/pseudosim_assets && ln -s ../../../pseudosim_assets/* ../../../resources ../../../sensors .
	cd build/lint && "$(BIN)/lint-imports" --no-cache
	cd build/lint && "$(BIN)/mypy" --cache-dir ../../.mypy_cache pseudosim pseudosim_assets ../../examples

install: .venv/.installed
install-dev: .venv/.installed-dev

.venv/bin/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("This needs Python 3.11+: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | .venv/bin/pip
	$(INSTALL) .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | .venv/bin/pip
	$(INSTALL) '.[dev]'
	touch $@ .venv/.installed

# Pins what .venv holds now. Local versions, such as torch's +cpu, are left to the machine.
pins:
	"$(BIN)/pip" list --format freeze --exclude-editable --exclude pip | sed 's/+.*//' > constraints.txt
