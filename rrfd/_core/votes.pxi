# Smoothing each class's probabilities, and finding the likeliest class.

def vote(
    Planes votes, const float[::1] taps, Py_ssize_t top, Py_ssize_t left,
    Py_ssize_t height, Py_ssize_t width, bint winners_only,
):
    """Filter a box of the planes by `taps`, down and across, with zeros beyond the planes.

    The result is each pixel's largest plane, or else their shares: (height, width, planes).
    """
    cdef Py_ssize_t count = taps.shape[0], radius = count // 2, classes = votes.count
    if not (
        count % 2 and classes <= MAX_CLASSES and 0 <= top < top + height <= votes.rows
        and 0 <= left < left + width <= votes.columns
    ):
        raise ValueError("the box must lie within the planes")
    cdef uint8_t[:, ::1] winners = np.empty((height * winners_only, width), np.uint8)
    cdef float[:, :, ::1] shares = np.empty((height - len(winners), width, classes), np.float32)
    cdef Py_ssize_t y, k, i, x, pitch = round_up(width, 16), margin = round_up(radius, 16)
    cdef Scratch memory = zeroed(4 * ((classes + 1) * pitch + votes.pitch + 2 * margin + 16))
    cdef float* smoothed = <float*>memory.data
    cdef float* summary = smoothed + classes * pitch
    cdef float* down = summary + pitch + margin
    cdef vfloat best, winner, total, value
    with nogil:
        for y in range(height):
            for k in range(classes):
                filter_down(
                    votes.line(0, k), classes * votes.pitch, &taps[0], top + y - radius, count,
                    votes.rows, votes.columns, down,
                )
                vstore(down + votes.columns, vsplat(0))
                filter_down(
                    down + left - radius, 1, &taps[0], 0, count, count, width, smoothed + k * pitch
                )
            for i in range(steps(width, LANES)):
                x = i * LANES
                best, winner, total = vsplat(0), vsplat(0), vsplat(1e-30)
                for k in range(classes):
                    value = vload(smoothed + k * pitch + x)
                    winner = vif_less(best, value, vsplat(k), winner)
                    best, total = vmax(best, value), total + value
                vstore(summary + x, winner if winners_only else vsplat(1) / total)
            if winners_only:
                narrow(summary, width, &winners[y, 0])
            else:
                for k in range(classes):
                    for x in range(width):
                        shares[y, x, k] = smoothed[k * pitch + x] * summary[x]
    return winners.base if winners_only else shares.base


cdef inline void narrow(unaliased values, Py_ssize_t count, uint8_t* out) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(count):
        out[x] = <uint8_t><int32_t>values[x]
