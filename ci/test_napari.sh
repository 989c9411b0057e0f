#!/usr/bin/env bash
# Test the napari plugin of the wheel in dist/ in the real viewer. Needs xvfb, Mesa and Qt's X
# libraries, which .ci/run installs.
source "$(dirname "$0")/common.sh"
WHEEL=$(echo "$ROOT"/dist/*.whl)

# test_plugin PIP-ARGUMENTS...
test_plugin() {
  environment napari python3 "$@" "$WHEEL[napari,plot,distributed]" pytest pytest-qt hypothesis
  (cd "$WORK" && napari/bin/npe2 validate --imports rrfd | grep "valid!")
  run_tests xvfb-run --auto-servernum --server-args="-screen 0 1600x1000x24" \
    "$WORK/napari/bin/python" -m pytest -q -rs --junitxml="$WORK/napari.xml" tests/napari_plugin
  grep -q ' skipped="0"' "$WORK/napari.xml" || { echo "Tests were skipped." >&2 && exit 1; }
}

step "The plugin with the newest napari"
test_plugin

step "The plugin with the oldest versions that its extra declares"
sed -n 's/^napari = //p' "$ROOT/pyproject.toml" | grep -o '"[^"]*"' |
  sed 's/"//g; s/\[.*\]//; s/>=/==/' > "$WORK/oldest-napari.txt"
test_plugin --constraint "$WORK/oldest-napari.txt"
