# Where the lines end: the convex hull of a mask, and lines clipped to a hull.

cdef double TOLERANCE = 1e-9


cdef inline Py_ssize_t extend_chain(
    double[:, ::1] chain, Py_ssize_t fixed, Py_ssize_t count, double x, double y
) noexcept nogil:
    """Append a point to a convex chain, and return its new length (Andrew's monotone chain).

    Corners that no longer turn left are dropped, except among the first `fixed`.
    """
    while count >= fixed + 2 and (
        (chain[count - 1, 0] - chain[count - 2, 0]) * (y - chain[count - 2, 1])
        <= (chain[count - 1, 1] - chain[count - 2, 1]) * (x - chain[count - 2, 0])
    ):
        count -= 1
    chain[count, 0], chain[count, 1] = x, y
    return count + 1


def mask_hull(const uint8_t[:, :] mask):
    """Corners (x, y) of the convex hull of the inside pixels' squares, anticlockwise."""
    cdef Py_ssize_t height = mask.shape[0], width = mask.shape[1], y, x, count = 0, left_count
    result = np.empty((4 * height, 2))
    cdef double[:, ::1] chain = result
    with nogil:
        for y in range(height):
            x = 0
            while x < width and not mask[y, x]:
                x += 1
            if x < width:
                count = extend_chain(chain, 0, count, x - width / 2.0, height / 2.0 - y)
                count = extend_chain(chain, 0, count, x - width / 2.0, height / 2.0 - y - 1)
        left_count = count
        for y in range(height - 1, -1, -1):
            x = width
            while x > 0 and not mask[y, x - 1]:
                x -= 1
            if x > 0:
                count = extend_chain(
                    chain, left_count, count, x - width / 2.0, height / 2.0 - y - 1
                )
                count = extend_chain(chain, left_count, count, x - width / 2.0, height / 2.0 - y)
    return result[:count]


def clip_lines(
    const double[:, ::1] hull, const double[::1] cos, const double[::1] sin,
    const int64_t[::1] starts,
):
    """Each line's offset s, and the middle and half length of its part inside the hull: (3, lines).

    A line that misses the hull has a negative half length.
    """
    cdef Py_ssize_t corners = hull.shape[0], a, corner, before, k, line
    result = np.empty((3, starts[cos.shape[0]]))
    cdef double[:, ::1] out = result
    cdef double middle, s0, s1, t0, t1, t, low, high
    with nogil:
        for a in range(cos.shape[0]):
            middle = (starts[a + 1] - starts[a] - 1) / 2.0
            for line in range(starts[a], starts[a + 1]):
                out[0, line], out[1, line], out[2, line] = line - starts[a] - middle, 1e300, -1e300
            for corner in range(corners):
                before = (corner + corners - 1) % corners
                s0 = hull[before, 0] * cos[a] + hull[before, 1] * sin[a] + middle
                s1 = hull[corner, 0] * cos[a] + hull[corner, 1] * sin[a] + middle
                t0 = hull[before, 0] * sin[a] - hull[before, 1] * cos[a]
                t1 = hull[corner, 0] * sin[a] - hull[corner, 1] * cos[a]
                if fabs(s1 - s0) < TOLERANCE:
                    continue  # the edges on either side supply this one's ends
                for k in range(
                    <Py_ssize_t>ceil(max(0.0, min(s0, s1) - TOLERANCE)),
                    <Py_ssize_t>floor(min(2 * middle, max(s0, s1) + TOLERANCE)) + 1,
                ):
                    t = t0 + (t1 - t0) * max(0.0, min(1.0, (k - s0) / (s1 - s0)))
                    line = starts[a] + k
                    out[1, line], out[2, line] = min(out[1, line], t), max(out[2, line], t)
        for line in range(out.shape[1]):
            low, high = out[1, line], out[2, line]
            out[1, line], out[2, line] = (low + high) / 2, (high - low) / 2
    return result
