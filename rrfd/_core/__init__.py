"""The compiled kernels, for the best instruction set that this processor runs."""

import os
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from . import baseline

AVAILABLE = [name for name in baseline.supported() if find_spec(f"{__name__}.{name}")]
INSTRUCTION_SET = os.environ.get("RRFD_SIMD") or AVAILABLE[0]

if INSTRUCTION_SET not in AVAILABLE:
    raise ImportError(
        f"RRFD_SIMD is {INSTRUCTION_SET!r}, which this processor or this build of rrfd lacks; "
        f"unset it or choose from {', '.join(AVAILABLE)}."
    )

if TYPE_CHECKING:
    kernels = baseline
else:
    kernels = import_module(f"{__name__}.{INSTRUCTION_SET}")
