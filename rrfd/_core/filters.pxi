# Separable filters and linear enlargement, for maps on a grid of cells.

cdef inline void filter_lines(
    const float* line, Py_ssize_t step, const float[::1] taps, bint largest, Py_ssize_t columns,
    float* out,
) noexcept nogil:
    """Weigh a line for each tap, `step` floats apart, or else take their largest values."""
    cdef Py_ssize_t i, k, count = taps.shape[0]
    cdef vfloat top
    if not largest:
        filter_down(line, step, &taps[0], 0, count, count, columns, out)
        return
    for i in range(steps(columns, LANES)):
        top = vload(line + i * LANES)
        for k in range(1, count):
            top = vmax(top, vload(line + k * step + i * LANES))
        vstore(out + i * LANES, top)


def filter_planes(const float[:, :, ::1] planes, const float[::1] taps, bint largest):
    """Weigh each plane by the taps, across and down, mirrored at its edges.

    With `largest`, take the largest value under the taps instead.
    """
    cdef Py_ssize_t rows = planes.shape[1], columns = planes.shape[2], radius = taps.shape[0] // 2
    if not (taps.shape[0] % 2 and rows and columns):
        raise ValueError("a filter needs an odd number of taps, and some cells")
    result = np.empty((planes.shape[0], rows, columns), np.float32)
    cdef float[:, :, ::1] out = result
    cdef Py_ssize_t plane, y, x, pitch = round_up(columns, 16), margin = round_up(radius, 16)
    cdef Scratch memory = zeroed(4 * ((rows + 2 * radius + 1) * pitch + 2 * margin))
    cdef float* line = <float*>memory.data + margin
    cdef float* across = line + pitch + margin + radius * pitch  # with mirrored rows around it
    with nogil:
        for plane in range(planes.shape[0]):
            for y in range(rows):
                memcpy(line, &planes[plane, y, 0], 4 * columns)
                for x in range(radius):
                    line[-1 - x] = planes[plane, y, mirror(-1 - x, columns)]
                    line[columns + x] = planes[plane, y, mirror(columns + x, columns)]
                filter_lines(line - radius, 1, taps, largest, columns, across + y * pitch)
            for x in range(2 * radius):
                y = x - radius if x < radius else rows + x - radius
                memcpy(across + y * pitch, across + mirror(y, rows) * pitch, 4 * pitch)
            for y in range(rows):
                filter_lines(across + (y - radius) * pitch, pitch, taps, largest, columns, line)
                memcpy(&out[plane, y, 0], line, 4 * columns)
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
