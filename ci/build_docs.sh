#!/usr/bin/env bash
# Build the manual, with a reference from the docstrings, into site/. Any warning is an error.
source "$(dirname "$0")/common.sh"
cd "$ROOT"

# Sphinx gets a copy in the checkout's layout, so that the links that work on a git host work there.
rm -rf site "$WORK/manual" && mkdir "$WORK/manual"
cp -R docs examples tests CHANGELOG.md CITATION.cff "$WORK/manual"
cp README.md "$WORK/manual/index.md"

ci/dev.sh python -m sphinx --quiet --fail-on-warning --fresh-env \
  --conf-dir docs/sphinx --doctree-dir "$WORK/doctrees" "$WORK/manual" site
echo "The manual is at $ROOT/site/index.html"
