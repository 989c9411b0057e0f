#!/usr/bin/env bash
# Test the wheel in dist/ in clean environments. Needs micromamba and qemu-user.
source "$(dirname "$0")/common.sh"
WHEEL=$(echo "$ROOT"/dist/*.whl)

step "The wheel with the oldest declared dependencies"
python3 - "$ROOT/pyproject.toml" > "$WORK/oldest.txt" <<'PYTHON'
import re, sys, tomllib
with open(sys.argv[1], "rb") as file:
    project = tomllib.load(file)["project"]
extras = [project["optional-dependencies"][name] for name in ("demo", "plot", "distributed", "test")]
for need in sum(extras, project["dependencies"]):
    if not need.startswith("rrfd["):
        name, version = need.split(">=")
        print(re.sub(r"\[.*\]", "", name), version, sep="==")  # a constraint may name no extra
PYTHON
environment oldest python3 --constraint "$WORK/oldest.txt" "$WHEEL[test]"
run_tests "$WORK/oldest/bin/python" -m pytest -q

step "The wheel on a processor without AVX"
nehalem=(env -u OPENBLAS_CORETYPE qemu-x86_64 -cpu Nehalem "$WORK/oldest/bin/python")
run_tests "${nehalem[@]}" -c "from rrfd import _core; assert _core.AVAILABLE == ['baseline']"
run_tests "${nehalem[@]}" -m pytest -q "${KERNEL_TESTS[@]}" -k "baseline"

step "The wheel on a newer Python, with the newest dependencies"
micromamba create -q -y -p "$WORK/python-3.14" -c conda-forge python=3.14 python-gil
environment newest "$WORK/python-3.14/bin/python" "$WHEEL[test]"
run_tests "$WORK/newest/bin/python" -m pytest -q

"$ROOT/ci/test_downstream.sh"
