# `make chat`, `make web` and `make test` do their own set-up in .venv. They need only Python 3.11 to 3.13.

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --disable-pip-version-check -c constraints.txt
# The chat needs the local model's libraries only when there is no Gemini key.
CHAT_NEEDS := $(if $(GOOGLE_API_KEY)$(GEMINI_API_KEY),core,local)

.PHONY: chat web test lint test-browser test-install test-model

chat: $(VENV)/.has-$(CHAT_NEEDS)
	@$(BIN)/threadframe chat --sample

web: $(VENV)/.has-web
	@$(BIN)/threadframe web

test: $(VENV)/.has-dev
	$(BIN)/python scripts/fetch_vocabulary.py
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n auto

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-browser: $(VENV)/.has-dev
	$(BIN)/python scripts/fetch_vocabulary.py
	bash scripts/with_chromium.sh $(BIN)/pytest -n auto -m browser

test-install: $(VENV)/.has-dev
	$(BIN)/pytest -m install

test-model: $(VENV)/.has-dev
	$(BIN)/pytest -m real_model

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "threadframe needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-core: EXTRAS :=
$(VENV)/.has-local: EXTRAS := [local]
$(VENV)/.has-web: EXTRAS := [web,local,providers]
$(VENV)/.has-dev: EXTRAS := [local,providers,postgres,mysql,spark,web,dev]
$(VENV)/.has-core $(VENV)/.has-local $(VENV)/.has-web $(VENV)/.has-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing threadframe's libraries in $(VENV). This takes a minute or two, once."
	$(INSTALL) --quiet -e '.$(EXTRAS)'
	@touch $@
