#!/usr/bin/env bash
# Run a command in .venv, first making it and compiling the package in place if they are stale.
#   ci/dev.sh rrfd demo        ci/dev.sh pytest        EXTRAS=benchmark ci/dev.sh python ...
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
venv=${VENV:-$root/.venv}
extras=${EXTRAS:-test,lint,docs}
stamp=$venv/installed-$extras
sources=("$root"/{pyproject.toml,setup.py} "$root"/rrfd/_core/*.{pyx,pxi,h})

if [ ! -e "$stamp" ] || [ -n "$(find "${sources[@]}" -newer "$stamp")" ]; then
  echo "Installing rrfd[$extras] into $venv; this takes a minute or two." >&2
  [ -d "$venv" ] || "${PYTHON:-python3}" -m venv "$venv"
  "$venv/bin/python" -m pip install -q --disable-pip-version-check --editable "$root[$extras]"
  touch "$stamp"
fi
PATH="$venv/bin:$PATH" exec "$@"
