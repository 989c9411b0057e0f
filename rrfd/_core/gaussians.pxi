# Regularising and inverting each key's Gaussian, with neighbouring keys in the lanes.
#
# The results are an image's terms: all that the divergence needs of it alone. Below, e is the
# direction in which an offset moves μ: ones at the values that it shifts, and zeros elsewhere.

from libc.math cimport exp, log

cdef double RIDGE = 1e-5
cdef double VARIANCE_FLOOR = 1e-12

ILLUMINATIONS = ("none", "gain", "affine", "paper")

cdef enum Illumination:  # in the same order
    NONE
    GAIN
    AFFINE
    PAPER

ctypedef struct Layout:
    # An image's terms are rows of `pitch` keys. These are the rows where each term starts.
    Py_ssize_t size, keys, pitch
    Py_ssize_t mean  # μ
    Py_ssize_t covariance  # Σ, as a lower triangle with the off-diagonal entries doubled
    Py_ssize_t second  # the second moment Σ + μμᵀ, likewise
    Py_ssize_t precision  # Σ⁻¹, as a lower triangle
    Py_ssize_t precision_mean  # Σ⁻¹μ
    Py_ssize_t precision_ones  # Σ⁻¹e, only where an offset is fitted
    Py_ssize_t rows
    Py_ssize_t offset_from  # e is one from this value on

ctypedef struct Summary:
    # An image's totals over its keys.
    double unit  # the terms are in this unit, which makes the mean variance one
    double deviation  # the geometric mean of the standard deviations, from the determinants
    double constant  # the sum of μᵀΣ⁻¹μ
    # The sum of tr(Σ + μμᵀ) and the mean of tr(Σ⁻¹), which bound a distance's rounding error.
    double second_trace, precision_trace

SUMMARY_LENGTH = sizeof(Summary) // sizeof(double)


cdef Layout lay_out_terms(Py_ssize_t size, Py_ssize_t keys, int illumination) noexcept nogil:
    cdef Py_ssize_t entries = triangle(size, 0), precision_ones = 2 * size + 3 * entries
    return Layout(
        size, keys, round_up(keys, PADDING), 0, size, size + entries, size + 2 * entries,
        size + 3 * entries,
        precision_ones, precision_ones + (size if illumination >= AFFINE else 0),
        size // 2 if illumination == AFFINE else 0,
    )


def term_layout(Py_ssize_t size, Py_ssize_t keys, int illumination):
    """Where `prepare` puts each term, for keys of `size` values."""
    return lay_out_terms(size, keys, illumination)


cdef void fill_sparse_keys(
    const Layout* at, const int64_t* counts, double* means, double* covariances
) noexcept nogil:
    """Give each key of too few pairs the Gaussian of all the image's pairs."""
    cdef double mean[2 * MAX_CHANNELS]
    cdef double total = 0, pooled
    cdef double* row
    cdef Py_ssize_t key, a, b, sparse = 0, pitch = at.pitch
    for key in range(at.keys):
        total += counts[key]
        sparse += counts[key] <= 2 * at.size
    if not sparse or not total:
        return
    for a in range(at.size):
        pooled = 0
        for key in range(at.keys):
            pooled += counts[key] * means[a * pitch + key]
        mean[a] = pooled / total
        for b in range(a + 1):
            row, pooled = covariances + triangle(a, b) * pitch, 0
            for key in range(at.keys):
                pooled += counts[key] * (
                    row[key] + (
                        means[a * pitch + key] - mean[a]
                    ) * (means[b * pitch + key] - mean[b])
                )
            for key in range(at.keys):
                if counts[key] <= 2 * at.size:
                    row[key] = pooled / total
    for a in range(at.size):
        for key in range(at.keys):
            if counts[key] <= 2 * at.size:
                means[a * pitch + key] = mean[a]


cdef double row_total(const double* values, Py_ssize_t count) noexcept nogil:
    cdef vdouble total = dsplat(0)
    cdef Py_ssize_t i
    for i_step in range(steps(count, DLANES)):
        i = i_step * DLANES
        total += dload(values + i)
    return dsum(total)


cdef vdouble invert(vdouble* matrix, vdouble* work, int size) noexcept nogil:
    """Invert lower triangles in place, by sweeping out each pivot. Return the determinants."""
    cdef vdouble determinant = dsplat(1), pivot, ratio
    cdef int k, a, b
    for k in range(size):
        # The ridge bounds every pivot from below; rounding in the stored sums must not undo that.
        pivot = dmax(matrix[triangle(k, k)], dsplat(RIDGE / 2))
        determinant *= pivot
        pivot = dsplat(1) / pivot
        for a in range(size):
            work[a] = matrix[triangle(max(a, k), min(a, k))]
        for a in range(size):
            ratio = work[a] * pivot
            for b in range(a + 1):
                matrix[triangle(a, b)] -= ratio * work[b]
        for a in range(size):
            matrix[triangle(max(a, k), min(a, k))] = work[a] * pivot
        matrix[triangle(k, k)] = -pivot
    for a in range(triangle(size, 0)):
        matrix[a] = -matrix[a]
    return determinant


cdef void prepare_image(
    const Layout* at, const double* moments, const int64_t* counts, int illumination,
    vdouble* matrix, double* terms, Summary* summary,
) noexcept nogil:
    """Write one image's terms and summary. `matrix` is scratch memory."""
    cdef Py_ssize_t pitch = at.pitch, key, row
    cdef int size = at.size, a, b, entry, lane
    cdef double* means = terms + at.mean * pitch
    cdef double* covariances = terms + at.covariance * pitch
    cdef vdouble* work = matrix + triangle(size, 0)
    cdef vdouble mean[2 * MAX_CHANNELS]
    cdef vdouble value, precision_mean, precision_ones, real, determinant
    cdef vdouble constant = dsplat(0), second_trace = dsplat(0), precision_trace = dsplat(0)
    cdef double variance = 0, offset = 0, log_determinant = 0
    cdef double is_real[DLANES]

    for row in range(at.second):
        memcpy(terms + row * pitch, moments + row * at.keys, at.keys * sizeof(double))
        for key in range(at.keys, pitch):
            terms[row * pitch + key] = 0
    fill_sparse_keys(at, counts, means, covariances)
    for a in range(size):
        variance += row_total(covariances + triangle(a, a) * pitch, pitch)
    variance = max(variance, VARIANCE_FLOOR * dot(means, means, size * pitch)) / (size * at.keys)
    if variance == 0:  # a black image has no scale of its own
        variance = VARIANCE_FLOOR
    summary.unit = sqrt(variance)
    if illumination == AFFINE:  # the fit absorbs any offset, and the sums cancel less without one
        offset = row_total(
            means + at.offset_from * pitch, size // 2 * pitch
        ) / (size // 2 * at.keys)

    for key_step in range(steps(pitch, DLANES)):
        key = key_step * DLANES
        for lane in range(DLANES):
            is_real[lane] = key + lane < at.keys
        real = dload(is_real)
        for a in range(size):
            value = dload(means + a * pitch + key) - dsplat(offset if a >= at.offset_from else 0)
            mean[a] = value * dsplat(1 / summary.unit) * real
            dstore(means + a * pitch + key, mean[a])
            for b in range(a + 1):
                entry = triangle(a, b)
                value = dload(covariances + entry * pitch + key) * dsplat(1 / variance)
                matrix[entry] = value + dsplat(RIDGE if a == b else 0)
                value = dsplat(1 if a == b else 2) * real
                dstore(covariances + entry * pitch + key, matrix[entry] * value)
                dstore(
                    terms + (at.second + entry) * pitch + key,
                    (matrix[entry] + mean[a] * mean[b]) * value
                )
            second_trace += mean[a] * mean[a] + matrix[triangle(a, a)]
        determinant = invert(matrix, work, size)
        for lane in range(min(<Py_ssize_t>DLANES, at.keys - key)):
            log_determinant += log(dlane(determinant, lane))
        for a in range(size):
            precision_mean = precision_ones = dsplat(0)
            for b in range(size):
                value = matrix[triangle(max(a, b), min(a, b))] * real
                precision_mean += value * mean[b]
                if b >= at.offset_from:
                    precision_ones += value
                if b <= a:
                    dstore(terms + (at.precision + triangle(a, b)) * pitch + key, value)
            dstore(terms + (at.precision_mean + a) * pitch + key, precision_mean)
            if illumination >= AFFINE:
                dstore(terms + (at.precision_ones + a) * pitch + key, precision_ones)
            constant += precision_mean * mean[a]
            precision_trace += matrix[triangle(a, a)] * real
    summary.deviation = exp(log_determinant / (2 * size * at.keys))
    summary.constant, summary.second_trace = dsum(constant), dsum(second_trace)
    summary.precision_trace = dsum(precision_trace) / at.keys


def prepare(
    const double[:, :, ::1] moments, const int64_t[:, ::1] counts, Py_ssize_t size,
    int illumination,
    double[:, :, ::1] terms, double[:, ::1] summaries,
):
    """Regularise and invert every key, into `terms` and `summaries`."""
    cdef Layout at = lay_out_terms(size, counts.shape[1], illumination)
    cdef Py_ssize_t i, count = moments.shape[0]
    if not (
        size <= 2 * MAX_CHANNELS
        and counts.shape[0] == terms.shape[0] == summaries.shape[0] == count
        and (moments.shape[1], moments.shape[2]) == (at.second, at.keys)
        and (terms.shape[1], terms.shape[2]) == (at.rows, at.pitch)
        and summaries.shape[1] * sizeof(double) == sizeof(Summary)
    ):
        raise ValueError("the keys and their terms have inconsistent shapes")
    cdef Scratch memory = Scratch((triangle(size, 0) + size) * sizeof(vdouble))
    with nogil:
        for i in range(count):
            prepare_image(
                &at, &moments[i, 0, 0], &counts[i, 0], illumination, <vdouble*>memory.data,
                &terms[i, 0, 0], <Summary*>&summaries[i, 0],
            )
