"""Fast texture classification from a few labelled images, on a CPU."""

# These cannot be imported once the main thread has ended. joblib, scikit-learn and tifffile need
# them, and a thread that outlives it may be the first to load those.
import concurrent.futures.process
import concurrent.futures.thread  # noqa: F401

import lazy_loader

__version__ = "0.1.0"

# Each name of __init__.pyi loads on first use: scikit-learn, matplotlib and Dask import slowly.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# ``from rrfd import *`` must work without the extras that these two need.
__all__ = [name for name in _names if name not in ("distributed", "plot")]
