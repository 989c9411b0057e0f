# The local key: the sums of the products of the per-pixel values, over an image or its cells.

cdef enum:
    TABLE_WIDTH = 128  # columns of a band, whose values wait in a table for their products
    TABLE_PITCH = BAND_ROWS * TABLE_WIDTH + 16

ctypedef struct Five:
    char size[5]

ctypedef fused Tall:
    Two
    Three
    Five


def sum_count(int channels):
    """The length of a local key: the direction sums, then the triangle of products."""
    return DIRECTIONS + triangle(value_count(channels), 0)


def outline_count(int channels):
    """The length of a key's outline: the direction sums, the values' and the intensity's square."""
    return DIRECTIONS + value_count(channels) + 1


cdef noinline_void sum_block(
    Tall* tall, Width* diagonal, const float* table, Py_ssize_t vectors, int first, int second,
    int count, double* sums,
) noexcept nogil:
    """Add the products of a few values from `first` on with a few from `second` on.

    A `diagonal` of One says that those are the same. It takes the values' own sums too.
    """
    cdef vfloat totals[2][16]  # three rows of five in the first; or a triangle, then the sums
    cdef vfloat others[5]
    cdef float found[2][16]
    cdef vfloat value
    cdef const float* rows = table + first * TABLE_PITCH
    cdef const float* columns = table + second * TABLE_PITCH
    cdef Py_ssize_t x
    cdef double* out
    cdef bint square = Width is Three
    cdef int a, b, high = sizeof(Tall), wide = (5 if LANES == 16 else 3) if square else high
    for a in range(high):
        for b in range(wide):
            if square:
                totals[a // 3][a % 3 * wide + b] = vsplat(0)
            elif b <= a:
                totals[0][triangle(a, b)] = totals[1][a] = vsplat(0)
    for x in range(vectors):
        for b in range(wide):
            others[b] = vload(columns + b * TABLE_PITCH + x * LANES)
        for a in range(high):
            value = vload(rows + a * TABLE_PITCH + x * LANES) if square else others[a]
            for b in range(wide):
                if square:
                    totals[a // 3][a % 3 * wide + b] += value * others[b]
                elif b <= a:
                    totals[0][triangle(a, b)] += value * others[b]
            if not square:
                totals[1][a] += value
    vsum_each(totals[0], min(high, 3) * wide if square else triangle(high, 0), found[0])
    vsum_each(totals[1], max(high - 3, 0) * wide if square else high, found[1])
    for a in range(high):
        if first + a < count:
            out = sums + triangle(first + a, 0)
            for b in range(wide):
                if square:
                    out[second + b] += found[a // 3][a % 3 * wide + b]
                elif b <= a:
                    out[second + b] += found[0][triangle(a, b)]
            if not square:
                out[0] += found[1][a]


cdef inline void sum_blocks(
    Tall* tall, const float* table, Py_ssize_t vectors, int first, int count, double* sums
) noexcept nogil:
    cdef int j, side = 5 if LANES == 16 else 3
    sum_block(tall, <One*>NULL, table, vectors, first, first, count, sums)
    for j in range(first // side):
        sum_block(tall, <Three*>NULL, table, vectors, first, 1 + j * side, count, sums)


cdef void sum_products(
    const float* table, Py_ssize_t vectors, int count, double* sums
) noexcept nogil:
    """Add the lower triangle of the products of the table's rows. The first is zero or one."""
    cdef vfloat inside = vsplat(0)
    cdef Py_ssize_t x
    cdef int i, side = 5 if LANES == 16 else 3  # as fit the registers
    for x in range(vectors):
        inside += vload(table + x * LANES)
    sums[0] += vsum(inside)
    for i in range(steps(count - 1, side)):
        if count - 1 - i * side <= 2:
            sum_blocks(<Two*>NULL, table, vectors, 1 + i * side, count, sums)
        elif LANES == 16 and count - 1 - i * side > 3:
            sum_blocks(<Five*>NULL, table, vectors, 1 + i * side, count, sums)
        else:
            sum_blocks(<Three*>NULL, table, vectors, 1 + i * side, count, sums)


cdef inline void add_lines(
    const float* lines, int count, Py_ssize_t width, double* sums
) noexcept nogil:
    cdef float found[16]
    cdef int k
    sum_lines(lines, TABLE_PITCH, count, width, found)
    for k in range(count):
        sums[k] += found[k]


cdef void sum_columns(float* table, Py_ssize_t rows, Py_ssize_t step, int count) noexcept nogil:
    """Add each value's rows to its first. After the last value, put the intensity's squares."""
    cdef Py_ssize_t value, i, row
    cdef vfloat total, one
    cdef const float* line
    for value in range(count, -1, -1):
        line = table + (value if value < count else 1) * TABLE_PITCH
        for i in range(step // LANES):
            total = vsplat(0)
            for row in range(rows):
                one = vload(line + row * step + i * LANES)
                total += one if value < count else one * one
            vstore(table + value * TABLE_PITCH + i * LANES, total)


@cython.final
cdef class LocalSums:
    """The memory and the loops that sum the local key over a grid of cells."""

    cdef Scratch pyramid_memory, table_memory, pool_memory
    cdef float* table  # the values of a band's pixels, after its directions
    cdef float* gathered  # the same for one cell
    cdef Pools pools  # its running sums are NULL if there is no pooled key
    cdef Py_ssize_t size  # of a cell's sums
    cdef float mixing[MAX_CHANNELS * MAX_CHANNELS]
    cdef int count
    cdef bint outline
    cdef const float* down  # the sign of each row, if only half of the pixels are summed
    cdef const float* across

    def __cinit__(self, Batch batch, const double[:, ::1] mixing, bint outline):
        cdef bint masked = any([batch.images[i].mask != NULL for i in range(batch.count)])
        copy_mixing(mixing, batch.channels, self.mixing)
        self.count, self.outline = value_count(batch.channels), outline
        self.size = outline_count(batch.channels) if outline else sum_count(batch.channels)
        self.pyramid_memory = Scratch(4 * pyramid_floats(
            min(batch.width, <Py_ssize_t>MAX_READ), batch.channels, masked
        ))
        cdef Py_ssize_t floats = self.count * TABLE_PITCH
        self.table_memory = Scratch(4 * ((DIRECTIONS + 4) * TABLE_PITCH + 2 * floats))
        self.table = <float*>self.table_memory.data + DIRECTIONS * TABLE_PITCH
        self.gathered = self.table + floats + 2 * TABLE_PITCH
        # A block of products may reach two rows past the last value.
        memset(self.table + floats, 0, 8 * TABLE_PITCH)
        memset(self.gathered + floats, 0, 8 * TABLE_PITCH)

    cdef add_pools(self, const int64_t[::1] ys, const int64_t[::1] xs):
        """Also sum the pooled key, over the pools between these cuts, after each cell's sums."""
        cdef Py_ssize_t rows = ys.shape[0] - 1, columns = xs.shape[0] - 1
        cdef Py_ssize_t pitch = (strip_width(xs[columns] - xs[0]) + 16) | 16
        self.pool_memory = zeroed(4 * FIELDS * (pitch + rows * columns))
        cdef float* running = <float*>self.pool_memory.data
        self.pools = Pools(
            &ys[0], &xs[0], rows, columns, running + FIELDS * pitch, running, pitch, NULL
        )
        self.size += pooled_count()

    cdef void sum_tile(
        self, const Image* image, const int64_t[::1] ys, const int64_t[::1] xs,
        Py_ssize_t left, Py_ssize_t right, double* sums,
    ) noexcept nogil:
        """Add the columns from left to right to the sums of the cells that they overlap.

        It goes by bands of rows, each within one row of cells and one of pools.
        """
        cdef Py_ssize_t stop, rows = ys.shape[0] - 1, columns = xs.shape[0] - 1
        cdef bint pooled = self.pools.running != NULL
        cdef const int64_t* pool_ys = self.pools.ys if pooled else &ys[0]
        cdef Py_ssize_t y = pool_ys[0], end = pool_ys[self.pools.rows if pooled else rows]
        cdef Py_ssize_t cut = 0, pool_row = 0  # the next cut of the cells, and the current pools
        cdef Pyramid pyramid
        start_pyramid(
            &pyramid, image, self.mixing, <float*>self.pyramid_memory.data, y, end, left, right
        )
        while y < end:
            cut += cut <= rows and y == ys[cut]
            stop = min(y + BAND_ROWS, ys[cut] if cut <= rows else end, pool_ys[pool_row + 1])
            make_rows_around(&pyramid, stop - 1 - pyramid.top)
            self.sum_band(
                &pyramid, y, stop - y, xs, left, right,
                sums + (cut - 1) * columns * self.size if 0 < cut <= rows else NULL,
            )
            if stop == pool_ys[pool_row + 1]:
                if pooled:
                    close_pools(&self.pools, pool_row, left, right)
                pool_row += 1
            y = stop

    cdef void sum_band(
        self, const Pyramid* p, Py_ssize_t y, Py_ssize_t rows, const int64_t[::1] xs,
        Py_ssize_t left, Py_ssize_t right, double* sums,
    ) noexcept nogil:
        """Add a band to the pools, and to any row of cells, a table's width at a time."""
        cdef Py_ssize_t x = left, stop, start, step, cell = 0, made = rows
        cdef Py_ssize_t span = round_up(steps(right - left, steps(right - left, TABLE_WIDTH)), 16)
        cdef Pools pools = self.pools
        while x < right:
            stop = min(x + span, right)
            step = round_up(stop - x, LANES)
            if pools.running != NULL:
                pools.running = self.pools.running + (x - left)
            if self.down == NULL:
                pixel_values(
                    p, y - p.top, rows, x - p.left, stop - x, self.table, TABLE_PITCH, step, &pools
                )
            else:
                made = half_values(
                    p, y - p.top, rows, x - p.left, stop - x, self.table, TABLE_PITCH, step, &pools,
                    self.down + y, self.across + x,
                )
            if self.outline:
                sum_columns(self.table, made, step, self.count)
            start = max(x, xs[0])
            while sums != NULL and start < min(stop, xs[xs.shape[0] - 1]):
                cell = first_pool(&xs[0], cell, start)
                self.sum_cell(
                    start - x, min(xs[cell + 1], stop) - start, made, step,
                    start == x and stop <= xs[cell + 1], sums + cell * self.size,
                )
                start = xs[cell + 1]
            x = stop

    cdef void sum_cell(
        self, Py_ssize_t start, Py_ssize_t width, Py_ssize_t rows, Py_ssize_t step, bint whole,
        double* sums,
    ) noexcept nogil:
        """Add some columns of the table, or the `whole` of it, to a cell's sums."""
        cdef const float* source = self.table - DIRECTIONS * TABLE_PITCH + start
        cdef float* out
        cdef Py_ssize_t value, row, x, vectors = steps(width, LANES)
        if self.outline:
            for row in range(steps(self.size, 16)):
                add_lines(
                    source + 16 * row * TABLE_PITCH, min(self.size - 16 * row, 16), width,
                    sums + 16 * row,
                )
            return
        add_lines(source, DIRECTIONS, width, sums)
        sums += <int>DIRECTIONS
        if whole:
            sum_products(self.table, rows * vectors, self.count, sums)
            return
        for value in range(self.count):
            source, out = self.table + value * TABLE_PITCH, self.gathered + value * TABLE_PITCH
            for row in range(rows):
                for x in range(vectors):
                    vstore(out + x * LANES, vload(source + start + x * LANES))
                source, out = source + step, out + width
            vstore(out, vsplat(0))
        sum_products(self.gathered, steps(rows * width, LANES), self.count, sums)


cdef void restore_units(
    double* sums, Py_ssize_t channels, double unit, bint outline
) noexcept nogil:
    """Undo the image's scaling in one cell. Most values are roots, so they take the unit's root."""
    cdef double factors[MAX_VALUES]
    cdef int a, b, count = value_count(channels)
    for a in range(count):
        factors[a] = unit if a == 1 or GREY_VALUES <= a < GREY_VALUES + channels - 1 else sqrt(unit)
    factors[0] = 1
    for a in range(DIRECTIONS):
        sums[a] *= unit * unit
    sums += <int>DIRECTIONS
    for a in range(count):
        for b in range(1 if outline else a + 1):
            sums[0] *= factors[a] * factors[b]
            sums += 1
    if outline:
        sums[0] *= unit * unit


cdef bint rises(const int64_t[::1] cuts, int64_t least, int64_t most):
    cdef Py_ssize_t i, last = cuts.shape[0] - 1
    return last > 0 and least <= cuts[0] and cuts[last] <= most and all(
        [cuts[i] < cuts[i + 1] for i in range(last)]
    )


def local_sums(
    Batch batch, const double[:, ::1] mixing, double[:, :, :, ::1] sums,
    const int64_t[::1] ys, const int64_t[::1] xs, bint outline,
    const int64_t[::1] pool_ys=None, const int64_t[::1] pool_xs=None, tuple signs=None,
):
    """Sum each cell between the rising cuts ys and xs into zeros: (images, rows, columns, sums).

    The intensity and the colour planes are those of the centred image. With the cuts of pools,
    which cover the cells, each cell's pooled key follows its local key. With `outline`, the local
    key's outline stands for it. With `signs` for the rows and for the columns, only the pixels
    whose two agree are summed.
    """
    cdef Py_ssize_t i, tile, cell, rows = ys.shape[0] - 1, columns = xs.shape[0] - 1
    cdef bint pooled = pool_ys is not None and pool_xs is not None
    if not pooled:
        pool_ys, pool_xs = ys, xs
    if not (rises(pool_ys, 0, batch.height) and rises(pool_xs, 0, batch.width)):
        raise ValueError("the cuts must rise within the image")
    cdef Py_ssize_t left = pool_xs[0], right = pool_xs[pool_xs.shape[0] - 1]
    if not (rises(ys, pool_ys[0], pool_ys[pool_ys.shape[0] - 1]) and rises(xs, left, right)):
        raise ValueError("the cuts must rise within the pools")
    cdef LocalSums work = LocalSums(batch, mixing, outline)
    cdef Py_ssize_t local_size = work.size, width = strip_width(right - left)
    cdef const float[::1] down, across
    if signs is not None:
        down, across = signs
        if down.shape[0] < batch.height or across.shape[0] < batch.width + LANES:
            raise ValueError("there must be a sign for each row and column, and a vector more")
        work.down, work.across = &down[0], &across[0]
    if pooled:
        work.add_pools(pool_ys, pool_xs)
    if [sums.shape[i] for i in range(4)] != [batch.count, rows, columns, work.size]:
        raise ValueError("the sums must have a row for each cell of each image")
    cdef double* out
    cdef double unit
    with nogil:
        for i in range(batch.count):
            out, unit = &sums[i, 0, 0, 0], 1 / batch.images[i].scale
            for tile in range(steps(right - left, width)):
                work.sum_tile(
                    batch.images + i, ys, xs, left + tile * width,
                    min(left + (tile + 1) * width, right), out,
                )
            if pooled:
                sum_pools(&work.pools, ys, xs, out + local_size, work.size)
                memset(work.pools.sums, 0, 4 * FIELDS * work.pools.rows * work.pools.columns)
            for cell in range(rows * columns if unit != 1 else 0):
                restore_units(out + cell * work.size, batch.channels, unit, outline)
                if pooled:
                    restore_pooled_units(out + cell * work.size + local_size, unit)


def box_sums(
    const double[:, :, ::1] cells, const int64_t[:, ::1] rows, const int64_t[:, ::1] columns
):
    """Sums of `cells` over each (start, stop) of `rows` with each of `columns`.

    They are added directly: differences of running sums would blur a faint region.
    """
    cdef Py_ssize_t i, j, k, size = cells.shape[2], length = cells.shape[1] * size
    if not (
        all([0 <= rows[i, 0] < rows[i, 1] <= cells.shape[0] for i in range(rows.shape[0])])
        and all(
            [0 <= columns[i, 0] < columns[i, 1] <= cells.shape[1] for i in range(columns.shape[0])]
        )
    ):
        raise ValueError("the boxes must lie within the cells")
    result = np.empty((rows.shape[0], columns.shape[0], size))
    cdef double[:, :, ::1] out = result
    cdef Scratch memory = Scratch(length * sizeof(double))
    cdef double* band = <double*>memory.data
    with nogil:
        for i in range(rows.shape[0]):
            add_rows(&cells[rows[i, 0], 0, 0], length, rows[i, 1] - rows[i, 0], band)
            for j in range(columns.shape[0]):
                k = columns[j, 0]
                add_rows(band + k * size, size, columns[j, 1] - k, &out[i, j, 0])
    return result


cdef void add_rows(
    const double* rows, Py_ssize_t length, Py_ssize_t count, double* out
) noexcept nogil:
    """Write the sum of `count` consecutive rows of this length."""
    cdef Py_ssize_t i, row, x
    cdef vdouble total
    for i in range(steps(length, DLANES)):
        x = min(i * DLANES, length - DLANES)  # the last vector overlaps the one before
        total = dload(rows + x)
        for row in range(1, count):
            total += dload(rows + row * length + x)
        dstore(out + x, total)
