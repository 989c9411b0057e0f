# The key of each pair of Radon pixels, run-length encoded.
#
# A run pairs one first line with consecutive second lines, and all its pairs have one key.

from libc.stdint cimport uint32_t

cdef enum:
    LENGTH_BITS = 8
    MAX_RUN = 1 << LENGTH_BITS
    LENGTH_BUCKETS = 32  # runs are ordered by length up to here, so that their loops predict well
    SORT_AT_LEAST = 4096  # runs that are collected before they are sorted into bundles

cpdef enum:
    WHOLE = 16  # the weight of a pair that counts once; symmetries' fractions of it stay integers

ctypedef struct Run:
    uint32_t first
    uint32_t packed  # second << LENGTH_BITS | (length - 1)

ctypedef struct Bundle:
    int32_t key, weight, start, stop  # runs start to stop share this key and this weight

ctypedef struct Block:
    # Pairs between the lines of two angles, as in _radon/symmetry.py.
    # First line first_start + i pairs with second lines
    # second_start + i * start_step to second_stop + i * stop_step.
    int64_t first_angle, first_start, first_stop
    int64_t second_angle, second_start, start_step, second_stop, stop_step, weight


cdef inline Py_ssize_t run_second(const Run* run) noexcept nogil:
    return run.packed >> LENGTH_BITS


cdef inline Py_ssize_t run_length(const Run* run) noexcept nogil:
    return (run.packed & (MAX_RUN - 1)) + 1


cdef void key_row(
    const double* offset, const double* middle, const double* half, Py_ssize_t first,
    Py_ssize_t start, Py_ssize_t count, double cos, double sin, int levels, int32_t* keys,
) noexcept nogil:
    """Keys of line `first` with `count` lines from `start`, at an angle of this cos and sin."""
    cdef vdouble tolerance = dsplat(TOLERANCE), q = dsplat(levels), top = dsplat(levels - 1)
    cdef vdouble rounder = dsplat(6755399441055744.0)  # adding it rounds to a whole number
    cdef vdouble slack = dsplat(TOLERANCE - 0.5), half_one = dsplat(0.5)
    cdef vdouble type_two = dsplat(levels * (levels + 1) // 2)
    cdef vdouble own_shift = dsplat(offset[first] * cos / sin - middle[first])
    cdef vdouble other_shift = dsplat(offset[first] / sin), own_half = dsplat(half[first])
    cdef vdouble cosecant = dsplat(1 / sin), cotangent = dsplat(cos / sin)
    cdef vdouble s, other_half, a, b, depth_a, depth_b, far_a, far_b, u, v, larger, bin1, bin2
    cdef Py_ssize_t j
    for j_step in range(steps(count, DLANES)):
        j = j_step * DLANES
        s, other_half = dload(offset + start + j), dload(half + start + j)
        a = dabs(own_shift - s * cosecant)  # from the crossing to each segment's middle
        b = dabs(other_shift - s * cotangent - dload(middle + start + j))
        depth_a, depth_b = own_half - a, other_half - b  # to the nearer end; < 0 outside
        far_a, far_b = own_half + a, other_half + b
        u, v = dabs(depth_a) * far_b, dabs(depth_b) * far_a  # both times far_a * far_b
        larger = dmax(u, v)
        bin1 = q * dabs(depth_a * depth_b) / (far_a * far_b)
        bin2 = dif_less(larger, tolerance * far_a * far_b, q, q * dmin(u, v) / larger)
        bin1 = dmin((bin1 + slack + rounder) - rounder, top)
        bin2 = dmin((bin2 + slack + rounder) - rounder, top)
        dstore_int(
            keys + j,
            (bin2 * bin2 + bin2) * half_one + dmin(bin1, bin2)
            + dif_less(tolerance, dmin(depth_a, depth_b), type_two, dsplat(0)),
        )


@cython.final
cdef class Page:
    """The runs of some blocks of pairs, in bundles of one key and one weight."""

    cdef Run* runs
    cdef Bundle* bundles
    cdef Py_ssize_t run_count, bundle_count, key_count, line_count
    # Runs that wait to be sorted, and the bucket of each: its key, then its length.
    cdef Run* unsorted
    cdef int32_t* buckets
    cdef Py_ssize_t unsorted_count

    def __cinit__(
        self, const int64_t[:, ::1] blocks, const double[:, ::1] segments,
        const double[::1] cos, const double[::1] sin, int levels,
    ):
        """`segments` is (3, lines + PADDING): the offsets, middles and half lengths."""
        cdef const Block* block = <const Block*>&blocks[0, 0]
        cdef Py_ssize_t b, pairs = 0, most = 0, rows, widest
        self.key_count = levels * (levels + 1)
        self.line_count = segments.shape[1] - PADDING
        for b in range(blocks.shape[0]):
            rows = block[b].first_stop - block[b].first_start
            widest = block[b].second_stop - block[b].second_start
            pairs += rows * widest
            most = max(most, rows * widest)
        most = min(pairs, most + SORT_AT_LEAST + 16 * self.key_count)
        cdef Scratch unsorted = Scratch(most * sizeof(Run)), buckets = Scratch(most * 4)
        cdef Scratch row = Scratch(8 * (self.line_count + 32))
        cdef Scratch places = Scratch(4 * (LENGTH_BUCKETS * self.key_count + 1))
        self.unsorted, self.buckets = <Run*>unsorted.data, <int32_t*>buckets.data
        cdef int failed = 0
        with nogil:
            for b in range(blocks.shape[0]):
                self.list_block(block + b, segments, cos, sin, levels, <int32_t*>row.data)
                if (
                    b + 1 == blocks.shape[0]
                    or block[b + 1].weight != block[b].weight
                    or self.unsorted_count >= SORT_AT_LEAST + 16 * self.key_count
                ):
                    failed |= self.bundle(block[b].weight, <int32_t*>places.data)
        if failed:
            raise MemoryError

    def __dealloc__(self):
        free(self.runs)
        free(self.bundles)

    @property
    def nbytes(self):
        return self.run_count * sizeof(Run) + self.bundle_count * sizeof(Bundle)

    cdef void list_block(
        self, const Block* block, const double[:, ::1] segments,
        const double[::1] cos, const double[::1] sin, int levels, int32_t* keys,
    ) noexcept nogil:
        """Find the key of each of the block's pairs, and append their runs to the unsorted ones."""
        cdef int32_t* edges = keys + self.line_count + 32
        cdef int32_t last
        cdef Py_ssize_t a = block.first_angle, b = block.second_angle
        cdef Py_ssize_t i, j, first, start, count, found, at, length, listed = self.unsorted_count
        cdef Run* unsorted = self.unsorted
        cdef int32_t* buckets = self.buckets
        for i in range(block.first_stop - block.first_start):
            first = block.first_start + i
            start = block.second_start + i * block.start_step
            count = block.second_stop + i * block.stop_step - start
            if count <= 0:
                continue
            edges[0], found = 0, 1
            if a == b:
                keys[0] = self.key_count // 2 - 1
            else:
                key_row(
                    &segments[0, 0], &segments[1, 0], &segments[2, 0], first, start, count,
                    cos[b] * cos[a] + sin[b] * sin[a], sin[b] * cos[a] - cos[b] * sin[a], levels,
                    keys,
                )
                last = keys[count - 1]
                for j in range(LANES):
                    keys[count + j] = last
                for j in range(steps(count - 1, LANES)):
                    found += list_changes(keys, 1 + j * LANES, edges + found)
            edges[found] = count
            for j in range(found):
                at = edges[j]
                while True:
                    length = min(edges[j + 1] - at, <Py_ssize_t>MAX_RUN)
                    unsorted[listed] = Run(first, (start + at) << LENGTH_BITS | (length - 1))
                    buckets[listed] = (
                        keys[edges[j]] * LENGTH_BUCKETS + min(
                            length, <Py_ssize_t>LENGTH_BUCKETS
                        ) - 1
                    )
                    listed += 1
                    at += length
                    if at == edges[j + 1]:
                        break
        self.unsorted_count = listed

    cdef int bundle(self, int weight, int32_t* places) noexcept nogil:
        """Move the unsorted runs into bundles, by a counting sort. Return 1 when out of memory."""
        cdef Py_ssize_t i, key, count = self.unsorted_count
        cdef int32_t start, here, total = self.run_count
        self.unsorted_count = 0
        cdef Run* runs = <Run*>realloc(self.runs, (self.run_count + count + 1) * sizeof(Run))
        if runs == NULL:
            return 1
        self.runs = runs
        cdef Bundle* bundles = <Bundle*>realloc(
            self.bundles, (self.bundle_count + self.key_count) * sizeof(Bundle)
        )
        if bundles == NULL:
            return 1
        self.bundles = bundles
        cdef const int32_t* buckets = self.buckets
        cdef const Run* unsorted = self.unsorted
        memset(places, 0, 4 * LENGTH_BUCKETS * self.key_count)
        for i in range(count):
            places[buckets[i]] += 1
        for key in range(self.key_count):
            start = total
            for i in range(key * LENGTH_BUCKETS, (key + 1) * LENGTH_BUCKETS):
                here = places[i]
                places[i] = total
                total += here
            if total > start:
                bundles[self.bundle_count] = Bundle(key, weight, start, total)
                self.bundle_count += 1
        for i in range(count):
            here = places[buckets[i]]
            places[buckets[i]] = here + 1
            runs[here] = unsorted[i]
        self.run_count = total
        return 0

    def runs_of(self, int key):
        """The key's runs, as rows of first line, second line and length."""
        cdef Py_ssize_t b, r
        return np.array(
            [
                (self.runs[r].first, run_second(self.runs + r), run_length(self.runs + r))
                for b in range(self.bundle_count) if self.bundles[b].key == key
                for r in range(self.bundles[b].start, self.bundles[b].stop)
            ],
            np.int64,
        ).reshape(-1, 3)

    def tally(self, int32_t[:, ::1] changes):
        """Count each line's pairs in each key, weighted, into `changes` (keys, lines + 1).

        The counts are stored as differences: a running sum along the lines gives them back.
        """
        if changes.shape[0] != self.key_count or changes.shape[1] != self.line_count + 1:
            raise ValueError("the tally has the wrong shape")
        cdef Py_ssize_t b, r, length
        cdef const Run* run
        cdef int32_t* row
        cdef int32_t weight
        with nogil:
            for b in range(self.bundle_count):
                row, weight = &changes[self.bundles[b].key, 0], self.bundles[b].weight
                for r in range(self.bundles[b].start, self.bundles[b].stop):
                    run = self.runs + r
                    length = run_length(run)
                    row[run.first] += weight * length
                    row[run.first + 1] -= weight * length
                    row[run_second(run)] += weight
                    row[run_second(run) + length] -= weight


def line_weights(
    const int32_t[:, ::1] changes, const int32_t[::1] orbit, Py_ssize_t orbits, double share
):
    """Sum the counts of `Page.tally`: (keys, orbits), times `share`, and each key's total.

    `orbit` is each line's orbit. A total counts every pair twice, once for each of its lines.
    """
    cdef Py_ssize_t key, line
    result = np.zeros((changes.shape[0], orbits))
    totals = np.empty(changes.shape[0], np.int64)
    cdef double[:, ::1] weights = result
    cdef int64_t[::1] total = totals
    cdef int64_t running, ends
    with nogil:
        for key in range(changes.shape[0]):
            running = ends = 0
            for line in range(orbit.shape[0]):
                running += changes[key, line]
                ends += running
                weights[key, orbit[line]] += running * share
            total[key] = ends
    return result, totals
