# The local key: per-pixel values from the pyramid, and the sums of their products over cells.

cpdef enum:
    PER_LEVEL = 6  # slope, saddle, pit, peak, concave and convex
    GREY_VALUES = 2 + LEVELS * PER_LEVEL  # the constant one and the intensity come first
    DIRECTIONS = 3 * LEVELS  # each level's Lx² + Ly², Lx² - Ly² and 2 Lx Ly; summed, not multiplied

cdef enum:
    PER_COLOUR = 3  # two slopes and a Laplacian
    MAX_VALUES = 64
    TABLE_PIXELS = 1536  # pixels whose values wait in the table until their products are summed

cdef float[LEVELS] LEVEL_GAINS = [0.6, 1.2, 2.5, 5.0]

ctypedef struct Stencil:
    # Three rows of one level, `reach` pixels apart, for central differences.
    const float* above
    const float* middle
    const float* below
    Py_ssize_t reach
    float gain

ctypedef struct Derivatives:
    vfloat x, y, laplacian
    vfloat plus, cross  # Lxx - Lyy and 2 Lxy

ctypedef struct Cell:
    Py_ssize_t start, width  # its columns in the tile
    Py_ssize_t place  # where its pixels lie in the table
    Py_ssize_t index


cdef inline int value_count(Py_ssize_t channels) noexcept nogil:
    return GREY_VALUES + channels - 1 + PER_COLOUR * min(channels - 1, 2)


def value_names(int channels):
    """Name the values that `pixel_values` makes. A grey image's are the first of a colour one's."""
    names = ["one", "intensity"]
    for level in range(LEVELS):
        for name in ("slope", "saddle", "pit", "peak", "concave", "convex"):
            names.append(f"{name}{level}")
    planes = [f"colour{plane}" for plane in range(1, channels)]
    names += planes
    for prefix in planes[:2]:
        names += [f"{prefix}_slope1", f"{prefix}_slope2", f"{prefix}_blob1"]
    return tuple(names)


def sum_count(int channels):
    """The length of a local key: the direction sums, then the triangle of products."""
    return DIRECTIONS + triangle(value_count(channels), 0)


cdef inline Stencil stencil(
    const Pyramid* p, Py_ssize_t plane, int level, Py_ssize_t y, Py_ssize_t x
) noexcept nogil:
    cdef Py_ssize_t reach = 1 << max(level - 1, 0)
    return Stencil(
        p.normalised + row_offset(p, plane, level, y - reach) + x,
        p.normalised + row_offset(p, plane, level, y) + x,
        p.normalised + row_offset(p, plane, level, y + reach) + x,
        reach,
        LEVEL_GAINS[level] / reach,
    )


cdef inline Derivatives derivatives(const Stencil* s, Py_ssize_t x) noexcept nogil:
    cdef Py_ssize_t h = s.reach
    cdef vfloat centre = vload(s.middle + x), gain = vsplat(s.gain), half = vsplat(0.5)
    cdef vfloat east = vload(s.middle + x + h), west = vload(s.middle + x - h)
    cdef vfloat north = vload(s.above + x), south = vload(s.below + x)
    cdef vfloat xx = (east - centre) + (west - centre), yy = (north - centre) + (south - centre)
    cdef Derivatives d
    d.x, d.y = (east - west) * (gain * half), (north - south) * (gain * half)
    d.laplacian, d.plus = (xx + yy) * (gain * gain), (xx - yy) * (gain * gain)
    d.cross = (
        (
            vload(s.above + x + h) + vload(s.below + x - h)
        ) - (vload(s.above + x - h) + vload(s.below + x + h))
    ) * (gain * gain * half)
    return d


cdef inline vfloat signed_root(vfloat a) noexcept nogil:
    return vcopysign(vsqrt(vabs(a)), a)


cdef inline vfloat root_length(vfloat a, vfloat b) noexcept nogil:
    """The square root of the length of (a, b)."""
    return vsqrt(vsqrt(a * a + b * b))


cdef inline void copy_inside(
    const Pyramid* p, Py_ssize_t y, Py_ssize_t left, Py_ssize_t count, float* out
) noexcept nogil:
    """Write one for the pixels inside the mask, and zero for the others."""
    cdef const float* mask = p.smoothed + row_offset(p, p.planes - 1, 0, y) + left
    cdef Py_ssize_t i
    for i in range(steps(count, LANES)):
        vstore(out + i * LANES, vsplat(1) if p.image.mask == NULL else vload(mask + i * LANES))


cdef void drop_rim(
    const Pyramid* p, Py_ssize_t y, Py_ssize_t left, Py_ssize_t count, float* inside
) noexcept nogil:
    """Count as outside the pixels whose filters lose so much to the mask that they look unusual."""
    cdef const float* near = p.smoothed + row_offset(p, p.planes - 1, 1, y) + left
    cdef const float* far = p.smoothed + row_offset(p, p.planes - 1, LEVELS - 1, y) + left
    cdef Py_ssize_t x
    for x in range(round_up(count, LANES)):
        inside[x] *= (near[x] > <float>0.92) & (far[x] > <float>0.8)


cdef void pixel_values(
    const Pyramid* p, Py_ssize_t y, Py_ssize_t left, Py_ssize_t count,
    float* values, Py_ssize_t pitch, const Pools* pools,
) noexcept nogil:
    """Write one row's values as values[value][x]: the DIRECTIONS first, then `value_names`.

    With pools, also add the row to their running sums.
    """
    cdef Py_ssize_t i, x, plane, channels = p.image.channels, vectors = steps(count, LANES)
    cdef Py_ssize_t size = vectors * sizeof(vfloat)
    cdef vfloat energy, cos, sin, saddle, blob, curvature, slope, bend, inside, zero = vsplat(0)
    cdef const float* insides = values + DIRECTIONS * pitch
    cdef float* running = pools.running
    cdef float* energies = pools.energies
    cdef float* sums
    cdef Py_ssize_t step = pools.pitch
    cdef float* direction = values
    cdef float* out = values + DIRECTIONS * pitch
    cdef Stencil s, coarse
    cdef Derivatives d
    cdef int level
    copy_inside(p, y, left, count, out)
    if energies != NULL and p.image.mask != NULL:
        drop_rim(p, y, left, count, out)
    memcpy(out + pitch, p.normalised + row_offset(p, 0, 0, y) + left, size)
    out += 2 * pitch
    for i in range(vectors if running != NULL else 0):
        accumulate(running + i * LANES, vload(insides + i * LANES))
    for level in range(LEVELS):
        s = stencil(p, 0, level, y, left)
        for i in range(vectors):
            x = i * LANES
            d = derivatives(&s, x)
            energy, cos, sin = d.x * d.x + d.y * d.y, d.x * d.x - d.y * d.y, (d.x + d.x) * d.y
            blob = signed_root(d.laplacian)
            saddle = d.plus * d.plus + d.cross * d.cross
            # The saddle term fades this out where rounding would set the gradient's direction.
            curvature = signed_root(
                (cos * d.plus + sin * d.cross) / (energy + saddle * vsplat(0.01) + vsplat(1e-30))
            )
            slope, saddle = vsqrt(vsqrt(energy)), vsqrt(saddle)
            bend = vsqrt(saddle)
            vstore(out + x, slope)
            vstore(out + pitch + x, bend)
            vstore(out + 2 * pitch + x, vmax(blob, zero))
            vstore(out + 3 * pitch + x, vmax(-blob, zero))
            vstore(out + 4 * pitch + x, vmax(curvature, zero))
            vstore(out + 5 * pitch + x, vmax(-curvature, zero))
            vstore(direction + x, energy)
            vstore(direction + pitch + x, cos)
            vstore(direction + 2 * pitch + x, sin)
            if running != NULL:
                inside, sums = vload(insides + x), running + (1 + level * LEVEL_FIELDS) * step + x
                accumulate(sums, inside * slope)
                accumulate(sums + step, inside * vmax(blob, zero))
                accumulate(sums + 2 * step, inside * vmax(-blob, zero))
                accumulate_phasors(sums + 3 * step, step, cos, sin, energy, inside * slope)
                accumulate_phasors(sums + 7 * step, step, d.plus, d.cross, saddle, inside * bend)
                if energies != NULL:
                    sums = energies + 4 * level * step + x
                    accumulate(sums, inside * cos)
                    accumulate(sums + step, inside * sin)
                    accumulate(sums + 2 * step, inside * saddle * d.plus)
                    accumulate(sums + 3 * step, inside * saddle * d.cross)
        out += PER_LEVEL * pitch
        direction += 3 * pitch
    for plane in range(1, channels):
        memcpy(out, p.normalised + row_offset(p, plane, 1, y) + left, size)
        out += pitch
    for plane in range(1, min(channels, 3)):
        s, coarse = stencil(p, plane, 1, y, left), stencil(p, plane, 2, y, left)
        for i in range(vectors):
            x = i * LANES
            d = derivatives(&s, x)
            vstore(out + x, root_length(d.x, d.y))
            vstore(out + 2 * pitch + x, signed_root(d.laplacian))
            d = derivatives(&coarse, x)
            vstore(out + pitch + x, root_length(d.x, d.y))
        out += PER_COLOUR * pitch


cdef noinline_void sum_products(
    const float* table, Py_ssize_t pitch, Py_ssize_t vectors, int count, double* sums
) noexcept nogil:
    """Add the sums of the direction rows, then the lower triangle of the other rows' products."""
    cdef vfloat total[16]
    cdef vfloat other[4]
    cdef vfloat value
    cdef Py_ssize_t x
    cdef int i, j, a, b, tall = 4, wide = 4 if LANES == 16 else 3  # as fit the registers
    for i in range(DIRECTIONS):
        value = vsplat(0)
        for x in range(vectors):
            value += vload(table + i * pitch + x * LANES)
        sums[i] += vsum(value)
    table += DIRECTIONS * pitch
    sums += <int>DIRECTIONS
    for i in range(steps(count, tall)):
        for j in range(steps(min(count, (i + 1) * tall), wide)):
            for a in range(16):
                total[a] = vsplat(0)
            for x in range(vectors):
                for b in range(wide):
                    other[b] = vload(table + (j * wide + b) * pitch + x * LANES)
                for a in range(tall):
                    value = vload(table + (i * tall + a) * pitch + x * LANES)
                    for b in range(wide):
                        total[4 * a + b] += value * other[b]
            for a in range(tall):
                for b in range(wide):
                    if j * wide + b <= i * tall + a < count:
                        sums[triangle(i * tall + a, j * wide + b)] += vsum(total[4 * a + b])


@cython.final
cdef class LocalSums:
    """The memory and the loops that sum the local key over a grid of cells."""

    cdef Scratch pyramid_memory, row_memory, table_memory, cell_memory, pool_memory
    cdef Pools pools  # its running sums are NULL if there is no pooled key
    cdef Py_ssize_t size  # of a cell's sums
    cdef float mixing[MAX_CHANNELS * MAX_CHANNELS]
    cdef Py_ssize_t row_pitch, table_pitch, table_rows
    cdef int count

    def __cinit__(self, Batch batch, const double[:, ::1] mixing, Py_ssize_t cells):
        cdef Py_ssize_t i, width = min(batch.width, <Py_ssize_t>LOCAL_TILE)
        cdef bint masked = any([batch.images[i].mask != NULL for i in range(batch.count)])
        copy_mixing(mixing, batch.channels, self.mixing)
        self.count = value_count(batch.channels)
        cells = min(cells, width)
        self.table_rows = max(TABLE_PIXELS // width, 8 if cells > 1 else 1)
        self.row_pitch = (round_up(width, 16) + 16) | 16
        self.table_pitch = round_up(self.table_rows * width + 2 * LANES * cells, 16) | 16
        self.pyramid_memory = Scratch(
            4 * pyramid_floats(min(batch.width, width + 2 * HALO), batch.channels, masked)
        )
        self.row_memory = zeroed(4 * (DIRECTIONS + self.count) * self.row_pitch)
        self.table_memory = Scratch(4 * (DIRECTIONS + self.count + 3) * self.table_pitch)
        memset(
            <float*>self.table_memory.data + (DIRECTIONS + self.count) * self.table_pitch, 0,
            12 * self.table_pitch
        )
        self.cell_memory = Scratch(cells * sizeof(Cell))
        self.size = sum_count(batch.channels)

    cdef add_pools(self, const int64_t[::1] ys, const int64_t[::1] xs):
        """Also sum the pooled key, over the pools between these cuts, after each cell's sums."""
        cdef Py_ssize_t rows = ys.shape[0] - 1, columns = xs.shape[0] - 1
        self.pool_memory = zeroed(4 * FIELDS * (self.row_pitch + rows * columns))
        cdef float* running = <float*>self.pool_memory.data
        self.pools = Pools(
            &ys[0], &xs[0], rows, columns, running + FIELDS * self.row_pitch, running,
            self.row_pitch, NULL,
        )
        self.size += pooled_count()

    cdef void sum_tile(
        self, const Image* image, const int64_t[::1] ys, const int64_t[::1] xs,
        Py_ssize_t left, Py_ssize_t right, double* sums,
    ) noexcept nogil:
        """Add the columns from left to right to the sums of the cells that they overlap."""
        cdef Cell* cells = <Cell*>self.cell_memory.data
        cdef Py_ssize_t i, row, y, start, width, held, pitch, count = 0, place = 0
        cdef float* values
        cdef Py_ssize_t columns = xs.shape[0] - 1, size = self.size, pool_row = 0
        for i in range(columns):
            start = max(xs[i], left)
            width = min(xs[i + 1], right) - start
            if width > 0:
                cells[count] = Cell(start - left, width, place, i)
                place += round_up(self.table_rows * width, LANES) + LANES
                count += 1
        cdef Pyramid pyramid
        start_pyramid(
            &pyramid, image, self.mixing, <float*>self.pyramid_memory.data,
            ys[0], ys[ys.shape[0] - 1], left, right,
        )
        cdef Py_ssize_t top = pyramid.top, edge = pyramid.left
        for row in range(ys.shape[0] - 1):
            held = 0
            for y in range(ys[row], ys[row + 1]):
                make_rows_around(&pyramid, y - top)
                if count == 1 and image.mask == NULL:  # the row can go straight into the table
                    values = <float*>self.table_memory.data + held * (right - left)
                    pitch = self.table_pitch
                else:
                    values, pitch = <float*>self.row_memory.data, self.row_pitch
                pixel_values(
                    &pyramid, y - top, left - edge, right - left, values, pitch, &self.pools
                )
                if self.pools.running != NULL and y + 1 == self.pools.ys[pool_row + 1]:
                    close_pools(&self.pools, pool_row, left, right)
                    pool_row += 1
                if values == self.row_memory.data:
                    self.buffer_row(cells, count, held, image.mask != NULL)
                held += 1
                if held == self.table_rows or y + 1 == ys[row + 1]:
                    for i in range(count):
                        self.sum_cell(
                            cells + i, held, sums + (row * columns + cells[i].index) * size
                        )
                    held = 0

    cdef void buffer_row(
        self, const Cell* cells, Py_ssize_t count, Py_ssize_t held, bint masked
    ) noexcept nogil:
        """Append the row's values to each cell's part of the table, as zeros outside the mask."""
        cdef const float* inside = <float*>self.row_memory.data + DIRECTIONS * self.row_pitch
        cdef const float* source
        cdef float* out
        cdef Py_ssize_t value, i, x, start
        cdef vfloat chunk
        for value in range(DIRECTIONS + self.count):
            source = <float*>self.row_memory.data + value * self.row_pitch
            for i in range(count):
                start = cells[i].start
                out = <float*>self.table_memory.data + value * self.table_pitch
                out += cells[i].place + held * cells[i].width
                for x in range(steps(cells[i].width, LANES)):
                    chunk = vload(source + start + x * LANES)
                    if masked:
                        chunk = vif_less(
                            vsplat(0), vload(inside + start + x * LANES), chunk, vsplat(0)
                        )
                    vstore(out + x * LANES, chunk)

    cdef void sum_cell(self, const Cell* cell, Py_ssize_t held, double* sums) noexcept nogil:
        """Add the products of a cell's `held` rows in the table to its sums."""
        cdef float* table = <float*>self.table_memory.data + cell.place
        cdef Py_ssize_t value
        for value in range(DIRECTIONS + self.count):
            vstore(table + value * self.table_pitch + held * cell.width, vsplat(0))
        sum_products(table, self.table_pitch, steps(held * cell.width, LANES), self.count, sums)


cdef void restore_units(double* sums, Py_ssize_t channels, double unit) noexcept nogil:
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
        for b in range(a + 1):
            sums[b] *= factors[a] * factors[b]
        sums += a + 1


cdef bint rises(const int64_t[::1] cuts, int64_t least, int64_t most):
    cdef Py_ssize_t i, last = cuts.shape[0] - 1
    return last > 0 and least <= cuts[0] and cuts[last] <= most and all(
        [cuts[i] < cuts[i + 1] for i in range(last)]
    )


cdef bint spans_the_same(const int64_t[::1] cuts, const int64_t[::1] other):
    cdef int64_t start = other[0], stop = other[other.shape[0] - 1]
    return rises(cuts, start, stop) and cuts[0] == start and cuts[cuts.shape[0] - 1] == stop


def local_sums(
    Batch batch, const double[:, ::1] mixing, const int64_t[::1] ys, const int64_t[::1] xs,
    const int64_t[::1] pool_ys=None, const int64_t[::1] pool_xs=None,
):
    """Sums over each cell between the rising cuts ys and xs: (images, rows, columns, sums).

    The intensity and the colour planes are those of the centred image. With the cuts of pools,
    which cover the same pixels, each cell's pooled key follows its local key.
    """
    cdef Py_ssize_t i, tile, cell, rows = ys.shape[0] - 1, columns = xs.shape[0] - 1
    cdef bint pooled = pool_ys is not None and pool_xs is not None
    if not (
        rises(ys, 0, batch.height) and rises(xs, 0, batch.width)
        and (not pooled or spans_the_same(pool_ys, ys) and spans_the_same(pool_xs, xs))
    ):
        raise ValueError("the cuts must rise within the image")
    cdef LocalSums work = LocalSums(batch, mixing, columns)
    cdef Py_ssize_t local_size = work.size
    if pooled:
        work.add_pools(pool_ys, pool_xs)
    result = np.zeros((batch.count, rows, columns, work.size))
    cdef double[:, :, :, ::1] sums = result
    cdef double* out
    cdef double unit
    cdef Py_ssize_t span = xs[columns] - xs[0]
    cdef Py_ssize_t width = strip_width(span)
    with nogil:
        for i in range(batch.count):
            out, unit = &sums[i, 0, 0, 0], 1 / batch.images[i].scale
            for tile in range(steps(span, width)):
                work.sum_tile(
                    batch.images + i, ys, xs, xs[0] + tile * width,
                    min(xs[0] + (tile + 1) * width, xs[columns]), out,
                )
            if pooled:
                sum_pools(&work.pools, ys, xs, out + local_size, work.size)
                memset(work.pools.sums, 0, 4 * FIELDS * work.pools.rows * work.pools.columns)
            for cell in range(rows * columns if unit != 1 else 0):
                restore_units(out + cell * work.size, batch.channels, unit)
                if pooled:
                    restore_pooled_units(out + cell * work.size + local_size, unit)
    return result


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
