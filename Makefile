# Every target installs what it needs. `make help` lists them.

PYTHON ?= python3
BOARD ?= host
VENV := .venv
PY := $(VENV)/bin/python
PYTHON_READY := $(VENV)/.ready
NODE_READY := $(if $(wildcard tools/package-lock.json),tools/node_modules/.ready)
INSTALL := tools/install-packages

# Debian puts mosquitto in /usr/sbin.
export PATH := $(abspath $(VENV))/bin:$(PATH):/usr/sbin
# Many containers set this, and each of the tests' thousands of programs then compiles itself anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help setup demo check test lint format kat bench bench-avr bench-pico compare measure reproduce soak load workspace clean

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1\t\2/p' Makefile | expand -t 12

$(PYTHON_READY): tools/requirements.txt pyproject.toml
	@$(INSTALL) host
	$(PYTHON) -m venv $(VENV)
	$(PY) -m pip install -q --disable-pip-version-check -r tools/requirements.txt
	$(PY) -m pip install -q --disable-pip-version-check --no-deps --no-build-isolation -e .
	@touch $@

tools/node_modules/.ready: tools/package-lock.json
	@$(INSTALL) node
	cd tools && npm ci --no-audit --no-fund --loglevel=error
	@touch $@

setup: $(PYTHON_READY) $(NODE_READY) ## Install everything that development needs
	@$(INSTALL) host test arm avr zephyr

demo: $(PYTHON_READY) $(if $(filter rpi_pico avr,$(BOARD)),$(NODE_READY)) ## Run the whole stack on loopback; BOARD=host, native_sim, rpi_pico or avr
	@$(INSTALL) host $(filter avr,$(BOARD)) $(if $(filter-out host avr,$(BOARD)),arm zephyr)
	@$(PY) -m tools.demo --board $(BOARD) $(ARGS)

check: setup ## Run the quick linters, and the tests that need no firmware or server but Mosquitto
	@$(PY) -m tools.lint --no-tidy
	@$(PY) -m pytest -q --quick --numprocesses=4 --dist=loadfile $(ARGS)

test: setup ## Run every test; ARGS go to pytest
	@$(PY) -m pytest -q --numprocesses=auto --maxprocesses=4 --dist=loadfile $(ARGS)

lint: setup ## Run the linters and type checkers
	@$(PY) -m tools.lint $(ARGS)

format: setup ## Reformat the source
	@$(PY) -m tools.lint --format

kat: setup ## Run the vectors in VECTORS=DIR through every backend
	@$(PY) -m tools.kat "$(VECTORS)" $(ARGS)

bench: setup ## Count Cortex-M0+ cycles, stack and code into build/bench/
	@$(PY) -m tools.bench.crypto $(ARGS)

bench-avr: setup ## Count cycles, stack and code on an 8-bit AVR into build/bench/avr.csv
	@$(PY) -m tools.bench.avr.bench $(ARGS)

bench-pico: setup ## Measure the firmware's latency and drain rate on the virtual Pico
	@$(PY) -m tools.bench.pico.bench $(ARGS)

# Without a toolchain there is still a table, which names what is missing.
compare: $(PYTHON_READY) ## Measure five post-quantum families, ECC and RSA on two cores, into build/compare/
	@$(INSTALL) host arm compare || true
	@$(PY) -m tools.studies.compare $(ARGS)

measure: $(PYTHON_READY) $(if $(filter rpi_pico,$(BOARD)),$(NODE_READY)) ## Measure latency, size and throughput into build/measure/; BOARD=host, native_sim or rpi_pico
	@$(INSTALL) host $(if $(filter-out host,$(BOARD)),arm zephyr)
	@$(PY) -m tools.measure --board $(BOARD) $(ARGS)

reproduce: setup ## Set four papers' tables beside ours, in build/reproduce/papers.md
	@$(PY) -m tools.studies.reproduce $(ARGS)

soak: setup ## Run the long fault tests and print their counts; SUITE=NAME picks one
	@$(PY) -m tools.soak $(SUITE) $(ARGS)

load: setup ## Load the subscriber with simulated devices, and print each figure beside its baseline
	@$(PY) -m tools.bench.load $(ARGS)

workspace: $(PYTHON_READY) ## Make the parent folder a west workspace, and download Zephyr into it; WITH=infineon or stm32 adds drivers, and peers other cryptography
	test -d ../.west || west init -l .
	@for group in $(WITH); do \
		filter=$$(west config manifest.group-filter 2>/dev/null); \
		west config manifest.group-filter -- "$${filter:+$$filter,}+$$group"; \
	done
	west update --narrow --fetch-opt=--depth=1

clean: ## Remove build output
	rm -rf build
