# The logarithm of [[1, μᵀ], [μ, Σ + μμᵀ]], with different Gaussians in the lanes.
#
# The matrix is F Fᵀ for its Cholesky factor F. Jacobi rotations make F's columns orthogonal; their
# directions are then the eigenvectors and their squared lengths the eigenvalues. Working on F,
# whose condition is the root of the matrix's, is what lets float32 suffice.

from libc.math cimport logf

cdef enum:
    MAX_SWEEPS = 24


cdef void load_gaussian(
    const double* sums, const int64_t* picks, const double* factors, const double* shifts, int size,
    double ridge, float* lane,
) noexcept nogil:
    """Write μ into column 0 and Σ below the diagonal of the rest, from sums of products."""
    cdef double mean[MAX_VALUES]
    cdef double share = 1 / sums[0] if sums[0] > 0 else 0
    cdef const double* row
    cdef int a, b
    lane[0] = 1
    for a in range(1, size):
        row = sums + triangle(picks[a], 0)
        mean[a] = row[0] * share
        lane[a * LANES] = <float>((mean[a] + shifts[picks[a]]) * factors[picks[a]])
        for b in range(1, a + 1):
            lane[(b * size + a) * LANES] = <float>(
                (row[picks[b]] * share - mean[a] * mean[b]) * factors[picks[a]] * factors[picks[b]]
            )
        lane[(a * size + a) * LANES] = max(lane[(a * size + a) * LANES], 0) + <float>ridge


cdef void factorise(vfloat* columns, int size, float ridge) noexcept nogil:
    """Replace Σ by its Cholesky factor in place, which with column 0 makes F."""
    cdef vfloat* column
    cdef vfloat weight
    cdef int a, b, k
    for k in range(1, size):
        column = columns + k * size
        for a in range(k):
            column[a] = vsplat(0)
        # The ridge bounds every pivot from below; rounding in the sums must not undo that.
        weight = vsplat(1) / vsqrt(vmax(column[k], vsplat(ridge)))
        for a in range(k + 1, size):
            # Likewise, an entry's square may not exceed the variance that remains in its row.
            column[a] = vcopysign(
                vmin(vabs(column[a] * weight), vsqrt(vabs(columns[a * size + a]))), column[a]
            )
        column[k] = vsplat(1) / weight
        for b in range(k + 1, size):
            for a in range(b, size):
                columns[b * size + a] -= column[a] * column[b]


cdef inline vfloat column_dot(const vfloat* p, const vfloat* q, int size) noexcept nogil:
    cdef vfloat even = vsplat(0), odd = p[size - 1] * q[size - 1] if size % 2 else vsplat(0)
    cdef int a
    for a in range(size // 2):
        even += p[2 * a] * q[2 * a]
        odd += p[2 * a + 1] * q[2 * a + 1]
    return even + odd


cdef void orthogonalise(vfloat* columns, vfloat* lengths, int size) noexcept nogil:
    """Make the columns orthogonal by one-sided Jacobi; put their squared lengths in `lengths`."""
    cdef vfloat cosines[MAX_VALUES]
    cdef vfloat sines[MAX_VALUES]
    cdef int pairs[MAX_VALUES]
    cdef vfloat product, gap, tangent, worst, first, second, one = vsplat(1), moving = one
    cdef int sweep, turn, p, q, a, i, count
    cdef bint settled = False
    for sweep in range(MAX_SWEEPS + 1):
        for p in range(size):
            lengths[p] = column_dot(columns + p * size, columns + p * size, size)
        if settled or sweep == MAX_SWEEPS:
            return
        worst = vsplat(0)
        for turn in range(size):  # a turn's pairs share no column, so their latencies overlap
            count = 0
            for p in range(size):
                q = turn - p if p <= turn else turn - p + size
                if q <= p:
                    continue
                product = column_dot(columns + p * size, columns + q * size, size)
                worst = vmax(worst, product * product - vsplat(1e-6) * lengths[p] * lengths[q])
                gap = (lengths[q] - lengths[p]) * vsplat(0.5)
                tangent = product / vcopysign(
                    vabs(gap) + vsqrt(gap * gap + product * product) + vsplat(1e-15), gap
                )
                tangent *= moving
                lengths[p] -= tangent * product
                lengths[q] += tangent * product
                cosines[count] = one / vsqrt(one + tangent * tangent)
                sines[count] = cosines[count] * tangent
                pairs[2 * count], pairs[2 * count + 1] = p * size, q * size
                count += 1
            for i in range(count):
                p, q = pairs[2 * i], pairs[2 * i + 1]
                for a in range(size):
                    first, second = columns[p + a], columns[q + a]
                    columns[p + a] = cosines[i] * first - sines[i] * second
                    columns[q + a] = sines[i] * first + cosines[i] * second
        # Convergence is quadratic, so a lane that began this sweep nearly orthogonal is done.
        # It is rotated no further, so that its result does not depend on the other lanes.
        moving = vif_less(vsplat(0), worst, moving, vsplat(0))
        settled = not vany_less(vsplat(0), moving)


def log_vectors(
    const double[:, :] sums, const int64_t[:, ::1] picks, const double[:, ::1] factors,
    const double[:, ::1] shifts, double ridge,
):
    """Lower triangles of the logarithms, times √2 off the diagonal: (Gaussians, blocks, entries).

    A row of `sums` is the lower triangle of the summed products of some values, the first of them
    constant one. Each row of `picks` rises from 0 and chooses a block of the values, which become
    (value + shift) * factor, with `ridge` added to their variances.
    """
    cdef Py_ssize_t count = sums.shape[0], blocks = picks.shape[0], values = factors.shape[1]
    cdef Py_ssize_t i, start, lane, used, total = count * blocks
    cdef int a, b, k, size = picks.shape[1]
    if not (
        size <= MAX_VALUES
        and sums.shape[1] == triangle(values, 0) and (sums.strides[1] == 8 or count == 0)
        and factors.shape[0] == shifts.shape[0] == count and shifts.shape[1] == values
        and all(
            [0 <= picks[i, a - 1] < picks[i, a] < values
             for i in range(blocks) for a in range(1, size)]
        )
    ):
        raise ValueError("the sums and their blocks have inconsistent shapes")
    result = np.empty((total, triangle(size, 0)), np.float32)
    cdef float[:, ::1] out = result
    cdef Scratch memory = zeroed((size + 2) * size * sizeof(vfloat))
    cdef vfloat* columns = <vfloat*>memory.data
    cdef vfloat* lengths = columns + size * size
    cdef vfloat* weighted = lengths + size
    cdef float* weights = <float*>lengths
    cdef vfloat entry
    with nogil:
        for start in range(steps(total, LANES)):
            used = min(<Py_ssize_t>LANES, total - start * LANES)
            for lane in range(LANES):
                i = start * LANES + min(lane, used - 1)
                load_gaussian(
                    &sums[i // blocks, 0], &picks[i % blocks, 0], &factors[i // blocks, 0],
                    &shifts[i // blocks, 0], size, ridge, <float*>columns + lane,
                )
            factorise(columns, size, ridge)
            orthogonalise(columns, lengths, size)
            for k in range(size * LANES):
                weights[k] = logf(weights[k]) / weights[k]
            for a in range(size):
                for k in range(size):
                    weighted[k] = lengths[k] * columns[k * size + a]
                for b in range(a + 1):
                    entry = vsplat(0)
                    for k in range(size):
                        entry += weighted[k] * columns[k * size + b]
                    entry *= vsplat(1 if a == b else 1.41421356)
                    for lane in range(used):
                        out[start * LANES + lane, triangle(a, b)] = vlane(entry, lane)
    return result.reshape(count, blocks, triangle(size, 0))
