# Images averaged onto a small square grid, with pixels on an edge shared between its parts.

cdef inline float overlap(
    Py_ssize_t pixel, Py_ssize_t part, Py_ssize_t size, Py_ssize_t side
) noexcept nogil:
    """How much of a pixel lies in one of `side` equal parts of an axis of `size` pixels."""
    return max(min((pixel + 1) * side, (part + 1) * size) - max(pixel * side, part * size), 0)


cdef void sum_bands(
    const Image* image, Py_ssize_t side, Py_ssize_t left, Py_ssize_t count, float* rows,
    float* bands, Py_ssize_t pitch,
) noexcept nogil:
    """Add up these columns over each band of rows: bands[plane][band][x]. Any mask comes last."""
    cdef Py_ssize_t i, y, x, c, height = image.height, channels = image.channels
    cdef Py_ssize_t planes = channels + (image.mask != NULL)
    cdef const uint8_t* mask
    cdef float* band
    cdef vfloat weight
    memset(bands, 0, planes * side * pitch * sizeof(float))
    for y in range(height):
        read_row(image, y, left, count, rows, pitch)
        if image.mask != NULL:
            mask = image.mask + y * image.mask_row_bytes + left
            for x in range(count):
                rows[channels * pitch + x] = mask[x] != 0
        for i in range(y * side // height, steps((y + 1) * side, height)):
            weight = vsplat(overlap(y, i, height, side))
            for c in range(planes):
                band = bands + (c * side + i) * pitch
                for x in range(steps(count, LANES)):
                    accumulate(band + x * LANES, weight * vload(rows + c * pitch + x * LANES))


cdef void write_thumbnail(
    const Image* image, const float* sums, Py_ssize_t side, Py_ssize_t pitch, double* out
) noexcept nogil:
    """Turn sums[plane][row][column] into means. What lies outside a mask takes the inside's mean.

    That dilutes the contrast, which is restored.
    """
    cdef Py_ssize_t c, i, j, channels = image.channels
    cdef const float* inside = sums + channels * side * pitch
    cdef double area = <double>image.height * image.width, covered = 0, mean, gain
    cdef bint masked = image.mask != NULL
    for i in range(side * pitch if masked else 0):
        covered += inside[i]
    gain = (side / sqrt(area * covered) if covered else 1 / area) / image.scale
    for c in range(channels):
        mean = 0
        for i in range(side * pitch if covered else 0):
            mean += sums[i] / covered
        for i in range(side):
            for j in range(side):
                out[j] = image.centre[c] + mean / image.scale + gain * (
                    sums[i * pitch + j] - (mean * inside[i * pitch + j] if masked else 0)
                )
            out += side
        sums += side * pitch


def thumbnails(Batch batch, Py_ssize_t side):
    """Each image's means over a grid of side × side parts: (images, channels, side, side)."""
    if side < 1 or side % BLOCK_ROWS:
        raise ValueError("the side must be a multiple of BLOCK_ROWS")
    cdef Py_ssize_t i, k, tile, left, count, width = batch.width, planes = batch.channels + 1
    cdef Py_ssize_t pitch = round_up(min(width, <Py_ssize_t>MAX_READ), 16)
    cdef Py_ssize_t across = round_up(side, LANES)
    result = np.empty((batch.count, batch.channels, side, side))
    cdef double[:, :, :, ::1] out = result
    cdef Scratch memory = zeroed(4 * (pitch * (planes + across) + planes * side * (pitch + across)))
    cdef float* rows = <float*>memory.data
    cdef float* bands = rows + planes * pitch
    cdef float* shares = bands + planes * side * pitch  # of each column in each part
    cdef float* sums = shares + pitch * across
    cdef const Image* image
    with nogil:
        for i in range(batch.count):
            image = batch.images + i
            for tile in range(steps(width, pitch)):
                left = tile * pitch
                count = min(pitch, width - left)
                for k in range(count * across if i == 0 or width > pitch else 0):
                    shares[k] = overlap(left + k // across, k % across, width, side)
                sum_bands(image, side, left, count, rows, bands, pitch)
                multiply(
                    Factor(bands, pitch, 1), shares, across, (planes - (image.mask == NULL)) * side,
                    count, across, sums, across, ADD if tile else WRITE,
                )
            write_thumbnail(image, sums, side, across, &out[i, 0, 0, 0])
    return result
