# A window's vector for inspection, and its distance from the nearest of some Gaussians.
#
# The vector is a constant one; each value's mean; each phasor's mean, as a share of its size; and
# then the same of the energies. Values that are sizes enter as logarithms.

cdef float LEAST_SIZE = 0.005  # of a slope, on an image of about unit brightness


cdef inline vfloat vlog(vfloat x) noexcept nogil:
    """The logarithm of a positive, normal number, to within 0.000002."""
    cdef vint bits = vbits_of(vabs(x))  # a spare lane may be negative, which would overflow
    cdef vint exponent = (bits - isplat(0x3f3504f3)) >> 23  # those bits are √½
    cdef vfloat rest = vfrom_bits(bits - exponent * isplat(1 << 23)), one = vsplat(1)
    cdef vfloat s = (rest - one) / (rest + one)
    return vfrom_int(exponent) * vsplat(0.69314718) + s * (
        vsplat(2) + s * s * (vsplat(2.0 / 3) + s * s * vsplat(0.4))
    )


cdef inline bint is_plane(Py_ssize_t value, Py_ssize_t channels) noexcept nogil:
    return value == 1 or GREY_VALUES <= value < GREY_VALUES + channels - 1


cdef inline bint is_signed(Py_ssize_t value, Py_ssize_t channels) noexcept nogil:
    """Whether a value is the intensity, a colour plane, or such a plane's Laplacian."""
    cdef Py_ssize_t colour = value - (GREY_VALUES + channels - 1)
    return is_plane(value, channels) or colour >= 0 and colour % PER_COLOUR == PER_COLOUR - 1


cpdef int window_size(int channels) noexcept nogil:
    """The length of a window's vector. The planes have no energies."""
    return 2 * (value_count(channels) + PHASOR_FIELDS) - 1 - channels


cdef void window_vectors(
    const float* means, Py_ssize_t pitch, Py_ssize_t count, int channels, float* out
) noexcept nogil:
    """From `window_means`, write out[entry][x] for at most CHUNK cells."""
    cdef Py_ssize_t i, x, value, phasor, size, values = value_count(channels)
    cdef vfloat floor, factor, mean
    cdef int energy
    for i in range(steps(count, LANES)):
        vstore(out + i * LANES, vsplat(1))
    for energy in range(2):
        floor = vsplat(LEAST_SIZE * LEAST_SIZE if energy else sqrtf(LEAST_SIZE))
        factor = vsplat(0.5 if energy else 2)
        for value in range(1, values):
            if energy and is_plane(value, channels):
                continue
            out += <int>CHUNK_PITCH
            for i in range(steps(count, LANES)):
                mean = vload(means + value * pitch + i * LANES)
                if energy or not is_signed(value, channels):
                    vstore(out + i * LANES, factor * vlog(mean + floor))
                else:
                    vstore(out + i * LANES, mean + mean)
        for phasor in range(PHASOR_FIELDS):
            out += <int>CHUNK_PITCH
            size = 2 + phasor // 4 * PER_LEVEL + phasor % 4 // 2
            for i in range(steps(count, LANES)):
                x = i * LANES
                mean = vload(means + (values + phasor) * pitch + x)
                vstore(out + x, mean / (vload(means + size * pitch + x) + floor))
        means += (values + PHASOR_FIELDS) * pitch


cdef Planes energy_sums(Grids grids, int grid):
    if not grids.energies or not 0 <= grid < len(grids.sums):
        raise ValueError("there is no such grid of energies")
    return grids.sums[grid]


def sample_windows(Grids grids not None, int grid, const int64_t[::1] ys, const int64_t[::1] xs):
    """The vectors of the windows about some cells, each with its weight in place of the one."""
    cdef Planes sums = energy_sums(grids, grid)
    cdef int channels = grids.batch.channels, size = window_size(channels)
    cdef Py_ssize_t i, entry, count = ys.shape[0]
    if xs.shape[0] != count or count and not (
        0 <= np.min(ys) <= np.max(ys) < sums.rows and 0 <= np.min(xs) <= np.max(xs) < sums.columns
    ):
        raise ValueError("the cells must lie within the grid")
    result = np.empty((count, size), np.float32)
    cdef float[:, ::1] out = result
    cdef Scratch spare = means_memory(sums), lines = Scratch(4 * size * CHUNK_PITCH)
    cdef float* means = <float*>spare.data
    cdef float* vectors = <float*>lines.data
    with nogil:
        for i in range(count):
            if i == 0 or ys[i] != ys[i - 1]:
                window_means(sums, ys[i], means)
            window_vectors(means + xs[i], sums.pitch, 1, channels, vectors)
            for entry in range(size):
                out[i, entry] = vectors[entry * CHUNK_PITCH] if entry else means[xs[i]]
    return result


def window_distances(
    Grids grids not None, int grid, const float[:, :, ::1] whiteners,
    Py_ssize_t start, Py_ssize_t stop,
):
    """For these rows of a grid, each window's least |whitener × vector|², and its weight.

    A whitener's row i uses the first i + 2 entries, and its rows come in whole blocks.
    """
    cdef Planes sums = energy_sums(grids, grid)
    cdef int channels = grids.batch.channels, size = window_size(channels)
    cdef Py_ssize_t rows = whiteners.shape[1], row, chunk, x, count, k, part, tall, i, j
    sums.check_rows(start, stop)
    if not whiteners.shape[0] or whiteners.shape[2] != size or rows % BLOCK_ROWS:
        raise ValueError("the whiteners do not fit the vectors")
    result = np.empty((2, stop - start, sums.columns), np.float32)
    cdef float[:, :, ::1] out = result
    cdef Scratch spare = means_memory(sums), lines = zeroed(4 * (size + 10) * CHUNK_PITCH)
    cdef float* means = <float*>spare.data
    cdef float* least = <float*>lines.data
    cdef float* total = least + <int>CHUNK_PITCH
    cdef float* white = total + <int>CHUNK_PITCH
    cdef float* vectors = white + 8 * CHUNK_PITCH
    cdef vfloat squares
    with nogil:
        for row in range(start, stop):
            window_means(sums, row, means)
            memcpy(&out[1, row - start, 0], means, 4 * sums.columns)
            for chunk in range(steps(sums.columns, CHUNK)):
                x = chunk * CHUNK
                count = min(sums.columns - x, <int>CHUNK)
                window_vectors(means + x, sums.pitch, count, channels, vectors)
                for k in range(whiteners.shape[0]):
                    memset(total, 0, 4 * CHUNK)
                    for part in range(steps(rows, 8)):
                        tall = min(rows - 8 * part, 8)
                        multiply(
                            Factor(&whiteners[k, 8 * part, 0], size, 1), vectors, CHUNK_PITCH, tall,
                            min(8 * part + tall + 1, size), count, white, CHUNK_PITCH, WRITE,
                        )
                        for i in range(steps(count, LANES)):
                            squares = vload(total + i * LANES)
                            for j in range(tall):
                                squares += squared(vload(white + j * CHUNK_PITCH + i * LANES))
                            vstore(total + i * LANES, squares)
                    for i in range(steps(count, LANES)):
                        squares = vload(total + i * LANES)
                        vstore(
                            least + i * LANES,
                            vmin(squares, vload(least + i * LANES)) if k else squares,
                        )
                memcpy(&out[0, row - start, x], least, 4 * count)
    return result
