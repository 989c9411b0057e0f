#!/usr/bin/env bash
# Do the three jobs from a project that depends on rrfd with no extra, outside the checkout: first
# on the last commit, installed from its git URL, and then on the wheel in dist/.
source "$(dirname "$0")/common.sh"
unset PYTHONPATH
cd "$WORK"

step "A project that depends on rrfd, installed from git"
cp -r "$ROOT/ci/downstream" downstream-source
environment downstream python3 "git+file://$ROOT" ./downstream-source mypy
downstream/bin/python -m sorter

step "The same project on the wheel, type-checked"
downstream/bin/python -m pip install -q --force-reinstall --no-deps "$ROOT"/dist/*.whl
downstream/bin/python -m sorter
downstream/bin/mypy --strict downstream-source/sorter.py
