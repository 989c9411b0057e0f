import os
import sys
from importlib import import_module
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from rrfd import _core
from rrfd._radon.plan import plans

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("RRFD_EXAMPLES", 40)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def use_kernels():
    """A function that switches every module to the kernels of one instruction set."""

    def use(name):
        for module_name, module in list(sys.modules.items()):
            if module_name.startswith("rrfd.") and "kernels" in vars(module):
                module.kernels = import_module(f"rrfd._core.{name}")
        plans.clear()

    yield use
    use(_core.INSTRUCTION_SET)  # also in the modules that were first imported meanwhile


@pytest.fixture(params=_core.AVAILABLE)
def instruction_set(request, use_kernels):
    use_kernels(request.param)
    return request.param


@pytest.fixture(scope="session")
def data():
    """The folder of real texture sets, which is not part of the project."""
    folder = Path(os.environ.get("RRFD_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set RRFD_DATA to the folder of real texture sets")
    return folder
