"""Compile the kernels once for each instruction set. Metadata is in pyproject.toml."""

import os
import re
import sysconfig
from glob import glob

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

AVX2 = ["-mavx2", "-mfma"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq", "-mprefer-vector-width=512"]

# Free-threaded Python has no stable ABI yet.
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")
# These free the vectoriser without changing any result, unlike -ffast-math.
GNU_FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-strict-aliasing", "-fno-wrapv"]


def architectures() -> set[str]:
    """The processors to compile for. Only macOS builds for several at once."""
    platform = sysconfig.get_platform()  # it follows cross builds, but not ARCHFLAGS
    chosen = re.findall(r"-arch\s+(\S+)", os.environ.get("ARCHFLAGS", ""))
    if chosen and platform.startswith("macosx"):
        return set(chosen)
    machine = platform.rpartition("-")[2]
    return {"arm64", "x86_64"} if machine == "universal2" else {machine}


def instruction_sets() -> dict[str, list[str]]:
    """The compiler's flags for each module of kernels."""
    targets = architectures()
    if "x86_64" not in targets:  # or Windows, whose one-lane kernels have no wider form
        return {"baseline": []}
    # An arm64 slice gets no x86 flag, so its modules are copies of baseline. It never chooses them.
    only_x86 = ["-Xarch_x86_64"] if len(targets) > 1 else []
    return {
        name: [word for flag in flags for word in (*only_x86, flag)]
        for name, flags in (("baseline", []), ("avx2", AVX2), ("avx512", AVX512))
    }


class BuildKernels(build_ext):
    def build_extensions(self) -> None:
        if self.compiler.compiler_type != "msvc":
            for extension in self.extensions:
                extension.extra_compile_args += GNU_FLAGS
        self.parallel = os.cpu_count()
        super().build_extensions()


setup(
    ext_modules=cythonize(
        [
            Extension(
                f"rrfd._core.{name}",
                [f"rrfd/_core/{name}.pyx"],
                include_dirs=["rrfd/_core"],
                depends=["rrfd/_core/vector.h", *sorted(glob("rrfd/_core/*.pxi"))],
                extra_compile_args=flags,
                define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
                py_limited_api=STABLE_ABI,
            )
            for name, flags in instruction_sets().items()
        ],
        build_dir="build",
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
            "infer_types": True,
            "cpow": True,
            "auto_pickle": False,
            "freethreading_compatible": True,
        },
    ),
    cmdclass={"build_ext": BuildKernels},
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if STABLE_ABI else {},
)
