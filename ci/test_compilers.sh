#!/usr/bin/env bash
# The kernels under other compilers, sanitizers and processors, with ci/dev.sh's environment.
# Needs clang, gcc-aarch64-linux-gnu, mmdebstrap, qemu-user and micromamba.
source "$(dirname "$0")/common.sh"
PYTHON="${VENV:-$ROOT/.venv}/bin/python"

# test_build NAME COMMAND...: the kernel tests on the package in $WORK/NAME.
test_build() {
  export PYTHONPATH="$WORK/$1"
  run_tests "${@:2}" -c "import rrfd; assert rrfd.__file__.startswith('$WORK/$1')"
  run_tests "${@:2}" -m pytest -q "${KERNEL_TESTS[@]}" "${MORE[@]}"
  unset PYTHONPATH
}

step "clang"
MORE=()
CC=clang build_into "$WORK/clang" "$PYTHON"
test_build clang "$PYTHON"

step "A compiler with no vector extension"
CFLAGS=-DRRFD_SCALAR build_into "$WORK/scalar" "$PYTHON"
(cd "$WORK/scalar" && "$PYTHON" -c "from rrfd._core import kernels; assert kernels.FLOAT_LANES == 1")
test_build scalar "$PYTHON"

step "AddressSanitizer and UndefinedBehaviorSanitizer"
MORE=(tests/features/test_{properties,degenerate}.py tests/scenes)
CFLAGS="-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all" \
  build_into "$WORK/sanitized" "$PYTHON"
grep -q __asan_report "$WORK"/sanitized/rrfd/_core/baseline.*.so
test_build sanitized env ASAN_OPTIONS=detect_leaks=0 \
  LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" "$PYTHON"

step "aarch64, cross-compiled and emulated"
MORE=(-k "test_kernel_ or josephs or local_key_agrees or logarithm or test_pixel_features or test_inspection")
mmdebstrap --quiet --variant=extract --architectures=arm64 --include=python3,libpython3-dev,libstdc++6 \
  bookworm "$WORK/arm64" /etc/apt/sources.list.d/debian.sources
CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared" _PYTHON_HOST_PLATFORM=linux-aarch64 \
  CFLAGS="-I$WORK/arm64/usr/include/python3.11 -idirafter $WORK/arm64/usr/include" \
  build_into "$WORK/aarch64" "$PYTHON"
"$PYTHON" -m pip install -q --target "$WORK/aarch64" --python-version 3.11 --only-binary :all: \
  --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
  numpy scipy pillow joblib threadpoolctl lazy-loader pytest hypothesis
test_build aarch64 env -u OPENBLAS_CORETYPE qemu-aarch64 -cpu cortex-a72 -L "$WORK/arm64" "$WORK/arm64/usr/bin/python3.11"

step "Free-threaded Python"
MORE=(tests/utils/test_threads.py)
micromamba create -q -y -p "$WORK/python-3.14t" -c conda-forge python-freethreading=3.14
environment threaded-environment "$WORK/python-3.14t/bin/python" \
  setuptools Cython numpy scipy scikit-learn pillow tqdm lazy-loader pytest hypothesis
CC=gcc build_into "$WORK/threaded" "$WORK/threaded-environment/bin/python"
(cd "$WORK/threaded" && "$WORK/threaded-environment/bin/python" -c "import rrfd, sys; assert not sys._is_gil_enabled()")
test_build threaded "$WORK/threaded-environment/bin/python"
