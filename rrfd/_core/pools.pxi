# The pooled key: how aligned a texture is within pools of about 8 × 8 pixels, and over many.
#
# A direction θ is kept as e^(2iθ) and e^(4iθ), times the root of its magnitude. Their mean is long
# where lines are parallel or, for the second, at right angles too. Its length ignores rotation.

from libc.math cimport sqrtf

cpdef enum:
    POOL_SIDE = 8
    # At each level: the gradient's e^(2iθ) and e^(4iθ), then the saddle's, as pairs of floats.
    PHASORS = 4
    PER_POOL_LEVEL = 6  # slope, pit, peak, parallel, square, and agreement with the next level
    POOL_VALUES = LEVELS * PER_POOL_LEVEL  # with the constant one, as the last level has no next
    PHASOR_SUMS = LEVELS * PHASORS * 2

cdef enum:
    # What is summed over a pool: the pixels, then for each level three values and the phasors.
    LEVEL_FIELDS = 3 + 2 * PHASORS
    FIELDS = 1 + LEVELS * LEVEL_FIELDS
    FIELDS_AT_ONCE = 15  # which divides FIELDS
    POOL_PITCH = 32  # POOL_VALUES, in whole vectors of any width

ctypedef struct Pools:
    const int64_t* ys
    const int64_t* xs
    Py_ssize_t rows, columns
    float* sums  # (rows, columns, FIELDS)
    float* running  # (FIELDS, pitch): each column's sums over the current row of pools
    Py_ssize_t pitch
    float* energies  # if not NULL, the same for the gradient's and the saddle's e^(2iθ) × energy


def pool_value_names():
    """Name the values that `pool_values` makes."""
    names = ["one"]
    for level in range(LEVELS):
        for name in ("slope", "pit", "peak", "parallel", "square", "agreement"):
            names.append(f"{name}{level}")
    return tuple(names[:POOL_VALUES])


def pooled_count():
    """The length of a pooled key: the phasors' sums, then the triangle of products."""
    return PHASOR_SUMS + triangle(POOL_VALUES, 0)


cdef inline void accumulate(float* running, vfloat value) noexcept nogil:
    vstore(running, vload(running) + value)


cdef inline void add_phasors(
    vfloat* sums, vfloat cos, vfloat sin, vfloat length, vfloat weight
) noexcept nogil:
    """Add the direction of (cos, sin), and twice that direction, each at the length `weight`."""
    cdef vfloat inverse = vsplat(1) / (length + vsplat(1e-30))
    cos, sin = cos * inverse, sin * inverse
    cdef vfloat along = weight * cos, across = weight * sin
    sums[0] += along
    sums[1] += across
    sums[2] += along * cos - across * sin
    sums[3] += along * (sin + sin)


cdef void close_pools(Pools* p, Py_ssize_t row, Py_ssize_t left, Py_ssize_t right) noexcept nogil:
    """Move the running sums of the columns from left to right into their pools in this row."""
    cdef Py_ssize_t j, k, part, start, width
    cdef float found[16]
    cdef float* out
    for j in range(p.columns):
        start = max(p.xs[j], left)
        width = min(p.xs[j + 1], right) - start
        for part in range(FIELDS // FIELDS_AT_ONCE if width > 0 else 0):
            sum_lines(
                p.running + part * FIELDS_AT_ONCE * p.pitch + start - left, p.pitch,
                FIELDS_AT_ONCE, width, found,
            )
            out = p.sums + (row * p.columns + j) * FIELDS + part * FIELDS_AT_ONCE
            for k in range(FIELDS_AT_ONCE):
                out[k] += found[k]
    memset(p.running, 0, FIELDS * p.pitch * sizeof(float))


cdef void pool_values(const float* sums, float* values) noexcept nogil:
    """A pool's values, from its sums."""
    cdef float share = 1 / sums[0]
    cdef const float* own
    cdef const float* coarser
    cdef float* out
    cdef int level
    values[0] = 1
    for level in range(LEVELS):
        own, out = sums + 1 + level * LEVEL_FIELDS, values + 1 + level * PER_POOL_LEVEL
        out[0], out[1], out[2] = own[0] * share, own[1] * share, own[2] * share
        out[3] = sqrtf(own[3] * own[3] + own[4] * own[4]) * share
        out[4] = sqrtf(own[5] * own[5] + own[6] * own[6]) * share
        if level + 1 < LEVELS:
            coarser = own + <int>LEVEL_FIELDS
            out[5] = share * (own[3] * coarser[3] + own[4] * coarser[4]) / (
                sqrtf(own[0] * coarser[0]) + <float>1e-30
            )


cdef inline Py_ssize_t first_pool(const int64_t* cuts, Py_ssize_t j, int64_t at) noexcept nogil:
    """The pool that holds the pixel `at`, looking from pool j onwards."""
    while cuts[j + 1] <= at:
        j += 1
    return j


cdef inline float share_within(
    const int64_t* cuts, Py_ssize_t j, int64_t start, int64_t stop
) noexcept nogil:
    return <float>(min(cuts[j + 1], stop) - max(cuts[j], start)) / (cuts[j + 1] - cuts[j])


cdef void add_pool(const float* sums, float weight, float* products, double* key) noexcept nogil:
    """Add a share of one pool's phasors to a pooled key, and of its values' products to those."""
    cdef float values[POOL_PITCH]
    cdef int a, b, level
    for level in range(LEVELS):
        for a in range(2 * PHASORS):
            key[2 * PHASORS * level + a] += weight * sums[4 + level * LEVEL_FIELDS + a]
    memset(values, 0, sizeof(values))
    pool_values(sums, values)
    for a in range(POOL_VALUES):
        for b in range(steps(a + 1, LANES)):
            accumulate(
                products + a * POOL_PITCH + b * LANES,
                vsplat(weight * sums[0] * values[a]) * vload(values + b * LANES),
            )


cdef void move_products(float* products, double* key) noexcept nogil:
    cdef int a, b
    key += <int>PHASOR_SUMS
    for a in range(POOL_VALUES):
        for b in range(a + 1):
            key[b] += products[a * POOL_PITCH + b]
        key += a + 1
    memset(products, 0, 4 * POOL_VALUES * POOL_PITCH)


cdef void sum_pools(
    const Pools* p, const int64_t[::1] ys, const int64_t[::1] xs, double* out, Py_ssize_t size
) noexcept nogil:
    """Add each pool to the cells that it overlaps. Their pooled keys lie `size` values apart."""
    cdef float products[POOL_VALUES * POOL_PITCH]
    cdef Py_ssize_t row, column, i, j, top = 0, left, waiting = 0
    cdef const float* sums
    cdef float share
    memset(products, 0, sizeof(products))
    for row in range(ys.shape[0] - 1):
        top, left = first_pool(p.ys, top, ys[row]), 0
        for column in range(xs.shape[0] - 1):
            left = first_pool(p.xs, left, xs[column])
            for i in range(top, first_pool(p.ys, top, ys[row + 1] - 1) + 1):
                if waiting >= 16:  # float32 would round longer sums
                    move_products(products, out)
                    waiting = 0
                for j in range(left, first_pool(p.xs, left, xs[column + 1] - 1) + 1):
                    sums = p.sums + (i * p.columns + j) * FIELDS
                    share = share_within(p.ys, i, ys[row], ys[row + 1])
                    share *= share_within(p.xs, j, xs[column], xs[column + 1])
                    if sums[0] != 0:
                        add_pool(sums, share, products, out)
                        waiting += 1
            move_products(products, out)
            out, waiting = out + size, 0


cdef void restore_pooled_units(double* key, double unit) noexcept nogil:
    """Undo the image's scaling. Every value but the constant one is a root."""
    cdef int a, b
    for a in range(PHASOR_SUMS):
        key[a] *= sqrt(unit)
    for a in range(1, POOL_VALUES):
        for b in range(a + 1):
            key[PHASOR_SUMS + triangle(a, b)] *= unit if b else sqrt(unit)
