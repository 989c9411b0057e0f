# Stacks of planes over a grid of cells: smoothing them, halving them and enlarging them.

@cython.final
cdef class Planes:
    """Floats as (rows, count, pitch), of which the first `columns` of each line are cells."""

    cdef Scratch memory
    cdef float* data
    cdef readonly Py_ssize_t rows, count, columns
    cdef Py_ssize_t pitch

    def __cinit__(self, Py_ssize_t rows, Py_ssize_t count, Py_ssize_t columns):
        if min(rows, count, columns) < 1:
            raise ValueError("planes cannot be empty")
        self.rows, self.count, self.columns = rows, count, columns
        self.pitch = round_up(columns + 1, 16) | 16
        self.memory = Scratch(4 * (rows * count * self.pitch + 32))
        self.data = <float*>self.memory.data

    cdef inline float* line(self, Py_ssize_t row, Py_ssize_t plane) noexcept nogil:
        return self.data + (row * self.count + plane) * self.pitch

    cdef inline void zero_end(self, Py_ssize_t row, Py_ssize_t plane) noexcept nogil:
        memset(self.line(row, plane) + self.columns, 0, 4 * (self.pitch - self.columns))

    cdef check_rows(self, Py_ssize_t start, Py_ssize_t stop):
        if not 0 <= start < stop <= self.rows:
            raise ValueError("the rows must lie within the planes")


cdef inline void filter_down(
    const float* line, Py_ssize_t step, const float* taps, Py_ssize_t first, Py_ssize_t count,
    Py_ssize_t rows, Py_ssize_t columns, float* out,
) noexcept nogil:
    """Weigh `count` rows from `first` on, of those that exist. `line` is row 0."""
    cdef Py_ssize_t i, k, low = max(0, -first), high = min(count, rows - first)
    cdef vfloat total
    for i in range(steps(columns, LANES)):
        total = vsplat(0)
        for k in range(low, high):
            total += vsplat(taps[k]) * vload(line + (first + k) * step + i * LANES)
        vstore(out + i * LANES, total)


cdef void halve_row(Planes fine, Planes coarse, Py_ssize_t row, float* spare) noexcept nogil:
    """Filter by [1 3 3 1] and keep every other cell. `spare` is a line with zeros around it."""
    cdef float[4] taps = [1, 3, 3, 1]
    cdef Py_ssize_t plane, x
    cdef unaliased out
    for plane in range(fine.count):
        filter_down(
            fine.line(0, plane), fine.count * fine.pitch, taps, 2 * row - 1, 4, fine.rows,
            fine.columns, spare,
        )
        out = coarse.line(row, plane)
        for x in range(coarse.columns):
            out[x] = spare[2 * x - 1] + spare[2 * x + 2] + 3 * (spare[2 * x] + spare[2 * x + 1])
        coarse.zero_end(row, plane)


ctypedef struct Between:
    # A place on a coarser grid: the cell before it, the one after, and the share of the latter.
    Py_ssize_t before, after
    float share


cdef inline Between between(Py_ssize_t at, Py_ssize_t factor, Py_ssize_t cells) noexcept nogil:
    cdef double place = min(max((at + 0.5) / factor - 0.5, 0), cells - 1)
    cdef Py_ssize_t before = <Py_ssize_t>place
    return Between(before, min(before + 1, cells - 1), place - before)


@cython.final
cdef class Enlarger:
    """Linear interpolation of planes on a grid that is `factor` times finer, at least twice."""

    cdef Planes planes
    cdef Scratch memory
    cdef Py_ssize_t factor
    cdef int32_t* starts  # the cell before each column
    cdef float* shares
    cdef float* blended

    def __cinit__(self, Planes planes, Py_ssize_t factor):
        cdef Py_ssize_t x, columns = factor * planes.pitch + 16
        cdef Between at
        self.planes, self.factor = planes, factor
        self.memory = zeroed(4 * (2 * columns + planes.count * planes.pitch + 64))
        self.blended = <float*>self.memory.data
        self.shares = self.blended + planes.count * planes.pitch + 64
        self.starts = <int32_t*>(self.shares + columns)
        for x in range(columns):
            at = between(x, factor, planes.columns)
            self.starts[x], self.shares[x] = at.before, at.share

    cdef void blend(self, Py_ssize_t y, Py_ssize_t left, Py_ssize_t count) noexcept nogil:
        """Interpolate down to row y, for `stretch` to read these columns."""
        cdef Between at = between(y, self.factor, self.planes.rows)
        cdef Py_ssize_t plane, i, x, first = self.starts[left] // LANES
        cdef Py_ssize_t last = min(self.starts[left + count - 1] + 1, self.planes.columns - 1)
        cdef const float* above = self.planes.line(at.before, 0)
        cdef const float* below = self.planes.line(at.after, 0)
        cdef float* out = self.blended
        cdef Py_ssize_t pitch = self.planes.pitch
        for plane in range(self.planes.count):
            for i in range(first, last // LANES + 1):
                x = plane * pitch + i * LANES
                vstore(
                    out + x,
                    vload(above + x) + vsplat(at.share) * (vload(below + x) - vload(above + x)),
                )

    cdef void stretch(
        self, Py_ssize_t left, Py_ssize_t count, float* out, Py_ssize_t pitch
    ) noexcept nogil:
        """Write these columns of the blended row as out[plane][x]."""
        cdef Py_ssize_t plane, i, start, planes = self.planes.count, step = self.planes.pitch
        cdef const float* line
        cdef vint index
        cdef vfloat share, before
        for i in range(steps(count, LANES)):
            start = self.starts[left + i * LANES] & -<int>PICK_ALIGNMENT
            index = iload(self.starts + left + i * LANES) - isplat(start)
            share, line = vload(self.shares + left + i * LANES), self.blended + start
            for plane in range(planes):
                before = vpick(line + plane * step, index, 0)
                vstore(
                    out + plane * pitch + i * LANES,
                    before + share * (vpick(line + plane * step, index, 1) - before),
                )
