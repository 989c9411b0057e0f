"""What this installation runs on."""

import platform
from importlib.metadata import version

from .. import __version__
from .._core import AVAILABLE, INSTRUCTION_SET, kernels
from .threads import thread_count


def show_config() -> None:
    """Print the instruction set, the threads, the BLAS libraries and the versions in use.

    Include its output in a report of a fault or of a timing.
    """
    from threadpoolctl import threadpool_info

    lanes = kernels.FLOAT_LANES
    print(f"rrfd: {__version__}")
    print(f"instruction set: {INSTRUCTION_SET}, {lanes} lanes (of {', '.join(AVAILABLE)})")
    print(f"threads: {thread_count()}")
    for blas in threadpool_info():
        if blas["user_api"] == "blas":
            print(f"BLAS: {blas['internal_api']} {blas['version']} {blas.get('architecture', '')}")
    print(f"Python: {platform.python_version()} on {platform.platform()}")
    for name in ("numpy", "scipy", "scikit-learn", "pillow"):
        print(f"{name}: {version(name)}")
