# Line integrals by Joseph's rule, with neighbouring lines in the lanes.
#
# The rule is linear and takes zero outside the image, so tiles are projected one by one.
# Lines that go by columns use the same loop on a transposed band.

from libc.math cimport ceil, floor, llround
from libc.stdint cimport int64_t

cdef enum:
    TILE = 256
    BAND = 32  # rows summed in float32 before they move into float64
    MARGIN = 80  # zeros beside a row; a vector of lines reaches no farther past its ends
    # Positions are fixed-point, rounded to WEIGHT_BITS, so that a line through a pixel's centre
    # gives that pixel's neighbours a weight of exactly zero.
    POSITION_BITS = 26
    WEIGHT_BITS = 22

ctypedef struct Sweep:
    # The parallel lines of one angle.
    # Line k crosses row r of the image (or of its transpose) at origin + k * step + r * slope.
    double origin, step, slope
    bint by_rows
    Py_ssize_t first_line, lines
    Py_ssize_t stride  # lines in a vector: as many as one vpick can reach
    int32_t lane_offsets[LANES]  # each lane's position from the leftmost line's, in fixed point
    float lane_weights[LANES]  # one in the lanes in use, else zero

ctypedef struct Band:
    # Up to BAND rows of a tile or of its transpose. Rows lie `pitch` apart, and channels `plane`.
    const float* data
    Py_ssize_t pitch, plane, rows, length
    Py_ssize_t first_row, first_position  # where it lies in the image


cdef void start_sweep(
    Sweep* sweep, double cos, double sin, Py_ssize_t lines, Py_ssize_t height, Py_ssize_t width
) noexcept nogil:
    """Set up the sweep of one angle's lines over an image of this size."""
    cdef double s = -(lines - 1) / 2.0, half_width = (width - 1) / 2.0
    cdef double half_height = (height - 1) / 2.0
    cdef Py_ssize_t lane, place
    sweep.lines = lines
    sweep.by_rows = fabs(cos) >= fabs(sin)
    if sweep.by_rows:
        sweep.step, sweep.slope = 1 / cos, sin / cos
        sweep.origin = half_width + (s - half_height * sin) / cos
    else:
        sweep.step, sweep.slope = -1 / sin, cos / sin
        sweep.origin = half_height - (s + half_width * cos) / sin
    sweep.stride = min(
        <Py_ssize_t>LANES,
        <Py_ssize_t>((PICK_REACH - PICK_ALIGNMENT + 1 - 1e-6) / fabs(sweep.step)) + 1
    )
    if sweep.slope == 0 and sweep.origin == floor(sweep.origin):  # no fractions to make room for
        sweep.stride = LANES
    for lane in range(LANES):
        place = max(0, lane if sweep.step > 0 else sweep.stride - 1 - lane) * (lane < sweep.stride)
        sweep.lane_offsets[lane] = <int32_t>llround(ldexp(fabs(sweep.step), POSITION_BITS) * place)
        sweep.lane_weights[lane] = lane < sweep.stride


cdef noinline_void sweep_band(
    Width* width, const Sweep* sweep, const Band* band, double unit, double* sums, Py_ssize_t pitch
) noexcept nogil:
    """Add the band's part of each line's integral, times `unit`, to sums[channel][line]."""
    cdef int c, lane
    cdef Py_ssize_t r, k, stop
    cdef double origin = sweep.origin + band.first_row * sweep.slope - band.first_position
    cdef double drift = (band.rows - 1) * sweep.slope
    cdef double entry = (-1 - origin - max(drift, 0.0)) / sweep.step
    cdef double leave = (band.length - origin - min(drift, 0.0)) / sweep.step
    cdef double fixed_one = 4294967296.0, factor = unit * fabs(sweep.step) / (1 << WEIGHT_BITS)
    cdef int64_t position, slope = <int64_t>(sweep.slope * fixed_one)
    cdef int64_t within = (<int64_t>PICK_ALIGNMENT << 32) - 1
    cdef vint offsets = iload(sweep.lane_offsets), lanes, index
    cdef vfloat left, right
    cdef vfloat total[3]
    cdef vfloat next_total[3]
    cdef const float* row
    cdef const float* pixels
    cdef double* out
    if sweep.step < 0:
        origin += (sweep.stride - 1) * sweep.step
    k = max(0, <Py_ssize_t>ceil(min(entry, leave)))
    stop = min(sweep.lines, <Py_ssize_t>floor(max(entry, leave)) + 1)
    while k < stop:
        position = <int64_t>((origin + k * sweep.step) * fixed_one) + (1 << (31 - WEIGHT_BITS))
        row = band.data
        for c in range(<int>sizeof(Width)):
            total[c] = next_total[c] = vsplat(0)
        for r in range(band.rows):
            lanes = offsets + isplat(<int32_t>((position & within) >> (32 - POSITION_BITS)))
            index = lanes >> POSITION_BITS
            right = vfrom_int(
                (lanes >> (POSITION_BITS - WEIGHT_BITS)) & isplat((1 << WEIGHT_BITS) - 1)
            )
            left = vsplat(1 << WEIGHT_BITS) - right
            for c in range(<int>sizeof(Width)):
                pixels = row + c * band.plane + ((position & ~within) >> 32)
                total[c] += left * vpick(pixels, index, 0)
                next_total[c] += right * vpick(pixels, index, 1)
            position += slope
            row += band.pitch
        for c in range(<int>sizeof(Width)):
            out = sums + c * pitch + sweep.first_line + k
            total[c] = (total[c] + next_total[c]) * vload(sweep.lane_weights)
            if k + LANES <= sweep.lines:
                vadd_to(out, total[c], factor)
            else:
                for lane in range(sweep.lines - k):
                    out[lane] += factor * vlane(total[c], lane)
        k += sweep.stride


cdef void sum_rows(
    const Band* band, Py_ssize_t channels, float* out, Py_ssize_t plane
) noexcept nogil:
    """Add the band's rows into one with zero margins, for lines that cross them at right angles."""
    cdef Py_ssize_t c, r, x
    cdef vfloat total
    for c in range(channels):
        for x in range(steps(band.length, LANES)):
            total = vsplat(0)
            for r in range(band.rows):
                total += vload(band.data + c * band.plane + r * band.pitch + x * LANES)
            vstore(out + c * plane + x * LANES, total)
        clear_margins(out + c * plane, band.length)


cdef inline void clear_margins(float* row, Py_ssize_t length) noexcept nogil:
    cdef int i
    for i in range(MARGIN // LANES):
        vstore(row - MARGIN + i * LANES, vsplat(0))
        vstore(row + length + i * LANES, vsplat(0))


cdef void project_band(
    const Image* image, const Band* band, bint by_rows, const Sweep* sweeps, Py_ssize_t angles,
    double* sums, Py_ssize_t pitch,
) noexcept nogil:
    """Sweep the band at each angle that goes by rows, or at each that goes by columns."""
    cdef float row_sums[3 * (TILE + 2 * MARGIN)]
    cdef Py_ssize_t a, taken, c = 0
    cdef Band part
    while c < image.channels:
        taken = 3 if c + 3 <= image.channels else 1
        for a in range(angles):
            if sweeps[a].by_rows != by_rows:
                continue
            part = band[0]
            part.data += c * band.plane
            if sweeps[a].slope == 0:
                sum_rows(&part, taken, row_sums + MARGIN, TILE + 2 * MARGIN)
                part.data, part.plane, part.rows = row_sums + MARGIN, TILE + 2 * MARGIN, 1
            if taken == 3:
                sweep_band(
                    <Three*>NULL, sweeps + a, &part, 1 / image.scale, sums + c * pitch, pitch
                )
            else:
                sweep_band(<One*>NULL, sweeps + a, &part, 1 / image.scale, sums + c * pitch, pitch)
        c += taken


cdef inline void transpose_square(
    const float* source, Py_ssize_t source_pitch, float* out, Py_ssize_t out_pitch
) noexcept nogil:
    """Transpose LANES x LANES values: log2(LANES) perfect shuffles do it."""
    cdef vfloat rows[LANES]
    cdef vfloat zipped[LANES]
    cdef int i, _shuffle
    for i in range(LANES):
        rows[i] = vload(source + i * source_pitch)
    for _shuffle in range(LANE_BITS):
        for i in range(LANES // 2):
            zipped[2 * i] = vzip(rows[i], rows[i + LANES // 2], 0)
            zipped[2 * i + 1] = vzip(rows[i], rows[i + LANES // 2], 1)
        for i in range(LANES):
            rows[i] = zipped[i]
    for i in range(LANES):
        vstore(out + i * out_pitch, rows[i])


cdef void project_tile(
    const Image* image, Py_ssize_t top, Py_ssize_t left, Py_ssize_t height, Py_ssize_t width,
    const Sweep* sweeps, Py_ssize_t angles, float* memory, double* sums, Py_ssize_t sums_pitch,
) noexcept nogil:
    """Add a tile's part of every line's integral: its bands of rows, then those of columns."""
    cdef Py_ssize_t c, i, j, start, channels = image.channels
    cdef Py_ssize_t pitch = round_up(width, BAND) + MARGIN, tall = round_up(height, BAND)
    cdef Py_ssize_t plane = tall * pitch + MARGIN + BAND, turned_pitch = tall + MARGIN
    cdef Py_ssize_t turned_plane = BAND * turned_pitch + MARGIN + BAND
    cdef float* tile = memory + MARGIN
    cdef float* turned = tile + channels * plane
    cdef Band band

    for start_step in range(steps(height, BAND)):
        start = start_step * BAND
        band = Band(
            tile + start * pitch, pitch, plane, min(BAND, height - start), width, top + start, left
        )
        for i in range(start, start + band.rows):
            prefetch_row(image, min(top + i + BAND, image.height - 1), left, width)
            read_row(image, top + i, left, width, tile + i * pitch, plane)
            for c in range(channels):
                clear_margins(tile + c * plane + i * pitch, width)
        project_band(image, &band, True, sweeps, angles, sums, sums_pitch)

    for c in range(channels):
        memset(tile + c * plane + height * pitch, 0, (tall - height) * pitch * sizeof(float))
        for i in range(BAND):
            clear_margins(turned + c * turned_plane + i * turned_pitch, tall)
    for start_step in range(steps(width, BAND)):
        start = start_step * BAND
        for c in range(channels):
            for j in range(tall // LANES):
                for i in range(BAND // LANES):
                    transpose_square(
                        tile + c * plane + j * LANES * pitch + start + i * LANES, pitch,
                        turned + c * turned_plane + i * LANES * turned_pitch + j * LANES,
                        turned_pitch,
                    )
        band = Band(
            turned, turned_pitch, turned_plane, min(BAND, width - start), height, left + start, top
        )
        project_band(image, &band, False, sweeps, angles, sums, sums_pitch)


def project(
    Batch batch, const double[::1] cos, const double[::1] sin, const int64_t[::1] starts,
    Py_ssize_t top, Py_ssize_t bottom,
):
    """Integrate rows top to bottom of the centred images: (images, channels, lines).

    Angle a has the lines starts[a] to starts[a + 1], one unit apart about the image's centre.
    """
    cdef Py_ssize_t angles = cos.shape[0], a, i, y, x, rows
    if not (sin.shape[0] == angles == starts.shape[0] - 1 and 0 <= top <= bottom <= batch.height):
        raise ValueError("inconsistent angles or rows")
    result = np.zeros((batch.count, batch.channels, starts[angles]))
    cdef double[:, :, ::1] sums = result
    cdef Py_ssize_t tile_rows = TILE if batch.channels <= 3 else TILE // 4
    cdef Py_ssize_t tall = round_up(min(tile_rows, batch.height), BAND)
    cdef Py_ssize_t pitch = round_up(min(<Py_ssize_t>TILE, batch.width), BAND) + MARGIN
    cdef Scratch memory = Scratch(
        sizeof(float) * batch.channels * (tall * pitch + BAND * (tall + MARGIN) + 4 * MARGIN)
    )
    cdef Scratch sweep_memory = Scratch(angles * sizeof(Sweep))
    cdef Sweep* sweeps = <Sweep*>sweep_memory.data
    with nogil:
        for a in range(angles):
            start_sweep(
                sweeps + a, cos[a], sin[a], starts[a + 1] - starts[a], batch.height, batch.width
            )
            sweeps[a].first_line = starts[a]
        for i in range(batch.count):
            y = top
            while y < bottom:
                rows = min(tile_rows, bottom - y)
                for x_step in range(steps(batch.width, TILE)):
                    x = x_step * TILE
                    project_tile(
                        batch.images + i, y, x, rows, min(<Py_ssize_t>TILE, batch.width - x),
                        sweeps, angles, <float*>memory.data, &sums[i, 0, 0], sums.shape[2],
                    )
                y += rows
    return result
