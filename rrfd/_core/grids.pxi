# Sums of the local key's values, and of its phasors, on cells of 4, 8, 16, ... pixels.
#
# A grid's planes are the values (the first counts the inside pixels), then the phasors. With
# `energies`, the same follow at the fourth power of their size, which single pixels can sway.

cpdef enum:
    FINEST_CELL = 4

cdef enum:
    PHASOR_FIELDS = 4 * LEVELS  # the gradient's and the saddle's, as pairs
    CHUNK = 64  # pixels whose features and hidden units stay in the first cache
    CHUNK_PITCH = CHUNK + 16
    CELLS_PITCH = FINEST_CELL * CHUNK + 16  # of a chunk's values in a row of the finest cells


cdef inline vfloat squared(vfloat a) noexcept nogil:
    return a * a


cdef inline void sum_fours(const float* line, Py_ssize_t cells, unaliased out) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(cells):
        out[x] = (line[4 * x] + line[4 * x + 1]) + (line[4 * x + 2] + line[4 * x + 3])


cdef void running_lines(Py_ssize_t values, Py_ssize_t* line_of) noexcept nogil:
    """Which running sum each field has. Those from FIELDS on are not the pooled key's."""
    cdef Py_ssize_t i, level, value, own
    for i in range(values):
        line_of[i] = FIELDS + i if i else 0
    for i in range(values + PHASOR_FIELDS):
        line_of[values + PHASOR_FIELDS + i] = FIELDS + values + i
    for level in range(LEVELS):
        value, own = 2 + level * PER_LEVEL, 1 + level * LEVEL_FIELDS
        line_of[value], line_of[value + 2], line_of[value + 3] = own, own + 1, own + 2
        for i in range(4):
            line_of[values + 4 * level + i] = own + 3 + i % 2 + i // 2 * PHASORS


cdef inline void accumulate_rest(
    const float* made, Py_ssize_t values, const Py_ssize_t* line_of, const Pools* pools,
    Py_ssize_t rows, Py_ssize_t count,
) noexcept nogil:
    """Add to their running sums the fields that `pixel_values` has not."""
    cdef Py_ssize_t value, i, row
    cdef vfloat plain, fourth, one
    for value in range(values):
        if line_of[value] < FIELDS and pools.energies == NULL:
            continue
        for i in range(steps(count, LANES)):
            plain = fourth = vsplat(0)
            for row in range(rows):
                one = vload(made + value * CELLS_PITCH + row * CHUNK + i * LANES)
                plain += one
                fourth += squared(squared(one))
            if line_of[value] >= FIELDS:
                accumulate(pools.running + line_of[value] * pools.pitch + i * LANES, plain)
            if pools.energies != NULL:
                accumulate(pools.energies + (value - values) * pools.pitch + i * LANES, fourth)


@cython.final
cdef class Grids:
    """The sums in a box of one image. Rows and columns count from that box's corner.

    Each step fills some rows, so that threads can share it: `sum_cells`, then `halve` for each
    coarser grid.
    """

    cdef Batch batch
    cdef float mixing[MAX_CHANNELS * MAX_CHANNELS]
    cdef Py_ssize_t top, left, height, width
    cdef bint energies
    cdef readonly list sums

    def __cinit__(self, Batch batch, const double[:, ::1] mixing, box, int count, bint energies):
        self.batch, self.energies = batch, energies
        copy_mixing(mixing, batch.channels, self.mixing)
        self.top, self.left = box[0].start, box[1].start
        self.height, self.width = box[0].stop - self.top, box[1].stop - self.left
        if not (
            0 <= self.top < box[0].stop <= batch.height
            and 0 <= self.left < box[1].stop <= batch.width
        ):
            raise ValueError("the box must lie within the image")
        planes = (1 + energies) * (value_count(batch.channels) + PHASOR_FIELDS)
        self.sums = [
            Planes(steps(self.height, cell), planes, steps(self.width, cell))
            for cell in [FINEST_CELL << i for i in range(count)]
        ]

    cdef Scratch pyramid_memory(self):
        return Scratch(4 * pyramid_floats(
            min(self.batch.width, <Py_ssize_t>MAX_READ), self.batch.channels,
            self.batch.images.mask != NULL,
        ))

    cdef void start(
        self, Pyramid* p, Scratch memory, Py_ssize_t top, Py_ssize_t bottom,
        Py_ssize_t left, Py_ssize_t right,
    ) noexcept nogil:
        start_pyramid(
            p, self.batch.images, self.mixing, <float*>memory.data,
            self.top + top, self.top + bottom, self.left + left, self.left + right,
        )

    def sum_cells(self, Py_ssize_t start, Py_ssize_t stop):
        """Sum the values and the phasors over these rows of the finest cells."""
        cdef Planes sums = self.sums[0]
        sums.check_rows(start, stop)
        cdef Py_ssize_t values = value_count(self.batch.channels), span = strip_width(self.width)
        cdef Py_ssize_t i, x, y, row, strip, left, count, chunk, width, height
        cdef Py_ssize_t pitch = (span + 16) | 16
        cdef Py_ssize_t lines = FIELDS + values + self.energies * (values + PHASOR_FIELDS)
        cdef Scratch memory = self.pyramid_memory()
        cdef Scratch rows = zeroed(4 * (lines * pitch + (DIRECTIONS + values) * CELLS_PITCH))
        cdef float* running = <float*>rows.data
        cdef float* made = running + lines * pitch + DIRECTIONS * CELLS_PITCH
        cdef Py_ssize_t line_of[2 * (MAX_VALUES + PHASOR_FIELDS)]
        cdef Pools pools
        cdef Pyramid pyramid
        running_lines(values, line_of)
        pools.pitch, pools.energies = pitch, NULL
        with nogil:
            for strip in range(steps(self.width, span)):
                left = strip * span
                count = min(span, self.width - left)
                self.start(
                    &pyramid, memory, start * FINEST_CELL, min(stop * FINEST_CELL, self.height),
                    left, left + count,
                )
                for row in range(start, stop):
                    y = self.top + row * FINEST_CELL - pyramid.top
                    height = min(<int>FINEST_CELL, self.height - row * FINEST_CELL)
                    make_rows_around(&pyramid, y + height - 1)
                    for chunk in range(steps(count, CHUNK)):
                        x = chunk * CHUNK
                        pools.running, width = running + x, min(count - x, <int>CHUNK)
                        if self.energies:
                            pools.energies = pools.running + (FIELDS + 2 * values) * pitch
                        pixel_values(
                            &pyramid, y, height, self.left + left + x - pyramid.left, width,
                            made, CELLS_PITCH, CHUNK, &pools,
                        )
                        accumulate_rest(made, values, line_of, &pools, height, width)
                    for i in range(sums.count):
                        memset(running + line_of[i] * pitch + count, 0, 4 * FINEST_CELL)
                        sum_fours(
                            running + line_of[i] * pitch, steps(count, FINEST_CELL),
                            sums.line(row, i) + left // FINEST_CELL,
                        )
                        if strip == 0:
                            sums.zero_end(row, i)
                    memset(running, 0, 4 * lines * pitch)

    def halve(self, int grid, Py_ssize_t start, Py_ssize_t stop):
        """Make these rows of a grid's sums from the next finer grid's."""
        if not 0 < grid < len(self.sums):
            raise ValueError("there is no such grid")
        cdef Planes fine = self.sums[grid - 1], coarse = self.sums[grid]
        cdef Scratch spare = zeroed(4 * (fine.pitch + 32))
        cdef Py_ssize_t row
        coarse.check_rows(start, stop)
        with nogil:
            for row in range(start, stop):
                halve_row(fine, coarse, row, <float*>spare.data + 16)


cdef Scratch means_memory(Planes sums):
    return zeroed(4 * ((sums.count + 2) * sums.pitch + 32))


cdef float* window_means(Planes sums, Py_ssize_t row, float* memory) noexcept nogil:
    """The means in a Gaussian window about each cell of a row, as lines in `means_memory`.

    The first line has the windows' weights instead.
    """
    cdef float[5] taps = [0.0625, 0.25, 0.375, 0.25, 0.0625]
    cdef Py_ssize_t plane, i, x, pitch = sums.pitch
    cdef float* inverse = memory + sums.count * pitch
    cdef float* down = inverse + pitch + 16
    cdef vfloat total
    for plane in range(sums.count):
        filter_down(
            sums.line(0, plane), sums.count * pitch, taps, row - 2, 5, sums.rows, sums.columns, down
        )
        for i in range(steps(sums.columns, LANES)):
            x = i * LANES
            total = binomial(down + x - 2, down + x - 1, down + x, down + x + 1, down + x + 2)
            if plane == 0:
                vstore(inverse + x, vsplat(1) / vmax(total, vsplat(1e-3)))
            vstore(memory + plane * pitch + x, total * vload(inverse + x) if plane else total)
    return memory
