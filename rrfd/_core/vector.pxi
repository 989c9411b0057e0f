# The vector types of vector.h. Cython takes them for numbers, so `a += x * y` works on all lanes.

from libc.stdint cimport int32_t, uintptr_t
from libc.stdlib cimport free, malloc

cdef extern from "vector.h" nogil:
    enum:
        LANES
        DLANES
    const bint HAS_AVX2
    const bint HAS_AVX512

    ctypedef float vfloat
    ctypedef double vdouble
    ctypedef int vint
    ctypedef float* unaliased

    vfloat vload(const float*)
    void vstore(float*, vfloat)
    vfloat vsplat(float)
    vfloat vabs(vfloat)
    vfloat vcopysign(vfloat, vfloat)
    vfloat vif_less(vfloat, vfloat, vfloat, vfloat)
    vfloat vmin(vfloat, vfloat)
    vfloat vmax(vfloat, vfloat)
    vfloat vsqrt(vfloat)
    float vlane(vfloat, int)
    float vsum(vfloat)
    bint vany_less(vfloat, vfloat)

    vdouble dload(const double*)
    void dstore(double*, vdouble)
    vdouble dsplat(double)
    vdouble dabs(vdouble)
    vdouble dif_less(vdouble, vdouble, vdouble, vdouble)
    vdouble dmin(vdouble, vdouble)
    vdouble dmax(vdouble, vdouble)
    vdouble dsqrt(vdouble)
    double dlane(vdouble, int)
    double dsum(vdouble)
    bint dany_less(vdouble, vdouble)
    void dstore_int(int32_t*, vdouble)

    vint iload(const int32_t*)
    vint isplat(int32_t)
    vfloat vfrom_int(vint)
    vfloat vand(vfloat, vint)
    void vadd_to(double*, vfloat, double)
    vfloat vrepeat(const float*, vint)
    vfloat vpick(const float*, vint)
    vfloat vzip(vfloat, vfloat, int)

# A function that takes a `Width*` is compiled once for each width, with sizeof(Width) a constant.
ctypedef struct One:
    char size[1]

ctypedef struct Three:
    char size[3]

ctypedef fused Width:
    One
    Three

FLOAT_LANES = LANES


def supported():
    """Name the instruction sets that this processor runs, the best first."""
    return ["avx512"] * bool(HAS_AVX512) + ["avx2"] * bool(HAS_AVX2) + ["baseline"]


cdef inline Py_ssize_t steps(Py_ssize_t count, Py_ssize_t unit) noexcept nogil:
    return (count + unit - 1) // unit


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t unit) noexcept nogil:
    return steps(count, unit) * unit


cdef inline double dot(const double* a, const double* b, Py_ssize_t count) noexcept nogil:
    """`count` is a multiple of DLANES."""
    cdef vdouble total = dsplat(0)
    cdef Py_ssize_t i
    for i in range(count // DLANES):
        total += dload(a + i * DLANES) * dload(b + i * DLANES)
    return dsum(total)


cdef class Scratch:
    """Uninitialised memory that starts on a cache line and is freed with the object."""

    cdef void* block
    cdef void* data

    def __cinit__(self, size_t size):
        self.block = malloc(size + 64)
        if self.block == NULL:
            raise MemoryError
        self.data = <void*>((<uintptr_t>self.block + 63) & ~(<uintptr_t>63))

    def __dealloc__(self):
        free(self.block)
