PYTHON ?= python3
BIN := .venv/bin

# The tests start many processes, and each would compile Shoal's source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-long lint bench

demo: .venv/.installed
	$(BIN)/python examples/make_data.py
	$(BIN)/shoal run config/shape.toml
	$(BIN)/shoal report load-shapes -o load-shapes.html

test: .venv/.installed-dev
	$(BIN)/pytest -q -rfEs -n 2 --dist loadgroup -m 'not long'
	@# BLAS rounds differently on each kind of processor, so what must not change is tested on a second kind.
	kernel=$$($(BIN)/python tests/second_blas.py) && if [ -n "$$kernel" ]; then \
	  OPENBLAS_CORETYPE=$$kernel $(BIN)/pytest -q -n 2 -m invariance tests/methods tests/numerics; fi

test-long: .venv/.installed-dev
	$(BIN)/pytest -q -n 2 --dist loadgroup -m long tests/system tests/pipeline

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# aeon and claspy pin older NumPy, numba and scikit-learn than they need, so they go in without their pins.
bench: .venv/.installed-bench
	$(BIN)/pip install -q --no-deps aeon claspy
	$(BIN)/python -m benchmarks $(if $(DATA),--data $(DATA)) $(SUITES)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

# Compiling every module would take longer than the rest of the install, and most are never imported.
.venv/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q --no-compile -e '.[$*]'
	touch $@
