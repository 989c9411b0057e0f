# A pixel's features, and the probabilities that a network makes of them.
#
# Its own are its bands and the local key's values. Those of its surroundings are the means of the
# same values, and the lengths of the mean phasors, on cells of 4, 8, 16, ... pixels. The network's
# first layer is linear, so each grid's share of it is worked out on that grid and then enlarged.

def feature_counts(int channels, bint oriented):
    """How many features are bands (with the constant one), a pixel's own, and a grid's."""
    cdef int values = value_count(channels)
    return (
        channels + 1, channels - 1 + values + LEVELS - 1,
        values - 1 + PHASOR_FIELDS // 2 + oriented * 2 * LEVELS,
    )


cdef void own_features(
    Pyramid* p, Py_ssize_t y, Py_ssize_t left, Py_ssize_t count, bint bands_only, float* out
) noexcept nogil:
    """Write out[feature][x]: the colour planes, the local key's values, the smoothed intensities.

    There must be room for DIRECTIONS lines before `out`.
    """
    cdef Py_ssize_t i, channels = p.image.channels, size = 4 * round_up(count, LANES)
    cdef float* values = out + (channels - 1) * CHUNK_PITCH
    cdef Pools none
    none.running = none.energies = NULL
    y, left = y - p.top, left - p.left
    if bands_only:
        make_rows(p, 0, y + 1)
        copy_inside(p, y, left, count, values)
        memcpy(values + <int>CHUNK_PITCH, p.smoothed + row_offset(p, 0, 0, y) + left, size)
    else:
        make_rows_around(p, y)
        pixel_values(p, y, 1, left, count, values, CHUNK_PITCH, 0, &none)
        values += value_count(channels) * CHUNK_PITCH
        for i in range(1, LEVELS):
            memcpy(values, p.normalised + row_offset(p, 0, i, y) + left, size)
            values += <int>CHUNK_PITCH
    for i in range(1, channels):
        memcpy(out + (i - 1) * CHUNK_PITCH, p.smoothed + row_offset(p, i, 0, y) + left, size)


cdef void grid_features(
    Planes sums, Py_ssize_t row, bint oriented, float* out, Py_ssize_t pitch, float* spare
) noexcept nogil:
    """Write a row of a grid's features. `spare` is from `means_memory`."""
    cdef Py_ssize_t i, x, phasor, values = sums.count - PHASOR_FIELDS, size = 4 * sums.pitch
    cdef const float* means = window_means(sums, row, spare)
    cdef float* lengths = out + (values - 1) * pitch
    cdef const float* pair
    for i in range(1, values):
        memcpy(out + (i - 1) * pitch, means + i * sums.pitch, size)
    for phasor in range(PHASOR_FIELDS // 2):
        pair = means + (values + 2 * phasor) * sums.pitch
        for i in range(steps(sums.columns, LANES)):
            x = i * LANES
            vstore(
                lengths + phasor * pitch + x,
                vsqrt(squared(vload(pair + x)) + squared(vload(pair + sums.pitch + x))),
            )
        for i in range(2 if oriented and phasor % 2 == 0 else 0):
            memcpy(lengths + (PHASOR_FIELDS // 2 + phasor + i) * pitch, pair + i * sums.pitch, size)


cdef void softmax_lines(
    float* scores, const float[::1] bias, const float* inside, Py_ssize_t count,
    float* out, Py_ssize_t pitch,
) noexcept nogil:
    """From scores[class][x] to probabilities in out[class][x], which are zero outside the mask."""
    cdef vfloat top, total, odds
    cdef Py_ssize_t i, x
    cdef int k, classes = bias.shape[0]
    for i in range(steps(count, LANES)):
        x = i * LANES
        top, total = vsplat(-INFINITY), vsplat(0)
        for k in range(classes):
            top = vmax(top, vload(scores + k * CHUNK_PITCH + x) + vsplat(bias[k]))
        for k in range(classes):
            odds = exp_of_negative(vload(scores + k * CHUNK_PITCH + x) + vsplat(bias[k]) - top)
            vstore(scores + k * CHUNK_PITCH + x, odds)
            total += odds
        total = vload(inside + x) / total
        for k in range(classes):
            vstore(out + k * pitch + x, vload(scores + k * CHUNK_PITCH + x) * total)


@cython.final
cdef class Surroundings:
    """A segmenter's features on some grids.

    Each step fills some rows, so that threads can share it: `describe` or `project` for each grid,
    and then `sample` or `classify`.
    """

    cdef Grids grids
    cdef Py_ssize_t top, left, height, width, bands, own, per_grid
    cdef bint oriented

    def __cinit__(self, Grids grids not None, bint oriented):
        if grids.energies:
            raise ValueError("a pixel's features have no energies")
        self.grids, self.oriented = grids, oriented
        self.top, self.left = grids.top, grids.left
        self.height, self.width = grids.height, grids.width
        self.bands, self.own, self.per_grid = feature_counts(grids.batch.channels, oriented)

    def describe(self, Planes sums, Planes out, Py_ssize_t start, Py_ssize_t stop):
        """Write these rows of a grid's features."""
        self.check_alike(sums, out, self.per_grid, start, stop)
        cdef Scratch spare = means_memory(sums)
        cdef Py_ssize_t row
        with nogil:
            for row in range(start, stop):
                grid_features(
                    sums, row, self.oriented, out.line(row, 0), out.pitch, <float*>spare.data
                )

    def project(
        self, Planes sums, const float[:, ::1] weights, Planes coarser, Planes out,
        Py_ssize_t start, Py_ssize_t stop,
    ):
        """Write these rows of a grid's share of the hidden units, plus any coarser grids'."""
        self.check_alike(sums, out, HIDDEN, start, stop)
        if weights.shape[0] != self.per_grid or weights.shape[1] != HIDDEN:
            raise ValueError("the weights do not fit the features")
        cdef Enlarger enlarger = hidden_enlarger(coarser, 2, sums.columns)
        cdef Scratch memory = zeroed(4 * self.per_grid * sums.pitch), spare = means_memory(sums)
        cdef float* features = <float*>memory.data
        cdef Py_ssize_t row
        with nogil:
            for row in range(start, stop):
                grid_features(sums, row, self.oriented, features, sums.pitch, <float*>spare.data)
                if enlarger is not None:
                    enlarger.blend(row, 0, sums.columns)
                    enlarger.stretch(0, sums.columns, out.line(row, 0), out.pitch)
                multiply(
                    Factor(&weights[0, 0], 1, HIDDEN), features, sums.pitch, HIDDEN, self.per_grid,
                    sums.columns, out.line(row, 0), out.pitch, ADD * (enlarger is not None),
                )

    cdef check_alike(self, Planes sums, Planes out, int count, Py_ssize_t start, Py_ssize_t stop):
        if sums not in self.grids.sums or (out.rows, out.count, out.columns) != (
            sums.rows, count, sums.columns
        ):
            raise ValueError("the planes do not fit the grid")
        sums.check_rows(start, stop)

    def sample(self, list grids, const int64_t[::1] ys, const int64_t[::1] xs):
        """The features of some pixels, in order of rising rows, with each described grid's."""
        cdef Py_ssize_t i, f, strip, cell, count = ys.shape[0], span = strip_width(self.width)
        if not (
            xs.shape[0] == count > 0 and 0 <= ys[0] and ys[count - 1] < self.height
            and np.all(np.diff(ys) >= 0) and 0 <= np.min(xs) and np.max(xs) < self.width
            and all([grid.count == self.per_grid for grid in grids])
        ):
            raise ValueError("the pixels must lie within the box, in order")
        result = np.empty((count, self.own + len(grids) * self.per_grid), np.float32)
        cdef float[:, ::1] out = result
        cdef Scratch memory = self.grids.pyramid_memory()
        cdef Scratch rows = zeroed(4 * (DIRECTIONS + self.own) * CHUNK_PITCH)
        cdef float* made = <float*>rows.data + DIRECTIONS * CHUNK_PITCH
        cdef Pyramid pyramid
        cdef Planes planes
        with nogil:
            for strip in range(steps(self.width, span)):
                self.grids.start(
                    &pyramid, memory, ys[0], ys[count - 1] + 1, strip * span,
                    min((strip + 1) * span, self.width),
                )
                for i in range(count):
                    if xs[i] // span == strip:
                        own_features(&pyramid, self.top + ys[i], self.left + xs[i], 1, False, made)
                        for f in range(self.own):
                            out[i, f] = made[f * CHUNK_PITCH]
        for f, planes in enumerate(grids):
            cell = FINEST_CELL << f
            with nogil:
                for i in range(count):
                    interpolate(
                        planes, between(ys[i], cell, planes.rows),
                        between(xs[i], cell, planes.columns), &out[i, self.own + f * self.per_grid],
                    )
        return result

    def classify(
        self, Planes surroundings, const float[:, ::1] first, const float[:, ::1] second,
        const float[::1] bias, Py_ssize_t top, Py_ssize_t left, Planes out,
        Py_ssize_t start, Py_ssize_t stop,
    ):
        """Write these rows of the probabilities of the pixels from (top, left) on.

        `first` weighs their bands or all their own features, and `surroundings` is the rest.
        """
        cdef Py_ssize_t features = first.shape[0], span = strip_width(out.columns)
        cdef int classes = out.count, padded = round_up(classes, BLOCK_ROWS)
        out.check_rows(start, stop)
        if not (
            features in (self.bands, self.own) and first.shape[1] == second.shape[0] == HIDDEN
            and second.shape[1] == bias.shape[0] == classes
            and 0 <= top <= self.height - out.rows and 0 <= left <= self.width - out.columns
        ):
            raise ValueError("the network or the pixels do not fit the features")
        cdef const float[:, ::1] outer = np.pad(second, ((0, 0), (0, padded - classes)))
        cdef Enlarger enlarger = hidden_enlarger(surroundings, FINEST_CELL, self.width)
        cdef Scratch memory = self.grids.pyramid_memory()
        cdef Scratch rows = zeroed(4 * (DIRECTIONS + self.own + HIDDEN + padded) * CHUNK_PITCH)
        cdef float* made = <float*>rows.data + DIRECTIONS * CHUNK_PITCH
        cdef float* hidden = made + self.own * CHUNK_PITCH
        cdef float* scores = hidden + HIDDEN * CHUNK_PITCH
        cdef Py_ssize_t strip, chunk, y, x, edge, width, count
        cdef Pyramid pyramid
        with nogil:
            for strip in range(steps(out.columns, span)):
                edge = left + strip * span
                width = min(span, left + out.columns - edge)
                self.grids.start(&pyramid, memory, top + start, top + stop, edge, edge + width)
                for y in range(top + start, top + stop):
                    if enlarger is not None:
                        enlarger.blend(y, edge, width)
                    for chunk in range(steps(width, CHUNK)):
                        x = edge + chunk * CHUNK
                        count = min(edge + width - x, <int>CHUNK)
                        own_features(
                            &pyramid, self.top + y, self.left + x, count, features < self.own, made
                        )
                        if enlarger is not None:
                            enlarger.stretch(x, count, hidden, CHUNK_PITCH)
                        multiply(
                            Factor(&first[0, 0], 1, HIDDEN), made, CHUNK_PITCH, HIDDEN, features,
                            count, hidden, CHUNK_PITCH, RECTIFY + ADD * (enlarger is not None),
                        )
                        multiply(
                            Factor(&outer[0, 0], 1, padded), hidden, CHUNK_PITCH, padded, HIDDEN,
                            count, scores, CHUNK_PITCH, WRITE,
                        )
                        softmax_lines(
                            scores, bias, made + (self.bands - 2) * CHUNK_PITCH, count,
                            out.line(y - top, 0) + x - left, out.pitch,
                        )


cdef Enlarger hidden_enlarger(Planes coarser, Py_ssize_t factor, Py_ssize_t columns):
    if coarser is None:
        return None
    if coarser.count != HIDDEN or coarser.columns != steps(columns, factor):
        raise ValueError("the planes do not fit the grid")
    return Enlarger(coarser, factor)


cdef void interpolate(Planes planes, Between y, Between x, float* out) noexcept nogil:
    cdef Py_ssize_t plane
    cdef const float* above
    cdef const float* below
    cdef float before, after
    for plane in range(planes.count):
        above, below = planes.line(y.before, plane), planes.line(y.after, plane)
        before = above[x.before] + y.share * (below[x.before] - above[x.before])
        after = above[x.after] + y.share * (below[x.after] - above[x.after])
        out[plane] = before + x.share * (after - before)
