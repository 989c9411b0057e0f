# An undecimated pyramid of one tile, made a row at a time into ring buffers that stay in cache.
#
# Level k is level k - 1 smoothed by [1 4 6 4 1] / 16 with taps 2^(k - 1) apart. The tile is
# mirrored at its edges; where that is not the image's edge, the caller leaves a halo unused.
# With a mask, the mask is smoothed too and divides the planes, so outside pixels play no part.

cpdef enum:
    LEVELS = 4
    HALO = 18  # how far the last level and its derivatives reach

cdef enum:
    COLOUR_LEVELS = 3
    LOCAL_TILE = MAX_READ - 2 * HALO - 12  # the widest box, in whole vectors
    BAND_ROWS = 8  # the most rows that are made together
    RING = 32  # rows in each ring buffer
    MIRRORED = 8  # values kept beyond each end of a row
    ROW_START = 16  # floats before a row, which leave room for the mirrored values

ctypedef struct Pyramid:
    const Image* image
    const float* mixing  # (channels, channels): intensity, then the colour planes
    Py_ssize_t top, left, height, width, pitch
    Py_ssize_t planes  # the channels, and the mask if there is one
    float* smoothed
    float* normalised  # `smoothed` divided by the smoothed mask; with no mask, the same memory
    float* spare  # channels + 1 rows
    Py_ssize_t rows_made[LEVELS]
    Py_ssize_t mirrored[2 * MIRRORED]  # the columns to copy beyond a row's start, then its end


cdef inline Py_ssize_t mirror(Py_ssize_t at, Py_ssize_t size) noexcept nogil:
    while not 0 <= at < size:
        at = -1 - at if at < 0 else 2 * size - 1 - at
    return at


cdef inline Py_ssize_t pyramid_pitch(Py_ssize_t width) noexcept nogil:
    return (round_up(width, 16) + 2 * ROW_START + 16) | 16  # an odd number of cache lines


cdef Py_ssize_t pyramid_floats(Py_ssize_t width, Py_ssize_t channels, bint masked) noexcept nogil:
    return pyramid_pitch(width) * (
        (channels + masked) * LEVELS * RING * (1 + masked) + channels + 2
    )


cdef inline Py_ssize_t strip_width(Py_ssize_t width) noexcept nogil:
    """The width, in whole vectors, of the fewest equal boxes that cover this one."""
    return round_up(steps(width, steps(width, LOCAL_TILE)), 16)


cdef copy_mixing(const double[:, ::1] mixing, Py_ssize_t channels, float* out):
    if not mixing.shape[0] == mixing.shape[1] == channels:
        raise ValueError("the mixing must have a row and a column for each channel")
    for i in range(channels * channels):
        out[i] = mixing[i // channels, i % channels]


cdef void start_pyramid(
    Pyramid* p, const Image* image, const float* mixing, float* memory,
    Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t left, Py_ssize_t right,
) noexcept nogil:
    """Start on the tile that holds this box of the image, and its halo."""
    cdef Py_ssize_t i, masked = image.mask != NULL
    p.image, p.mixing = image, mixing
    p.top, p.left = max(0, top - HALO), max(0, left - HALO)
    cdef Py_ssize_t width = min(image.width, right + HALO) - p.left
    p.height, p.width = min(image.height, bottom + HALO) - p.top, width
    p.pitch, p.planes = pyramid_pitch(width), image.channels + masked
    p.spare = memory + ROW_START
    p.smoothed = p.spare + (image.channels + 1) * p.pitch
    p.normalised = p.smoothed + masked * p.planes * LEVELS * RING * p.pitch
    for i in range(LEVELS):
        p.rows_made[i] = 0
    for i in range(MIRRORED):
        p.mirrored[i], p.mirrored[MIRRORED + i] = mirror(-1 - i, width), mirror(width + i, width)


cdef inline Py_ssize_t row_offset(
    const Pyramid* p, Py_ssize_t plane, int level, Py_ssize_t y
) noexcept nogil:
    """Where row y, mirrored into the tile, lies in the ring buffers."""
    return ((plane * LEVELS + level) * RING + (mirror(y, p.height) & (RING - 1))) * p.pitch


cdef inline int levels_of(const Pyramid* p, Py_ssize_t plane) noexcept nogil:
    """How many levels a plane needs. Only the first two colour planes have derivatives."""
    if plane == 0 or plane == p.image.channels:
        return LEVELS
    return <int>COLOUR_LEVELS if plane < 3 else 2


cdef inline void mirror_ends(const Pyramid* p, float* row) noexcept nogil:
    """Mirror a row past both its ends, and zero what whole vectors read beyond that."""
    cdef Py_ssize_t i
    vstore(row - <int>ROW_START, vsplat(0))
    vstore(row + p.width + MIRRORED, vsplat(0))
    for i in range(MIRRORED):
        row[-1 - i] = row[p.mirrored[i]]
        row[p.width + i] = row[p.mirrored[MIRRORED + i]]


cdef void make_level_zero_row(Pyramid* p, Py_ssize_t y) noexcept nogil:
    """Read row y, and mix its channels into the intensity and the colour planes."""
    cdef Py_ssize_t plane, c, x, channels = p.image.channels
    cdef const float* pixels = p.spare + p.pitch
    cdef const uint8_t* mask
    cdef vfloat first, total
    cdef float* out
    for c in range(channels):
        vstore(p.spare + (1 + c) * p.pitch + p.width, vsplat(0))
    read_row(p.image, p.top + y, p.left, p.width, p.spare + p.pitch, p.pitch)
    for plane in range(p.planes):
        out = p.smoothed + row_offset(p, plane, 0, y)
        if plane == channels:
            mask = p.image.mask + (p.top + y) * p.image.mask_row_bytes + p.left
            for x in range(p.width):
                out[x] = mask[x] != 0
        else:
            # Mixing differences from the first channel keeps equal channels exactly grey.
            for x in range(steps(p.width, LANES)):
                first = vload(pixels + x * LANES)
                total = first if plane == 0 else vsplat(0)
                for c in range(1, channels):
                    total += vsplat(p.mixing[plane * channels + c]) * (
                        vload(pixels + c * p.pitch + x * LANES) - first
                    )
                vstore(out + x * LANES, total)
        mirror_ends(p, out)


cdef inline vfloat binomial(
    const float* a, const float* b, const float* c, const float* d, const float* e
) noexcept nogil:
    """The filter [1 4 6 4 1] / 16, written about its middle tap so that a flat row stays flat."""
    cdef vfloat middle = vload(c), twice = middle + middle
    return middle + (
        vload(a) + vload(e) - twice
    ) * vsplat(0.0625) + (vload(b) + vload(d) - twice) * vsplat(0.25)


cdef void make_smooth_row(Pyramid* p, Py_ssize_t plane, int level, Py_ssize_t y) noexcept nogil:
    """Make row y of a level from the level before, filtering down and then across."""
    cdef Py_ssize_t i, x, gap = 1 << (level - 1)
    cdef Py_ssize_t before = round_up(MIRRORED, LANES)  # which keeps the loads aligned
    cdef const float* rows[5]
    cdef float* across = p.spare
    cdef const float* at
    cdef float* out = p.smoothed + row_offset(p, plane, level, y)
    for i in range(5):
        rows[i] = p.smoothed + row_offset(p, plane, level - 1, y + (i - 2) * gap)
    for i in range(steps(before + p.width + MIRRORED, LANES)):
        x = i * LANES - before
        vstore(
            across + x, binomial(rows[0] + x, rows[1] + x, rows[2] + x, rows[3] + x, rows[4] + x)
        )
    vstore(across + p.width + MIRRORED, vsplat(0))
    for i in range(steps(p.width, LANES)):
        x = i * LANES
        at = across + x
        vstore(
            out + x,
            binomial(at - 2 * gap, at - gap, at, at + gap, at + 2 * gap)
        )
    mirror_ends(p, out)


cdef void divide_by_mask(Pyramid* p, int level, Py_ssize_t y) noexcept nogil:
    """Divide a level's row by the smoothed mask. Level 1 also fills level 0's outside pixels."""
    cdef Py_ssize_t plane, i, x, at, below, channels = p.image.channels
    cdef const float* weight = p.smoothed + row_offset(p, channels, level, y)
    cdef const float* mask = p.smoothed + row_offset(p, channels, 0, y)
    cdef vfloat value
    for plane in range(channels):
        if level >= levels_of(p, plane):
            continue
        at, below = row_offset(p, plane, level, y), row_offset(p, plane, 0, y)
        for i in range(steps(p.width, LANES)):
            x = i * LANES
            value = vload(p.smoothed + at + x) / vmax(vload(weight + x), vsplat(1e-6))
            vstore(p.normalised + at + x, value)
            if level == 1:
                value = vif_less(vsplat(0), vload(mask + x), vload(p.smoothed + below + x), value)
                vstore(p.normalised + below + x, value)
        mirror_ends(p, p.normalised + at)
        if level == 1:
            mirror_ends(p, p.normalised + below)


cdef void make_rows(Pyramid* p, int level, Py_ssize_t stop) noexcept nogil:
    """Make a level's rows below `stop`, and the rows of the finer levels that they need."""
    cdef Py_ssize_t y, plane, start
    while p.rows_made[level] < min(stop, p.height):
        # A band of one plane at a time, so that each row is read again from the first cache.
        start = p.rows_made[level]
        p.rows_made[level] = min(start + BAND_ROWS, stop, p.height)
        if level == 0:
            for y in range(start, p.rows_made[0]):
                make_level_zero_row(p, y)
            continue
        make_rows(p, level - 1, p.rows_made[level] + (1 << level))
        for plane in range(p.planes):
            for y in range(start, p.rows_made[level] if level < levels_of(p, plane) else 0):
                make_smooth_row(p, plane, level, y)
        for y in range(start, p.rows_made[level] if p.normalised != p.smoothed else 0):
            divide_by_mask(p, level, y)


cdef inline void make_rows_around(Pyramid* p, Py_ssize_t y) noexcept nogil:
    """Make all that the derivatives at the tile's row y need."""
    if p.rows_made[LEVELS - 1] <= y + (1 << (LEVELS - 2)):
        make_rows(p, LEVELS - 1, y + (1 << (LEVELS - 2)) + 1)
