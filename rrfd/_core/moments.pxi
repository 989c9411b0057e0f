# The Gaussian of each key, from Radon pixels and pages of runs.
#
# For a pair of Radon pixels, D = |ri - rj| and S = ri + rj. A prime marks another channel.
# Only the sums of D, D S' and the gaps (D - D')² visit every pair.
# Sums of ri rj' take one step a run, through prefix sums; sums of r and r r' take one a line.
#
# Each line holds `copies` values side by side: several images, each under the symmetries of its
# rectangle. Neighbouring second lines fill the lanes that are left, so one loop serves a batch,
# a lone image and a masked one.

from libc.math cimport sqrt
from libc.stdint cimport INT32_MAX, INT64_MAX

cdef enum:
    FLUSH_AFTER = 512  # vector steps summed in float32 before they move into float64
    # Where the sums of three channels lie among a key's accumulators.
    SUM_D = 0
    SUM_DS = 3
    SUM_GAP = 12  # (D - D')² rather than D D': it stays exact where channels are nearly equal
    SUM_CROSS = 15  # ri rj' + ri' rj
    SUM_COUNT = 21

# Which sums a pass takes. One: the first channel's, and the gaps. Two: the rest. Three: all.
ctypedef fused Part:
    One
    Two
    Three

# How many lines share a vector. One: a single line, so a run's end needs no mask. Two: several.
ctypedef fused Fill:
    One
    Two

ctypedef struct Channels:
    # The three channels that one pass reads, each as [line][copy].
    const void* values[3]
    const void* prefix[3]  # prefix sums of the values, along the lines
    Py_ssize_t copies
    int32_t copy_of_lane[LANES]
    # Read from n lanes before its middle, this mask takes |x| in n lanes and zeroes the rest.
    int64_t abs_mask[2 * LANES]


cdef inline int triangle(int larger, int smaller) noexcept nogil:
    """The index of (larger, smaller) in a packed lower triangle; triangle(n, 0) is its size."""
    return larger * (larger + 1) // 2 + smaller


cdef inline bint in_part(Part* part, int channel) noexcept nogil:
    """Whether this pass takes the sums of this channel's D."""
    return sizeof(Part) & (2 if channel else 1)


cdef noinline_void sum_pairs(
    Lanes* kind, Width* width, Part* part, Fill* fill, const Channels* channels, const Run* run,
    const Run* stop,
    double weight, double* sums,
) noexcept nogil:
    """Add the sums that visit every pair, for some runs."""
    cdef Lanes own[3]
    cdef Lanes d[3]
    cdef Lanes s[3]
    cdef Lanes total[SUM_CROSS]
    cdef Lanes other, gap
    cdef vint copy_of_lane = iload(channels.copy_of_lane)
    cdef Py_ssize_t at, left, copies = channels.copies, lanes = lane_count(kind)
    cdef bint full = Fill is One
    if full:
        copies = lanes
    cdef int c, e, n = sizeof(Width)
    for c in range(SUM_CROSS):
        total[c] = zero_of(kind)
    while run < stop:
        for c in range(n):
            if full:
                own[c] = load_at(kind, channels.values[c], run.first * copies)
            else:
                own[c] = repeat_at(
                    kind, channels.values[c], run.first * copies, copies, copy_of_lane
                )
        at, left = run_second(run) * copies, run_length(run) * copies
        for c in range(n if full and in_part(part, 1) else 0):  # for sum_runs
            prefetch(<const char*>channels.prefix[c] + at * (sizeof(Lanes) // lanes))
            prefetch(<const char*>channels.prefix[c] + (at + left) * (sizeof(Lanes) // lanes))
        run += 1
        while True:
            for c in range(n):
                other = load_at(kind, channels.values[c], at)
                d[c] = and_at(
                    kind, own[c] - other, channels.abs_mask,
                    0 if full else lanes - min(left, lanes)
                )
                s[c] = own[c] + other
            for c in range(n):
                if in_part(part, c):
                    total[SUM_D + c] += d[c]
                    for e in range(n):
                        total[SUM_DS + 3 * c + e] += d[c] * s[e]
            if n == 3 and in_part(part, 0):
                gap, other = d[1] - d[0], d[2] - d[0]
                total[SUM_GAP] += gap * other
                total[SUM_GAP + 1] += other * other
                total[SUM_GAP + 2] += gap * gap
            at += lanes
            left -= lanes
            if left <= 0:
                break
    if n == 3 and in_part(part, 0):  # (D1 - D2)², as each gap is stored under the channel it lacks
        total[SUM_GAP] = total[SUM_GAP + 1] + total[SUM_GAP + 2] - total[SUM_GAP] - total[SUM_GAP]
        for c in range(3):
            add_to(kind, sums + (SUM_GAP + c) * LANES, total[SUM_GAP + c], weight)
    for c in range(n):
        if in_part(part, c):
            add_to(kind, sums + (SUM_D + c) * LANES, total[SUM_D + c], weight)
            for e in range(n):
                add_to(kind, sums + (SUM_DS + 3 * c + e) * LANES, total[SUM_DS + 3 * c + e], weight)


cdef noinline_void sum_runs(
    Lanes* kind, Width* width, const Channels* channels, const Run* run, const Run* stop,
    double weight, double* sums,
) noexcept nogil:
    """Add ri rj' + ri' rj. Only the first `copies` lanes count."""
    cdef Lanes own[3]
    cdef Lanes others[3]
    cdef Lanes total[9]
    cdef Py_ssize_t start, end, copies = channels.copies
    cdef int c, e, n = sizeof(Width)
    for c in range(9):
        total[c] = zero_of(kind)
    while run < stop:
        start, end = run_second(run) * copies, (run_second(run) + run_length(run)) * copies
        for c in range(n):
            own[c] = first_at(kind, channels.values[c], run.first * copies, copies)
            others[c] = first_at(kind, channels.prefix[c], end, copies)
            others[c] -= first_at(kind, channels.prefix[c], start, copies)
        for c in range(n):
            for e in range(n):
                total[3 * c + e] += own[c] * others[e]
        run += 1
    for c in range(n):
        for e in range(n):
            if e <= c:
                add_to(
                    kind, sums + (SUM_CROSS + triangle(c, e)) * LANES,
                    total[3 * c + e] + total[3 * e + c], weight
                )


cdef void sum_bundles(
    Lanes* kind, Width* width, Fill* fill, const Channels* channels, Page page, double* all_sums
) noexcept nogil:
    """Add all of a page's runs to their keys' sums, flushing from float32 as it goes."""
    cdef const Run* runs = page.runs
    cdef const Bundle* bundles = page.bundles
    cdef const Run* run
    cdef const Run* stop
    cdef const Run* done
    cdef double* sums
    cdef double weight
    cdef Py_ssize_t b, budget
    for b in range(page.bundle_count):
        run, stop = runs + bundles[b].start, runs + bundles[b].stop
        sums = all_sums + bundles[b].key * SUM_COUNT * LANES
        weight = bundles[b].weight / <double>WHOLE
        while run < stop:
            done, budget = run, FLUSH_AFTER * lane_count(kind) // channels.copies
            while done < stop and budget > 0:
                budget -= run_length(done)
                done += 1
            if LANES == 16 or sizeof(Width) == 1:
                sum_pairs(kind, width, <Three*>NULL, fill, channels, run, done, weight, sums)
            else:  # sixteen registers cannot hold all the sums at once
                sum_pairs(kind, width, <One*>NULL, fill, channels, run, done, weight, sums)
                sum_pairs(kind, width, <Two*>NULL, fill, channels, run, done, weight, sums)
            sum_runs(kind, width, channels, run, done, weight, sums)
            run = done


cdef void sum_lanes(
    Lanes* kind, Width* width, const Channels* channels, Page page, double* sums
) noexcept nogil:
    """Call the `sum_bundles` that is compiled for this number of lines in a vector."""
    if channels.copies == lane_count(kind):
        sum_bundles(kind, width, <One*>NULL, channels, page, sums)
    else:
        sum_bundles(kind, width, <Two*>NULL, channels, page, sums)


cdef inline double lane_total(const double* lanes, Py_ssize_t first, Py_ssize_t count,
                              Py_ssize_t stop, Py_ssize_t step) noexcept nogil:
    """Add `count` lanes from `first`, and again every `step` lanes below `stop`."""
    cdef double total = 0
    cdef Py_ssize_t lane
    while first < stop:
        for lane in range(first, first + count):
            total += lanes[lane]
        first += step
    return total


@cython.final
cdef class RadonPixels:
    """The Radon pixels of a few images, standardised and laid out for the lanes."""

    cdef Scratch memory, double_memory
    cdef char* values
    cdef char* prefix
    cdef double* centres
    cdef double* scales
    cdef double* rounded  # the values again, as (images, channels, lines)
    # `turns` counts the symmetries. `copies` is count * turns, rounded up to a power of two.
    cdef Py_ssize_t count, channels, lines, pitch, copies, turns, lanes, item_bytes

    def __cinit__(
        self, const double[:, :, ::1] pixels, const int32_t[:, ::1] symmetries, bint precise
    ):
        """`pixels` is (images, channels, lines); each row of `symmetries` permutes the lines.

        `precise` sums in float64 throughout, with half the lanes.
        """
        self.lanes, self.item_bytes = <int>DLANES if precise else <int>LANES, 8 if precise else 4
        self.count, self.channels, self.lines = pixels.shape[0], pixels.shape[1], pixels.shape[2]
        self.turns = symmetries.shape[0]
        if symmetries.shape[1] != self.lines or not 0 < self.count * self.turns <= self.lanes:
            raise ValueError("the images and their symmetries must fit the lanes")
        self.copies = 1
        while self.copies < self.count * self.turns:
            self.copies *= 2
        # In bytes. The odd remainder keeps the channels in different cache sets.
        self.pitch = round_up(
            ((self.lines + 1) * self.copies + LANES) * self.item_bytes, 4096
        ) + 704
        self.memory = Scratch(2 * self.channels * self.pitch)
        self.values = <char*>self.memory.data
        self.prefix = self.values + self.channels * self.pitch
        self.double_memory = Scratch((2 + self.lines) * self.count * self.channels * sizeof(double))
        self.centres = <double*>self.double_memory.data
        self.scales = self.centres + self.count * self.channels
        self.rounded = self.scales + self.count * self.channels
        cdef Py_ssize_t c
        with nogil:
            for c in range(self.channels):
                if precise:
                    self.lay_out(<double*>(self.values + c * self.pitch), pixels, symmetries, c)
                else:
                    self.lay_out(<float*>(self.values + c * self.pitch), pixels, symmetries, c)

    cdef void lay_out(
        self, Real* values, const double[:, :, ::1] pixels, const int32_t[:, ::1] symmetries,
        Py_ssize_t c,
    ) noexcept nogil:
        """Standardise channel c, and write its copies and their prefix sums as [line][copy]."""
        cdef Real* prefix = <Real*>(self.prefix + c * self.pitch)
        cdef double running[LANES]
        cdef double centre, spread, inverse
        cdef const double* row
        cdef double* rounded
        cdef const int32_t* order
        cdef Py_ssize_t i, turn, line, copy, lines = self.lines, copies = self.copies
        memset(values, 0, self.pitch)
        for i in range(self.count):
            row = &pixels[i, c, 0]
            centre_and_spread(row, lines, &centre, &spread)
            self.centres[i * self.channels + c], self.scales[i * self.channels + c] = centre, spread
            inverse = 1 / spread if spread > 0 else 0
            rounded = self.rounded + (i * self.channels + c) * lines
            for line in range(lines):
                rounded[line] = <Real>((row[line] - centre) * inverse)
            for turn in range(self.turns):
                order, copy = &symmetries[turn, 0], i * self.turns + turn
                for line in range(lines):
                    values[line * copies + copy] = <Real>rounded[order[line]]
        memset(running, 0, sizeof(running))
        for line in range(lines + 1):
            for copy in range(LANES):  # lanes past `copies` are overwritten by the next line
                prefix[line * copies + copy] = <Real>running[copy]
            for copy in range(LANES):
                running[copy] += values[line * copies + copy]

    def sum_page(self, Page page, const int32_t[:, ::1] trios):
        """Sums over a page's pairs: (images, keys, 1 + 3 channels, channels).

        The rows are D, then the matrices D S', (D - D')² and ri rj' + ri' rj. The last two
        are filled below the diagonal. `trios` are ascending triples that cover all channel pairs.
        """
        if page.line_count != self.lines:
            raise ValueError("the page belongs to another shape")
        result = np.zeros((self.count, page.key_count, 1 + 3 * self.channels, self.channels))
        cdef double[:, :, :, ::1] out = result
        cdef size_t size = page.key_count * SUM_COUNT * LANES * sizeof(double)
        cdef Scratch memory = Scratch(size)
        cdef double* sums = <double*>memory.data
        cdef Channels channels
        cdef Py_ssize_t t, c, key
        with nogil:
            channels.copies = self.copies
            memset(channels.abs_mask, 0, sizeof(channels.abs_mask))
            for c in range(LANES):
                channels.copy_of_lane[c] = c % (self.copies * self.item_bytes // 4)
            for c in range(self.lanes):
                if self.item_bytes == 8:
                    channels.abs_mask[c] = INT64_MAX
                else:
                    (<int32_t*>channels.abs_mask)[c] = INT32_MAX
            for t in range(trios.shape[0]):
                for c in range(3):
                    channels.values[c] = self.values + trios[t, c] * self.pitch
                    channels.prefix[c] = self.prefix + trios[t, c] * self.pitch
                memset(sums, 0, size)
                if self.item_bytes == 8 and self.channels == 1:
                    sum_lanes(<vdouble*>NULL, <One*>NULL, &channels, page, sums)
                elif self.item_bytes == 8:
                    sum_lanes(<vdouble*>NULL, <Three*>NULL, &channels, page, sums)
                elif self.channels == 1:
                    sum_lanes(<vfloat*>NULL, <One*>NULL, &channels, page, sums)
                else:
                    sum_lanes(<vfloat*>NULL, <Three*>NULL, &channels, page, sums)
                for key in range(page.key_count):
                    for c in range(self.count):
                        self.gather(
                            sums + key * SUM_COUNT * LANES, c, &trios[t, 0], &out[c, key, 0, 0]
                        )
        return result

    cdef inline void gather(
        self, const double* sums, Py_ssize_t image, const int32_t* trio, double* out
    ) noexcept nogil:
        """Add up the lanes of one image, for one key."""
        cdef Py_ssize_t first = image * self.turns, turns = self.turns, step = self.copies
        cdef Py_ssize_t size = self.channels, at
        cdef int c, e, n = min(size, 3)
        for c in range(n):
            out[trio[c]] = lane_total(sums + (SUM_D + c) * LANES, first, turns, self.lanes, step)
            for e in range(n):
                at = (1 + trio[c]) * size + trio[e]
                out[at] = lane_total(
                    sums + (SUM_DS + 3 * c + e) * LANES, first, turns, self.lanes, step
                )
                if e < c:
                    out[at + size * size] = lane_total(
                        sums + (SUM_GAP + 3 - c - e) * LANES, first, turns, self.lanes, step
                    )
                if e <= c:
                    out[at + 2 * size * size] = lane_total(
                        sums + (SUM_CROSS + triangle(c, e)) * LANES, first, turns, step, step
                    )

    def gaussians(
        self, const double[:, :, :, ::1] pair_sums, const double[:, ::1] weights,
        const int32_t[:, ::1] members, const int64_t[::1] counts,
    ):
        """Means, then covariances' lower triangles, with the keys last: (images, values, keys)."""
        cdef Py_ssize_t size = self.channels, keys = counts.shape[0], orbits = weights.shape[1]
        cdef Py_ssize_t terms = size + triangle(size, 0), i, key, t
        result = np.zeros((self.count, 2 * size + triangle(2 * size, 0), keys))
        cdef double[:, :, ::1] out = result
        cdef Scratch memory = Scratch(((terms + 8) * orbits + terms + 8) * sizeof(double))
        cdef const double* rounded
        cdef double* orbit_sums = <double*>memory.data
        cdef double* line_sums = orbit_sums + (terms + 8) * orbits
        with nogil:
            for i in range(self.count):
                memset(
                    orbit_sums, 0, round_up(terms, 2 if size == 1 else 9) * orbits * sizeof(double)
                )
                rounded = self.rounded + i * size * self.lines
                if size == 3:
                    sum_orbits(<Three*>NULL, rounded, size, self.lines, members, orbit_sums, orbits)
                else:
                    sum_orbits(<One*>NULL, rounded, size, self.lines, members, orbit_sums, orbits)
                for key in range(keys):
                    if counts[key] == 0:
                        continue
                    if size == 1:
                        dot_rows(<One*>NULL, &weights[key, 0], orbit_sums, orbits, line_sums)
                    for t in range(0, terms if size > 1 else 0, 9):
                        dot_rows(
                            <Three*>NULL, &weights[key, 0], orbit_sums + t * orbits, orbits,
                            line_sums + t
                        )
                    self.finish_key(
                        i, &pair_sums[i, key, 0, 0], line_sums, counts[key], &out[i, 0, key], keys
                    )
        return result

    cdef void finish_key(
        self, Py_ssize_t image, const double* pair_sums, const double* line_sums, double count,
        double* out, Py_ssize_t pitch,
    ) noexcept nogil:
        """Turn one key's sums into its mean and covariance, in the image's own units."""
        cdef Py_ssize_t n = self.channels
        cdef int c, e
        cdef const double* scale = self.scales + image * n
        cdef const double* products = pair_sums + n
        cdef const double* gaps = products + n * n
        cdef const double* crosses = gaps + n * n
        cdef const double* squares = line_sums + n
        cdef double* covariance = out + 2 * n * pitch
        cdef double d[MAX_CHANNELS]
        cdef double s[MAX_CHANNELS]
        cdef double d_squared[MAX_CHANNELS]
        cdef double half = 0.5 / count, quarter = 0.25 / count, dd, ss, both
        for c in range(n):
            d[c], s[c] = pair_sums[c] * half, line_sums[c] * half
            d_squared[c] = squares[triangle(c, c)] - crosses[c * n + c]
            out[c * pitch] = d[c] * scale[c]
            out[(n + c) * pitch] = s[c] * scale[c] + self.centres[image * n + c]
        for c in range(n):
            for e in range(n):
                both = scale[c] * scale[e]
                covariance[triangle(n + c, e) * pitch] = (
                    products[e * n + c] * quarter - s[c] * d[e]
                ) * both
                if e > c:
                    continue
                dd = (d_squared[c] + d_squared[e] - gaps[c * n + e]) / 2 * quarter - d[c] * d[e]
                ss = (squares[triangle(c, e)] + crosses[c * n + e]) * quarter - s[c] * s[e]
                covariance[triangle(c, e) * pitch] = (max(dd, 0.0) if e == c else dd) * both
                covariance[triangle(n + c, n + e) * pitch] = (max(ss, 0.0) if e == c else ss) * both


cdef void centre_and_spread(
    const double* values, Py_ssize_t count, double* centre, double* spread
) noexcept nogil:
    """Write the values' mean and standard deviation."""
    cdef vdouble first = dsplat(values[0]), total = dsplat(0), squares = dsplat(0), value
    cdef double shift, rest = 0, rest_squares = 0
    cdef Py_ssize_t i
    for i in range(count // DLANES):
        value = dload(values + i * DLANES) - first
        total += value
        squares += value * value
    for i in range(count - count % DLANES, count):
        rest += values[i] - values[0]
        rest_squares += (values[i] - values[0]) ** 2
    shift = (dsum(total) + rest) / count
    centre[0] = values[0] + shift
    spread[0] = sqrt(max((dsum(squares) + rest_squares) / count - shift * shift, 0.0))


cdef void sum_orbits(
    Width* width, const double* values, Py_ssize_t channels, Py_ssize_t lines,
    const int32_t[:, ::1] orbits,
    double* out, Py_ssize_t pitch,
) noexcept nogil:
    """Sum r, then r r', over the lines of each orbit: they have the same weight in every key."""
    cdef vdouble r[MAX_CHANNELS]
    cdef double lanes[DLANES]
    cdef double* cell
    cdef Py_ssize_t step, turn, lane, c, e, n = 3 if sizeof(Width) == 3 else channels
    for step in range(pitch // DLANES):
        for turn in range(orbits.shape[0]):
            cell = out + step * DLANES
            for c in range(n):
                for lane in range(DLANES):
                    lanes[lane] = values[c * lines + orbits[turn, step * DLANES + lane]]
                r[c] = dload(lanes)
                dstore(cell, dload(cell) + r[c])
                cell += pitch
            for c in range(n):
                for e in range(c + 1):
                    dstore(cell, dload(cell) + r[c] * r[e])
                    cell += pitch


cdef inline void dot_rows(
    Width* width, const double* a, const double* rows, Py_ssize_t count, double* out
) noexcept nogil:
    """The inner products of `a` with 2 rows or with 9: the sums of one channel or of three."""
    cdef vdouble total[9]
    cdef int row, n = sizeof(Width) + triangle(sizeof(Width), 0)
    cdef Py_ssize_t i
    for row in range(n):
        total[row] = dsplat(0)
    for i in range(count // DLANES):
        for row in range(n):
            total[row] += dload(a + i * DLANES) * dload(rows + row * count + i * DLANES)
    for row in range(n):
        out[row] = dsum(total[row])
