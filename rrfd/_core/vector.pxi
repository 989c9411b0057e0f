# The vector types of vector.h. Cython takes them for numbers, so `a += x * y` works on all lanes.

from libc.stdint cimport int32_t, uint8_t, uintptr_t

cdef extern from "vector.h" nogil:
    enum:
        LANES
        DLANES
        LANE_BITS
        PICK_REACH
        PICK_ALIGNMENT
    const bint HAS_AVX2
    const bint HAS_AVX512

    ctypedef float vfloat
    ctypedef double vdouble
    ctypedef int vint
    ctypedef float* unaliased  # C's restrict
    ctypedef void noinline_void  # the return type of a hot loop that needs all the registers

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
    vdouble dcopysign(vdouble, vdouble)
    vdouble dif_less(vdouble, vdouble, vdouble, vdouble)
    vdouble dmin(vdouble, vdouble)
    vdouble dmax(vdouble, vdouble)
    vdouble dsqrt(vdouble)
    double dlane(vdouble, int)
    double dsum(vdouble)
    bint dany_less(vdouble, vdouble)
    void dstore_int(int32_t*, vdouble)

    void prefetch(const void*)
    vint iload(const int32_t*)
    vint isplat(int32_t)
    vfloat vfrom_int(vint)
    vint vbits_of(vfloat)
    vfloat vfrom_bits(vint)
    vfloat vand(vfloat, const void*)
    vdouble dand(vdouble, const void*)
    void dadd_to(double*, vdouble, double)
    vdouble drepeat(const double*, int, vint)
    void vadd_to(double*, vfloat, double)
    vfloat vrepeat(const float*, int, vint)
    vfloat vload_first(const float*, int)
    int list_changes(const int32_t*, int32_t, int32_t*)
    vfloat vpick(const float*, vint, int)
    vfloat vzip(vfloat, vfloat, int)
    vfloat vevery_other(vfloat, vfloat, int)
    void vsum_each(vfloat*, int, float*)
    vfloat vlane_numbers()

# Tag types, in place of integer template arguments. A function that takes a `Width*` is compiled
# for one channel and for three, with sizeof(Width) that constant. The pointer is always NULL.
ctypedef struct One:
    char size[1]

ctypedef struct Two:
    char size[2]

ctypedef struct Three:
    char size[3]

ctypedef fused Width:
    One
    Three

# Code over `Lanes` is compiled for both precisions. A `Lanes*` argument only chooses between them.
ctypedef fused Lanes:
    vfloat
    vdouble

cpdef enum:
    PADDING = 8  # rows of doubles are padded by this many, which fill the widest vector

FLOAT_LANES = LANES
DOUBLE_LANES = DLANES


cdef inline int lane_count(Lanes* kind) noexcept nogil:
    return <int>LANES if Lanes is vfloat else <int>DLANES


cdef inline Lanes zero_of(Lanes* kind) noexcept nogil:
    if Lanes is vfloat:
        return vsplat(0)
    else:
        return dsplat(0)


cdef inline Lanes load_at(Lanes* kind, const void* values, Py_ssize_t at) noexcept nogil:
    if Lanes is vfloat:
        return vload(<const float*>values + at)
    else:
        return dload(<const double*>values + at)


cdef inline Lanes first_at(
    Lanes* kind, const void* values, Py_ssize_t at, int count
) noexcept nogil:
    """Load a vector of which only the first `count` lanes are needed."""
    if Lanes is vfloat:
        return vload_first(<const float*>values + at, count)
    else:
        return load_at(kind, values, at)


cdef inline Lanes repeat_at(
    Lanes* kind, const void* values, Py_ssize_t at, int count, vint index
) noexcept nogil:
    """Load `count` values, and repeat them across the lanes as `index` says."""
    if Lanes is vfloat:
        return vrepeat(<const float*>values + at, count, index)
    else:
        return drepeat(<const double*>values + at, count, index)


cdef inline Lanes and_at(Lanes* kind, Lanes a, const void* masks, Py_ssize_t at) noexcept nogil:
    """The bitwise and of `a` with the vector at masks[at]."""
    if Lanes is vfloat:
        return vand(a, <const float*>masks + at)
    else:
        return dand(a, <const double*>masks + at)


cdef inline void add_to(Lanes* kind, double* sums, Lanes a, double factor) noexcept nogil:
    """sums[lane] += factor * a[lane], in float64."""
    if Lanes is vfloat:
        vadd_to(sums, a, factor)
    else:
        dadd_to(sums, a, factor)


cdef inline vfloat first_lanes(Py_ssize_t count) noexcept nogil:
    """One in the first `count` lanes, and zero in any others."""
    return vif_less(vlane_numbers(), vsplat(count), vsplat(1), vsplat(0))


cdef inline void sum_lines(
    const float* lines, Py_ssize_t pitch, int count, Py_ssize_t width, float* out
) noexcept nogil:
    """Sum the first `width` floats of each of up to 16 lines. `out` has room for 16."""
    cdef vfloat totals[16]
    cdef Py_ssize_t x, last = (width - 1) // LANES
    cdef vfloat wanted = first_lanes(width - last * LANES)
    cdef int k
    for k in range(count):
        totals[k] = vif_less(vsplat(0), wanted, vload(lines + k * pitch + last * LANES), vsplat(0))
    for x in range(last):
        for k in range(count):
            totals[k] += vload(lines + k * pitch + x * LANES)
    vsum_each(totals, count, out)


def supported():
    """Name the instruction sets that this processor runs, the best first."""
    return ["avx512"] * bool(HAS_AVX512) + ["avx2"] * bool(HAS_AVX2) + ["baseline"]


cdef inline Py_ssize_t steps(Py_ssize_t count, Py_ssize_t unit) noexcept nogil:
    """How many steps of `unit` cover `count`: division, rounded up."""
    return (count + unit - 1) // unit


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t unit) noexcept nogil:
    return steps(count, unit) * unit


cdef inline double dot(const double* a, const double* b, Py_ssize_t count) noexcept nogil:
    """The inner product of a and b. `count` is a multiple of DLANES."""
    cdef vdouble total = dsplat(0)
    cdef Py_ssize_t i
    for i in range(count // DLANES):
        total += dload(a + i * DLANES) * dload(b + i * DLANES)
    return dsum(total)


@cython.final
cdef class Scratch:
    """Uninitialised memory that starts on a cache line and is freed with the object.

    NumPy asks for huge pages, without which a large block's page faults make threads queue.
    """

    cdef uint8_t[::1] block
    cdef void* data

    def __cinit__(self, size_t size):
        self.block = np.empty(size + 64, np.uint8)
        self.data = <void*>((<uintptr_t>&self.block[0] + 63) & ~(<uintptr_t>63))


cdef Scratch zeroed(size_t size):
    cdef Scratch memory = Scratch(size)
    memset(memory.data, 0, size)
    return memory
