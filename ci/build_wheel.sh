#!/usr/bin/env bash
# Build the source distribution, an abi3 manylinux wheel from it, and check both. Output: dist/.
source "$(dirname "$0")/common.sh"
environment packaging python3 build auditwheel abi3audit twine patchelf
PATH="$WORK/packaging/bin:$PATH"
rm -rf "$ROOT/dist" "$WORK/raw"
python -m build --quiet --outdir "$WORK/raw" "$ROOT"
auditwheel repair --strip --wheel-dir "$ROOT/dist" "$WORK"/raw/*.whl
cp "$WORK"/raw/*.tar.gz "$ROOT/dist"
auditwheel show "$ROOT"/dist/*.whl
abi3audit --strict --summary "$ROOT"/dist/*-cp311-abi3-manylinux*.whl
twine check --strict "$ROOT"/dist/*
