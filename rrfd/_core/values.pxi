# The per-pixel values of the local key, from the pyramid's derivatives.

cpdef enum:
    PER_LEVEL = 6  # slope, saddle, pit, peak, concave and convex
    GREY_VALUES = 2 + LEVELS * PER_LEVEL  # the constant one and the intensity come first
    DIRECTIONS = 3 * LEVELS  # each level's Lx² + Ly², Lx² - Ly² and 2 Lx Ly; summed, not multiplied

cdef enum:
    PER_COLOUR = 3  # two slopes and a Laplacian
    MAX_VALUES = 64

cdef float[LEVELS] LEVEL_GAINS = [0.6, 1.2, 2.5, 5.0]

# A `Fill` of Two makes values for half of the pixels. Each row of values then comes from two rows
# of pixels, and a `side` below zero says in which lanes the second stands.

ctypedef struct Stencil:
    # Three rows of one level, `reach` pixels apart, for central differences; and a second three.
    const float* above[2]
    const float* middle[2]
    const float* below[2]
    Py_ssize_t reach
    float gain

ctypedef struct Swath:
    # Some rows of pixels, and where their values go: values[value * pitch + row * step + x].
    const Pyramid* pyramid
    Py_ssize_t ys[BAND_ROWS][2]
    Py_ssize_t rows, left, vectors
    const float* sides
    float* values
    Py_ssize_t pitch, step

ctypedef struct Derivatives:
    vfloat x, y, laplacian
    vfloat plus, cross  # Lxx - Lyy and 2 Lxy


cpdef inline int value_count(Py_ssize_t channels) noexcept nogil:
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


cdef inline Stencil stencil(
    Fill* fill, const Swath* b, Py_ssize_t plane, int level, Py_ssize_t row
) noexcept nogil:
    cdef const Pyramid* p = b.pyramid
    cdef const float* start = p.normalised + b.left
    cdef Stencil s
    cdef Py_ssize_t k, y
    s.reach = 1 << max(level - 1, 0)
    s.gain = LEVEL_GAINS[level] / s.reach
    for k in range(2):
        y = b.ys[row][k % sizeof(Fill)]
        s.above[k] = start + row_offset(p, plane, level, y - s.reach)
        s.middle[k] = start + row_offset(p, plane, level, y)
        s.below[k] = start + row_offset(p, plane, level, y + s.reach)
    return s


cdef inline vfloat side_at(Fill* fill, const Swath* b, Py_ssize_t x) noexcept nogil:
    return vsplat(0) if Fill is One else vload(b.sides + x)


cdef inline vfloat tap(
    Fill* fill, const float* const* lines, Py_ssize_t x, vfloat side
) noexcept nogil:
    if Fill is One:
        return vload(lines[0] + x)
    else:
        return vif_less(side, vsplat(0), vload(lines[1] + x), vload(lines[0] + x))


cdef inline Derivatives derivatives(
    Fill* fill, const Stencil* s, Py_ssize_t x, vfloat side
) noexcept nogil:
    cdef Py_ssize_t h = s.reach
    cdef vfloat centre = tap(fill, s.middle, x, side), gain = vsplat(s.gain), half = vsplat(0.5)
    cdef vfloat east = tap(fill, s.middle, x + h, side), west = tap(fill, s.middle, x - h, side)
    cdef vfloat north = tap(fill, s.above, x, side), south = tap(fill, s.below, x, side)
    cdef vfloat xx = (east - centre) + (west - centre), yy = (north - centre) + (south - centre)
    cdef vfloat rising = tap(fill, s.above, x + h, side) + tap(fill, s.below, x - h, side)
    cdef vfloat falling = tap(fill, s.above, x - h, side) + tap(fill, s.below, x + h, side)
    cdef Derivatives d
    d.x, d.y = (east - west) * (gain * half), (north - south) * (gain * half)
    d.laplacian, d.plus = (xx + yy) * (gain * gain), (xx - yy) * (gain * gain)
    d.cross = (rising - falling) * (gain * gain * half)
    return d


cdef inline vfloat signed_root(vfloat a) noexcept nogil:
    return vcopysign(vsqrt(vabs(a)), a)


cdef inline vfloat root_length(vfloat a, vfloat b) noexcept nogil:
    """The square root of the length of (a, b)."""
    return vsqrt(vsqrt(a * a + b * b))


cdef inline void copy_inside(
    const Pyramid* p, Py_ssize_t y, Py_ssize_t left, Py_ssize_t count, float* out
) noexcept nogil:
    """Write one for the pixels inside the mask, and zero for the others and past the last."""
    cdef const float* mask = p.smoothed + row_offset(p, p.planes - 1, 0, y) + left
    cdef Py_ssize_t i
    for i in range(steps(count, LANES)):
        vstore(
            out + i * LANES,
            first_lanes(count - i * LANES)
            * (vsplat(1) if p.image.mask == NULL else vload(mask + i * LANES)),
        )


cdef void drop_rim(
    const Pyramid* p, Py_ssize_t y, Py_ssize_t left, Py_ssize_t count, float* inside
) noexcept nogil:
    """Count as outside the pixels whose filters lose so much to the mask that they look unusual."""
    cdef const float* near = p.smoothed + row_offset(p, p.planes - 1, 1, y) + left
    cdef const float* far = p.smoothed + row_offset(p, p.planes - 1, LEVELS - 1, y) + left
    cdef Py_ssize_t x
    for x in range(round_up(count, LANES)):
        inside[x] *= (near[x] > <float>0.92) & (far[x] > <float>0.8)


cdef inline void copy_plane(
    Fill* fill, const Swath* b, Py_ssize_t plane, int level, int value
) noexcept nogil:
    cdef Py_ssize_t row, i, x
    cdef Stencil s
    cdef const float* inside
    for row in range(b.rows):
        s, inside = stencil(fill, b, plane, level, row), b.values + row * b.step
        for i in range(b.vectors):
            x = i * LANES
            vstore(
                <float*>inside + value * b.pitch + x,
                vload(inside + x) * tap(fill, s.middle, x, side_at(fill, b, x)),
            )


cdef noinline_void level_values(
    Fill* fill, Part* extras, const Swath* band, int level, const Pools* pools
) noexcept nogil:
    """One level's values. `extras` is One for no more, Two for the pools, Three for energies too.

    It goes down each vector of columns, so that their sums stay in registers.
    """
    cdef Swath b = band[0]
    cdef Stencil stencils[BAND_ROWS]
    cdef vfloat directions[3]
    cdef vfloat fields[LEVEL_FIELDS]
    cdef vfloat energies[4]
    cdef vfloat energy, cos, sin, saddle, blob, pit, curvature, concave, slope, bend, inside, side
    cdef Derivatives d
    cdef Py_ssize_t i, k, x, row, pitch = b.pitch
    cdef float* out
    for row in range(b.rows):
        stencils[row] = stencil(fill, band, 0, level, row)
    for i in range(b.vectors):
        x = i * LANES
        side = side_at(fill, &b, x)
        for k in range(3):
            directions[k] = vsplat(0)
        for k in range(LEVEL_FIELDS):
            fields[k] = vsplat(0)
        for k in range(4):
            energies[k] = vsplat(0)
        for row in range(b.rows):
            out = b.values + row * b.step + x
            d, inside = derivatives(fill, stencils + row, x, side), vload(out)
            energy, cos, sin = d.x * d.x + d.y * d.y, d.x * d.x - d.y * d.y, (d.x + d.x) * d.y
            blob = inside * signed_root(d.laplacian)
            saddle = d.plus * d.plus + d.cross * d.cross
            # The saddle term fades this out where rounding would set the gradient's direction.
            curvature = inside * signed_root(
                (cos * d.plus + sin * d.cross) / (energy + saddle * vsplat(0.01) + vsplat(1e-30))
            )
            slope, saddle = inside * vsqrt(vsqrt(energy)), vsqrt(saddle)
            bend = inside * vsqrt(saddle)
            pit, concave = vmax(blob, vsplat(0)), vmax(curvature, vsplat(0))
            out += (2 + level * PER_LEVEL) * pitch
            vstore(out, slope)
            vstore(out + pitch, bend)
            vstore(out + 2 * pitch, pit)
            vstore(out + 3 * pitch, pit - blob)
            vstore(out + 4 * pitch, concave)
            vstore(out + 5 * pitch, concave - curvature)
            directions[0] += inside * energy
            directions[1] += inside * cos
            directions[2] += inside * sin
            if Part is not One:
                fields[0] += slope
                fields[1] += pit
                fields[2] += pit - blob
                add_phasors(fields + 3, cos, sin, energy, slope)
                add_phasors(fields + 7, d.plus, d.cross, saddle, bend)
            if Part is Three:
                energies[2] += inside * saddle * d.plus
                energies[3] += inside * saddle * d.cross
        energies[0], energies[1] = directions[1], directions[2]
        for k in range(3):
            vstore(b.values + (3 * level + k - DIRECTIONS) * pitch + x, directions[k])
        for k in range(0 if Part is One else <int>LEVEL_FIELDS):
            accumulate(pools.running + (1 + level * LEVEL_FIELDS + k) * pools.pitch + x, fields[k])
        for k in range(4 if Part is Three else 0):
            accumulate(pools.energies + (4 * level + k) * pools.pitch + x, energies[k])


cdef noinline_void colour_values(
    Fill* fill, const Swath* band, Py_ssize_t plane, int value
) noexcept nogil:
    cdef Swath b = band[0]
    cdef Stencil fine, coarse
    cdef Derivatives d
    cdef vfloat inside, side
    cdef Py_ssize_t row, i, at
    cdef float* out = b.values + value * b.pitch
    for row in range(b.rows):
        fine, coarse = stencil(fill, band, plane, 1, row), stencil(fill, band, plane, 2, row)
        for i in range(b.vectors):
            at, side = row * b.step + i * LANES, side_at(fill, &b, i * LANES)
            d, inside = derivatives(fill, &fine, i * LANES, side), vload(b.values + at)
            vstore(out + at, inside * root_length(d.x, d.y))
            vstore(out + 2 * b.pitch + at, inside * signed_root(d.laplacian))
            d = derivatives(fill, &coarse, i * LANES, side)
            vstore(out + b.pitch + at, inside * root_length(d.x, d.y))


cdef void swath_values(Fill* fill, const Swath* b, const Pools* pools) noexcept nogil:
    """Write all the values after the first, which says what is inside."""
    cdef Py_ssize_t i, row, plane, channels = b.pyramid.image.channels
    cdef int level
    for row in range(b.rows if pools.running != NULL else 0):
        for i in range(b.vectors):
            accumulate(pools.running + i * LANES, vload(b.values + row * b.step + i * LANES))
    copy_plane(fill, b, 0, 0, 1)
    for level in range(LEVELS):
        if pools.running == NULL:
            level_values(fill, <One*>NULL, b, level, pools)
        elif Fill is Two or pools.energies == NULL:
            level_values(fill, <Two*>NULL, b, level, pools)
        else:
            level_values(<One*>NULL, <Three*>NULL, b, level, pools)
    for plane in range(1, channels):
        copy_plane(fill, b, plane, 1, GREY_VALUES + plane - 1)
    for plane in range(1, min(channels, 3)):
        colour_values(fill, b, plane, GREY_VALUES + channels - 1 + PER_COLOUR * (plane - 1))


cdef inline Swath swath(
    const Pyramid* p, Py_ssize_t left, Py_ssize_t count, float* values, Py_ssize_t pitch,
    Py_ssize_t step,
) noexcept nogil:
    cdef Swath b
    b.pyramid, b.left, b.vectors = p, left, steps(count, LANES)
    b.values, b.pitch, b.step = values, pitch, step
    return b


cdef void pixel_values(
    const Pyramid* p, Py_ssize_t y, Py_ssize_t rows, Py_ssize_t left, Py_ssize_t count,
    float* values, Py_ssize_t pitch, Py_ssize_t step, const Pools* pools,
) noexcept nogil:
    """Write the `value_names` of up to BAND_ROWS rows, which are all zero outside the mask.

    The DIRECTIONS lines before `values` get each column's sums, and so do any pools.
    """
    cdef Swath b = swath(p, left, count, values, pitch, step)
    cdef Py_ssize_t row
    b.rows = rows
    for row in range(rows):
        b.ys[row][0] = y + row
        copy_inside(p, y + row, left, count, values + row * step)
        if pools.energies != NULL and p.image.mask != NULL:
            drop_rim(p, y + row, left, count, values + row * step)
    swath_values(<One*>NULL, &b, pools)


cdef Py_ssize_t half_values(
    const Pyramid* p, Py_ssize_t y, Py_ssize_t rows, Py_ssize_t left, Py_ssize_t count,
    float* values, Py_ssize_t pitch, Py_ssize_t step, const Pools* pools,
    const float* down, const float* across,
) noexcept nogil:
    """As `pixel_values`, for the pixels whose row and column have the same sign.

    `down` and `across` have those of these rows and columns. It returns the rows that it wrote.
    """
    cdef Swath b = swath(p, left, count, values, pitch, step)
    cdef Py_ssize_t row, i, x
    cdef Py_ssize_t[2] found = [0, 0]
    cdef const float* insides[2]
    cdef int k
    for row in range(rows):
        k = down[row] < 0
        b.ys[found[k]][k] = y + row
        found[k] += 1
    b.rows, b.sides = max(found[0], found[1]), across
    insides[0], insides[1] = values + pitch, values + 2 * pitch  # which are free as yet
    for row in range(b.rows):
        for k in range(2):
            if row < found[k]:
                copy_inside(p, b.ys[row][k], left, count, <float*>insides[k])
            else:
                b.ys[row][k] = y
                memset(<float*>insides[k], 0, 4 * step)
        for i in range(b.vectors):
            x = i * LANES
            vstore(values + row * step + x, tap(<Two*>NULL, insides, x, vload(across + x)))
    swath_values(<Two*>NULL, &b, pools)
    return b.rows
