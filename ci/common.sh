# Sourced by the other scripts. Everything they make goes under $WORK, outside the checkout.
set -euo pipefail
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
if [ -z "${WORK:-}" ]; then
  WORK=$(mktemp -d)
  trap 'rm -rf "$WORK"' EXIT
fi
export WORK PIP_DISABLE_PIP_VERSION_CHECK=1

step() { printf '\n== %s\n' "$*"; }

# environment NAME PYTHON PIP-ARGUMENTS...: a new virtual environment at $WORK/NAME.
environment() {
  "$2" -m venv --clear "$WORK/$1"
  "$WORK/$1/bin/python" -m pip install -q "${@:3}"
}

# build_into FOLDER PYTHON: the package, compiled with the caller's CC and CFLAGS.
build_into() {
  (cd "$ROOT" && "$2" setup.py -q build --force --build-lib "$1" --build-temp "$1.objects")
}

# run_tests COMMAND...: a pytest command, from a folder with the tests and docs but no package.
run_tests() {
  rm -rf "$WORK/suite" && mkdir "$WORK/suite"
  cp -r "$ROOT"/{tests,docs,examples,README.md,CHANGELOG.md,CITATION.cff,pyproject.toml,setup.py} "$WORK/suite"
  (cd "$WORK/suite" && RRFD_DATA="${RRFD_DATA:-$ROOT/../shared/data}" "$@")
}

# The tests that reach every kernel.
KERNEL_TESTS=(tests/radon tests/features/test_{describing,distances,local,embedding}.py
  tests/scenes/test_{pixel_features,inspection}.py)
