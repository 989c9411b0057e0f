# The sketch: a thumbnail of an image's intensity, by which near copies are recognised.

cpdef enum:
    SKETCH_SIDE = 24


cdef inline float overlap(Py_ssize_t pixel, Py_ssize_t part, Py_ssize_t size) noexcept nogil:
    """How much of a pixel lies in one of SKETCH_SIDE equal parts of an axis of `size` pixels."""
    cdef Py_ssize_t side = SKETCH_SIDE
    return min((pixel + 1) * side, (part + 1) * size) - max(pixel * side, part * size)


cdef void sum_parts(const Image* image, float* rows, float* band, double* sums) noexcept nogil:
    """Add up the channels over each part, with pixels on an edge shared between the parts."""
    cdef Py_ssize_t tile, left, count, i, j, y, x, c, side = SKETCH_SIDE
    cdef Py_ssize_t height = image.height, width = image.width
    cdef vfloat weight, total
    for i in range(side):
        for tile in range(steps(width, MAX_READ)):
            left = tile * MAX_READ
            count = min(<Py_ssize_t>MAX_READ, width - left)
            memset(band, 0, MAX_READ * sizeof(float))
            for y in range(i * height // side, steps((i + 1) * height, side)):
                read_row(image, y, left, count, rows, MAX_READ)
                weight = vsplat(overlap(y, i, height))
                for x in range(steps(count, LANES)):
                    total = vload(rows + x * LANES)
                    for c in range(1, image.channels):
                        total += vload(rows + c * MAX_READ + x * LANES)
                    vstore(band + x * LANES, vload(band + x * LANES) + weight * total)
            for j in range(left * side // width, steps((left + count) * side, width)):
                for x in range(
                    max(left, j * width // side), min(left + count, steps((j + 1) * width, side))
                ):
                    sums[i * side + j] += band[x - left] * overlap(x, j, width)


def sketches(Batch batch):
    """Each image's intensity, averaged onto a square grid and stretched over 16 bits.

    The result is (images, SKETCH_SIDE²). Pixels outside a mask count as the image's centre.
    """
    cdef Py_ssize_t i, k, size = SKETCH_SIDE * SKETCH_SIDE
    result = np.zeros((batch.count, size), np.uint16)
    cdef uint16_t[:, ::1] out = result
    cdef Scratch memory = zeroed((batch.channels + 1) * MAX_READ * sizeof(float))
    cdef float* band = <float*>memory.data
    cdef double sums[SKETCH_SIDE * SKETCH_SIDE]
    cdef double low, high
    with nogil:
        for i in range(batch.count):
            memset(sums, 0, sizeof(sums))
            sum_parts(batch.images + i, band + <int>MAX_READ, band, sums)
            low = high = sums[0]
            for k in range(size):
                low, high = min(low, sums[k]), max(high, sums[k])
            for k in range(size if high > low else 0):
                out[i, k] = <uint16_t>((sums[k] - low) * (65535 / (high - low)) + 0.5)
    return result
