# All kernels. baseline.pyx, avx2.pyx and avx512.pyx each compile this for one instruction set.

cimport cython
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy, memset

import numpy as np

include "vector.pxi"
include "pixels.pxi"
include "radon.pxi"
include "segments.pxi"
include "pairs.pxi"
include "moments.pxi"
include "gaussians.pxi"
include "distance.pxi"
include "pyramid.pxi"
include "pools.pxi"
include "values.pxi"
include "local.pxi"
include "logarithm.pxi"
include "products.pxi"
include "thumbnails.pxi"
include "network.pxi"
include "planes.pxi"
include "grids.pxi"
include "surroundings.pxi"
include "strangeness.pxi"
include "votes.pxi"
include "filters.pxi"
include "brightness.pxi"
