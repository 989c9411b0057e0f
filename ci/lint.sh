#!/usr/bin/env bash
# Static checks, with the environment that ci/dev.sh makes.
source "$(dirname "$0")/common.sh"
cd "$ROOT"
PATH="${VENV:-$ROOT/.venv}/bin:$PATH"
ruff check .
ruff format --check .
cython-lint rrfd/_core/*.pyx rrfd/_core/*.pxi
mypy
python ci/check_docstrings.py
python -m mypy.stubtest --concise --mypy-config-file pyproject.toml --ignore-missing-stub rrfd._core.baseline
