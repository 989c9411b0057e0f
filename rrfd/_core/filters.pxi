# Separable filters and linear enlargement, for maps on a grid of cells.

cdef inline void merge_line(
    const float* line, float tap, bint largest, Py_ssize_t count, unaliased out
) noexcept nogil:
    cdef Py_ssize_t x
    if largest:
        for x in range(count):
            out[x] = max(out[x], line[x])
    else:
        for x in range(count):
            out[x] += tap * line[x]


def filter_planes(const float[:, :, ::1] planes, const float[::1] taps, bint largest):
    """Weigh each plane by the taps, down and across, mirrored at its edges.

    With `largest`, take the largest value under the taps instead.
    """
    cdef Py_ssize_t rows = planes.shape[1], columns = planes.shape[2], radius = taps.shape[0] // 2
    if not (taps.shape[0] % 2 and rows and columns):
        raise ValueError("a filter needs an odd number of taps, and some cells")
    result = np.empty((planes.shape[0], rows, columns), np.float32)
    cdef float[:, :, ::1] out = result
    cdef Scratch memory = Scratch(4 * (columns + 2 * radius))
    cdef float* down = <float*>memory.data + radius
    cdef float start = -INFINITY if largest else 0
    cdef float* across
    cdef Py_ssize_t plane, y, x, k
    with nogil:
        for plane in range(planes.shape[0]):
            for y in range(rows):
                across = &out[plane, y, 0]
                for x in range(columns):
                    down[x] = across[x] = start
                for k in range(2 * radius + 1):
                    merge_line(
                        &planes[plane, mirror(y + k - radius, rows), 0], taps[k], largest, columns,
                        down,
                    )
                for x in range(radius):
                    down[-1 - x] = down[mirror(-1 - x, columns)]
                    down[columns + x] = down[mirror(columns + x, columns)]
                for k in range(2 * radius + 1):
                    merge_line(down + k - radius, taps[k], largest, columns, across)
    return result


def enlarge(
    const float[:, ::1] cells, Py_ssize_t factor, Py_ssize_t top, Py_ssize_t left,
    Py_ssize_t height, Py_ssize_t width,
):
    """A box of the plane that is `factor` times finer, by linear interpolation.

    The box may reach one cell past the last.
    """
    cdef Py_ssize_t y, columns = cells.shape[1]
    if not (factor > 1 and 0 <= left < left + width <= factor * (columns + 1) and top >= 0):
        raise ValueError("the box must lie within the cells")
    cdef Planes planes = Planes(cells.shape[0], 1, columns)
    cdef Enlarger enlarger = Enlarger(planes, factor)
    cdef Scratch line = Scratch(4 * round_up(width, 16))
    result = np.empty((height, width), np.float32)
    cdef float[:, ::1] out = result
    with nogil:
        for y in range(planes.rows):
            memcpy(planes.line(y, 0), &cells[y, 0], 4 * columns)
            planes.zero_end(y, 0)
        for y in range(height):
            enlarger.blend(top + y, left, width)
            enlarger.stretch(left, width, <float*>line.data, 0)
            memcpy(&out[y, 0], line.data, 4 * width)
    return result
