# The per-pixel values of the local key, from the pyramid's derivatives.

cpdef enum:
    PER_LEVEL = 6  # slope, saddle, pit, peak, concave and convex
    GREY_VALUES = 2 + LEVELS * PER_LEVEL  # the constant one and the intensity come first
    DIRECTIONS = 3 * LEVELS  # each level's Lx² + Ly², Lx² - Ly² and 2 Lx Ly; summed, not multiplied

cdef enum:
    PER_COLOUR = 3  # two slopes and a Laplacian
    MAX_VALUES = 64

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


ctypedef struct Swath:
    # Some rows of pixels, and where their values go: values[value * pitch + row * step + x].
    const Pyramid* pyramid
    Py_ssize_t y, rows, left, vectors
    float* values
    Py_ssize_t pitch, step


cdef inline void copy_plane(const Swath* b, Py_ssize_t plane, int level, int value) noexcept nogil:
    cdef Py_ssize_t row, i, at
    cdef const float* line
    cdef float* values = b.values
    cdef float* out = values + value * b.pitch
    for row in range(b.rows):
        line = b.pyramid.normalised + row_offset(b.pyramid, plane, level, b.y + row) + b.left
        for i in range(b.vectors):
            at = row * b.step + i * LANES
            vstore(out + at, vload(values + at) * vload(line + i * LANES))


cdef noinline_void level_values(
    Part* extras, const Swath* band, int level, const Pools* pools
) noexcept nogil:
    """One level's values. `extras` is One for no more, Two for the pools, Three for energies too.

    It goes down each vector of columns, so that their sums stay in registers.
    """
    cdef Swath b = band[0]
    cdef Stencil stencils[BAND_ROWS]
    cdef vfloat directions[3]
    cdef vfloat fields[LEVEL_FIELDS]
    cdef vfloat energies[4]
    cdef vfloat energy, cos, sin, saddle, blob, pit, curvature, concave, slope, bend, inside
    cdef Derivatives d
    cdef Py_ssize_t i, k, x, row, pitch = b.pitch
    cdef float* out
    for row in range(b.rows):
        stencils[row] = stencil(b.pyramid, 0, level, b.y + row, b.left)
    for i in range(b.vectors):
        x = i * LANES
        for k in range(3):
            directions[k] = vsplat(0)
        for k in range(LEVEL_FIELDS):
            fields[k] = vsplat(0)
        for k in range(4):
            energies[k] = vsplat(0)
        for row in range(b.rows):
            out = b.values + row * b.step + x
            d, inside = derivatives(stencils + row, x), vload(out)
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


cdef noinline_void colour_values(const Swath* band, Py_ssize_t plane, int value) noexcept nogil:
    cdef Swath b = band[0]
    cdef Stencil fine, coarse
    cdef Derivatives d
    cdef vfloat inside
    cdef Py_ssize_t row, i, at
    cdef float* out = b.values + value * b.pitch
    for row in range(b.rows):
        fine = stencil(b.pyramid, plane, 1, b.y + row, b.left)
        coarse = stencil(b.pyramid, plane, 2, b.y + row, b.left)
        for i in range(b.vectors):
            at = row * b.step + i * LANES
            d, inside = derivatives(&fine, i * LANES), vload(b.values + at)
            vstore(out + at, inside * root_length(d.x, d.y))
            vstore(out + 2 * b.pitch + at, inside * signed_root(d.laplacian))
            d = derivatives(&coarse, i * LANES)
            vstore(out + b.pitch + at, inside * root_length(d.x, d.y))


cdef void pixel_values(
    const Pyramid* p, Py_ssize_t y, Py_ssize_t rows, Py_ssize_t left, Py_ssize_t count,
    float* values, Py_ssize_t pitch, Py_ssize_t step, const Pools* pools,
) noexcept nogil:
    """Write the `value_names` of up to BAND_ROWS rows, which are all zero outside the mask.

    The DIRECTIONS lines before `values` get each column's sums, and so do any pools.
    """
    cdef Swath b = Swath(p, y, rows, left, steps(count, LANES), values, pitch, step)
    cdef Py_ssize_t i, row, plane, channels = p.image.channels
    cdef float* inside
    cdef int level
    for row in range(rows):
        inside = values + row * step
        copy_inside(p, y + row, left, count, inside)
        if pools.energies != NULL and p.image.mask != NULL:
            drop_rim(p, y + row, left, count, inside)
        for i in range(b.vectors if pools.running != NULL else 0):
            accumulate(pools.running + i * LANES, vload(inside + i * LANES))
    copy_plane(&b, 0, 0, 1)
    for level in range(LEVELS):
        if pools.running == NULL:
            level_values(<One*>NULL, &b, level, pools)
        elif pools.energies == NULL:
            level_values(<Two*>NULL, &b, level, pools)
        else:
            level_values(<Three*>NULL, &b, level, pools)
    for plane in range(1, channels):
        copy_plane(&b, plane, 1, GREY_VALUES + plane - 1)
    for plane in range(1, min(channels, 3)):
        colour_values(&b, plane, GREY_VALUES + channels - 1 + PER_COLOUR * (plane - 1))
