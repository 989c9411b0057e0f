# The logarithm of [[1, μᵀ], [μ, Σ + μμᵀ]], with different Gaussians in the lanes.
#
# Reflections make the matrix tridiagonal. Its logarithm is then a sum of resolvents, as
#
#     log λ = ∫ c / (1 + c) - c / (λ + c) d(log c),
#
# on which the trapezoidal rule errs by only 4π exp(-2π² / step). Each resolvent takes n² steps, and
# the reflections are undone at the end. Matrices are lower triangles, packed by rows.

from libc.math cimport exp, log

cdef enum:
    POLES = 16  # values of c; for usual matrices the error is then about 1e-5
    POLES_AT_ONCE = 8


cdef void load_moments(
    const double** sums, const int64_t** picks, const double** factors, const double** shifts,
    int size, double ridge, vdouble* matrix,
) noexcept nogil:
    """Make each lane's matrix from its sums of products."""
    cdef vdouble means[MAX_VALUES]
    cdef vdouble scales[MAX_VALUES]
    cdef vdouble shifted[MAX_VALUES]
    cdef vdouble share, entry
    cdef vdouble* row
    cdef const double* source
    cdef const int64_t* picked
    cdef int a, b, lane
    for lane in range(DLANES):
        picked = picks[lane]
        for a in range(size):
            source, row = sums[lane] + triangle(picked[a], 0), matrix + triangle(a, 0)
            (<double*>(scales + a))[lane] = factors[lane][picked[a]]
            (<double*>(shifted + a))[lane] = shifts[lane][picked[a]]
            for b in range(a + 1):
                (<double*>(row + b))[lane] = source[picked[b]]
    share = matrix[0] / (matrix[0] * matrix[0] + dsplat(1e-300))  # zero if nothing was summed
    matrix[0] = dsplat(1)
    for a in range(1, size):
        row = matrix + triangle(a, 0)
        means[a] = row[0] * share
        row[0] = shifted[a] = (means[a] + shifted[a]) * scales[a]
        for b in range(1, a + 1):
            entry = (row[b] * share - means[a] * means[b]) * scales[a] * scales[b]
            if b == a:
                entry = dmax(entry, dsplat(0)) + dsplat(ridge)
            row[b] = entry + shifted[a] * shifted[b]


cdef noinline_void reflect(vdouble* matrix, const vdouble* v, int count, int size) noexcept nogil:
    """Apply I - v vᵀ on both sides of a matrix of `size` rows. v has `count` entries."""
    cdef vdouble w[MAX_VALUES]
    cdef vdouble first, second, total, other, along = dsplat(0)
    cdef vdouble* row
    cdef vdouble* below
    cdef int a, b, pair, odd = count % 2
    # Two rows go together, which halves the loads of v and w.
    w[0] = matrix[0] * v[0]
    for pair in range(count // 2):
        a = odd + 2 * pair
        row, below = matrix + triangle(a, 0), matrix + triangle(a + 1, 0)
        first, second = v[a], v[a + 1]
        total = row[a] * first + below[a] * second
        other = below[a] * first + below[a + 1] * second
        for b in range(a):
            total += row[b] * v[b]
            other += below[b] * v[b]
            w[b] += row[b] * first + below[b] * second
        w[a], w[a + 1] = total, other
    for a in range(count):
        along += w[a] * v[a]
    for a in range(count):
        w[a] -= dsplat(0.5) * along * v[a]
    if odd:
        matrix[0] -= dsplat(2) * v[0] * w[0]
    for pair in range(count // 2):
        a = odd + 2 * pair
        row, below = matrix + triangle(a, 0), matrix + triangle(a + 1, 0)
        first, second, total, other = v[a], v[a + 1], w[a], w[a + 1]
        for b in range(a + 1):
            row[b], below[b] = (
                row[b] - first * w[b] - total * v[b], below[b] - second * w[b] - other * v[b]
            )
        below[a + 1] -= dsplat(2) * second * other
    for a in range(count, size):
        row = matrix + triangle(a, 0)
        total, other = row[0] * v[0] if odd else dsplat(0), dsplat(0)
        for pair in range(count // 2):
            total += row[odd + 2 * pair] * v[odd + 2 * pair]
            other += row[odd + 2 * pair + 1] * v[odd + 2 * pair + 1]
        total += other
        for b in range(count):
            row[b] -= total * v[b]


cdef void tridiagonalise(vdouble* matrix, int size, vdouble* beside) noexcept nogil:
    """Leave the diagonal in place, with a reflection's vector before it in each row from 2 on."""
    cdef vdouble* v
    cdef vdouble squares, length, scale
    cdef int a, b
    for a in range(size - 1, 1, -1):
        v, squares = matrix + triangle(a, 0), dsplat(0)
        v[a - 1] += dcopysign(dsplat(1e-100), v[a - 1])  # so that a row of zeros has a direction
        for b in range(a):
            squares += v[b] * v[b]
        length = dcopysign(dsqrt(squares), v[a - 1])
        beside[a - 1] = -length
        v[a - 1] += length
        scale = dsplat(1) / dsqrt(length * v[a - 1])
        for b in range(a):
            v[b] *= scale
        reflect(matrix, v, a, a)
    beside[0] = matrix[1]


cdef void make_definite(
    vdouble* diagonal, const vdouble* beside, int size, vdouble least
) noexcept nogil:
    """Where rounding in the sums has left an eigenvalue under half the `least`, raise them all."""
    cdef vdouble pivot, taken, lowest, lift = least, margin = dsplat(0.5) * least
    cdef int a
    for _ in range(64):
        lowest = pivot = diagonal[0] - margin
        for a in range(1, size):
            taken = beside[a - 1] * beside[a - 1] / dmax(pivot, dsplat(1e-90))
            pivot = diagonal[a] - margin - taken
            lowest = dmin(lowest, pivot)
        if not dany_less(lowest, dsplat(0)):
            return
        for a in range(size):
            diagonal[a] += dmax(-dcopysign(lift, lowest), dsplat(0))
        lift += lift


cdef void place_poles(
    vdouble least, vdouble most, vdouble* poles, vdouble* weights
) noexcept nogil:
    """Space the poles evenly in log c about a spectrum. Each end one stands for all beyond it."""
    cdef vdouble step, ratio, one = dsplat(1)
    cdef int k
    poles[1] = least / dsplat(8)
    for k in range(DLANES):
        (<double*>&step)[k] = log(dlane(dsplat(12) * most / poles[1], k)) / (POLES - 3)
        (<double*>&ratio)[k] = exp(dlane(step, k))
    for k in range(1, POLES - 1):
        poles[k + 1], weights[k] = poles[k] * ratio, step
    poles[0], poles[POLES - 1] = poles[1] / (ratio + one), poles[POLES - 2] * (ratio + one)
    weights[0] = weights[POLES - 1] = step * (ratio + one) / (ratio - one)


cdef noinline_void add_resolvents(
    const vdouble* diagonal, const vdouble* beside, int size, const vdouble* poles,
    const vdouble* weights, vdouble* out,
) noexcept nogil:
    """Add the terms of POLES_AT_ONCE poles, for a tridiagonal matrix.

    Along a row of its inverse, each entry is the next one times a ratio that elimination gives.
    """
    cdef vdouble inverses[MAX_VALUES][POLES_AT_ONCE]
    cdef vdouble ratios[MAX_VALUES][POLES_AT_ONCE]
    cdef vdouble corners[POLES_AT_ONCE]
    cdef vdouble entries[POLES_AT_ONCE]
    cdef vdouble even, odd, constant = dsplat(0), one = dsplat(1)
    cdef vdouble* row
    cdef int a, b, k
    for k in range(POLES_AT_ONCE):
        constant += weights[k] * poles[k] / (one + poles[k])
        entries[k] = corners[k] = dsplat(0)
    for a in range(size):
        for k in range(POLES_AT_ONCE):
            inverses[a][k] = one / (diagonal[a] + poles[k] + entries[k])
            ratios[a][k] = -beside[a] * inverses[a][k]
            entries[k] = ratios[a][k] * beside[a]
    for a in range(size - 1, -1, -1):
        row = out + triangle(a, 0)
        row[a] += constant
        for k in range(POLES_AT_ONCE):
            corners[k] = inverses[a][k] + ratios[a][k] * ratios[a][k] * corners[k]
            entries[k] = weights[k] * poles[k] * corners[k]
            row[a] -= entries[k]
        for b in range(a - 1, -1, -1):
            even, odd = row[b], dsplat(0)
            for k in range(POLES_AT_ONCE // 2):
                entries[2 * k] *= ratios[b][2 * k]
                entries[2 * k + 1] *= ratios[b][2 * k + 1]
                even -= entries[2 * k]
                odd += entries[2 * k + 1]
            row[b] = even - odd


cdef void logarithm(vdouble* matrix, int size, double ridge, vdouble* out) noexcept nogil:
    """Write the logarithm of what `load_moments` made, which is overwritten."""
    cdef vdouble diagonal[MAX_VALUES]
    cdef vdouble beside[MAX_VALUES]
    cdef vdouble poles[POLES]
    cdef vdouble weights[POLES]
    cdef vdouble trace = dsplat(0), squares = dsplat(0), least
    cdef int a
    for a in range(size):
        trace += matrix[triangle(a, a)]
        squares += matrix[triangle(a, 0)] * matrix[triangle(a, 0)]
    least = dmax(dsplat(ridge) / (dsplat(ridge) + squares), dsplat(1e-15) * trace)
    tridiagonalise(matrix, size, beside)
    beside[size - 1] = dsplat(0)
    for a in range(size):
        diagonal[a] = matrix[triangle(a, a)]
    make_definite(diagonal, beside, size, least)
    place_poles(least, trace, poles, weights)
    memset(out, 0, triangle(size, 0) * sizeof(vdouble))
    for a in range(POLES // POLES_AT_ONCE):
        add_resolvents(
            diagonal, beside, size, poles + a * POLES_AT_ONCE, weights + a * POLES_AT_ONCE, out
        )
    for a in range(2, size):
        reflect(out, matrix + triangle(a, 0), a, size)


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
    cdef int a, b, size = picks.shape[1], entries = triangle(size, 0)
    if not (
        2 <= size <= MAX_VALUES
        and sums.shape[1] == triangle(values, 0) and (sums.strides[1] == 8 or count == 0)
        and factors.shape[0] == shifts.shape[0] == count and shifts.shape[1] == values
        and all(
            [0 <= picks[i, a - 1] < picks[i, a] < values
             for i in range(blocks) for a in range(1, size)]
        )
    ):
        raise ValueError("the sums and their blocks have inconsistent shapes")
    result = np.empty((total, entries), np.float32)
    cdef float[:, ::1] out = result
    cdef Scratch memory = Scratch(2 * entries * sizeof(vdouble))
    cdef vdouble* matrix = <vdouble*>memory.data
    cdef vdouble* logs = matrix + entries
    cdef const double* own_sums[DLANES]
    cdef const int64_t* own_picks[DLANES]
    cdef const double* own_factors[DLANES]
    cdef const double* own_shifts[DLANES]
    cdef float* row
    with nogil:
        for start in range(steps(total, DLANES)):
            used = min(<Py_ssize_t>DLANES, total - start * DLANES)
            for lane in range(DLANES):
                i = start * DLANES + min(lane, used - 1)
                own_sums[lane], own_picks[lane] = &sums[i // blocks, 0], &picks[i % blocks, 0]
                own_factors[lane] = &factors[i // blocks, 0]
                own_shifts[lane] = &shifts[i // blocks, 0]
            load_moments(own_sums, own_picks, own_factors, own_shifts, size, ridge, matrix)
            logarithm(matrix, size, ridge, logs)
            for a in range(size):
                for b in range(a):
                    logs[triangle(a, b)] *= dsplat(sqrt(2))
            for lane in range(used):
                row = &out[start * DLANES + lane, 0]
                for a in range(entries):
                    row[a] = <float>(<double*>(logs + a))[lane]
    return result.reshape(count, blocks, entries)
