# The least Jeffrey divergence over a gain g and offsets, with neighbouring images y in the lanes.
#
#   f(g) = A g² + B / g² - C g - D / g + constant - sum over groups of N² / (2 M)
#   N = p - q / g + r g² - s g,   M = a + b g²
#
# A group is a set of keys that share an offset: no group for "gain", one for "affine", and one a
# key for "paper". A to D come from matrix products. With e as in gaussians.pxi, a group sums
#
#   p = eᵀΣx⁻¹μx,   q = eᵀΣx⁻¹μy,   a = eᵀΣx⁻¹e
#   s = eᵀΣy⁻¹μy,   r = eᵀΣy⁻¹μx,   b = eᵀΣy⁻¹e

cdef enum:
    GRID = 4  # points on each side of the middle of the bracket
    MAX_STEPS = 200

# A distance below this share of its terms' size has lost digits, and is summed again directly.
cdef double CANCELLATION = 1e-11

ctypedef struct OffsetGroup:
    vdouble q, r, s, b

ctypedef struct Curve:
    # The coefficients of f, for one x and a y in each lane.
    vdouble A, B, C, D, constant
    const OffsetGroup* groups
    const double* p
    const double* a
    Py_ssize_t group_count

ctypedef struct Point:
    vdouble gain, value, slope, curvature  # derivatives are by log g


cdef inline vdouble value_without_offsets(const Curve* f, vdouble g) noexcept nogil:
    cdef vdouble inverse = dsplat(1) / g
    return (f.A * g - f.C) * g + (f.B * inverse - f.D) * inverse + f.constant


cdef vdouble best_gain(const Curve* f) noexcept nogil:
    """The gain at which f is least, without offsets.

    With g = z (B / A)^¼, f is z² + 1/z² - c z - d / z, up to scale. For c >= d it is no higher at
    z >= 1 than at 1 / z, and there its slope has one zero, on the convex part of
    2z⁴ - c z³ + d z - 2. So Newton's method from above falls straight to it.
    """
    cdef vdouble one = dsplat(1), two = dsplat(2), balance = dsqrt(dsqrt(f.B / f.A))
    cdef vdouble size = f.A * balance * balance
    cdef vdouble up = f.C * balance / size, down = f.D / (balance * size)
    cdef vdouble c = dmax(up, down), d = dmin(up, down), step
    cdef vdouble z = one + (dmax(c, dsplat(0)) + dmax(-d, dsplat(0))) / two
    cdef int _step
    for _step in range(MAX_STEPS):
        step = (((two * z - c) * z * z + d) * z - two) / dmax(
            (dsplat(8) * z - dsplat(3) * c) * z * z + d, dsplat(1e-300)
        )
        z = dmax(z - dmax(step, dsplat(0)), one)
        if not dany_less(z * dsplat(1e-10), dif_less(one, z, step, dsplat(0))):
            break
    return dif_less(up, down, balance / z, balance * z)


cdef inline vdouble value_at(const Curve* f, vdouble g) noexcept nogil:
    """f(g), at the best offsets for that gain."""
    cdef vdouble inverse = dsplat(1) / g, square = g * g, total = dsplat(0)
    cdef vdouble n[2]
    cdef vdouble m[2]
    cdef const OffsetGroup* group
    cdef Py_ssize_t k, j
    for k in range(0, f.group_count, 2):  # two fractions share a division
        for j in range(2):
            group = f.groups + k + j
            n[j] = dsplat(f.p[k + j]) - group.q * inverse + group.r * square - group.s * g
            m[j] = dsplat(f.a[k + j]) + group.b * square
        total += (n[0] * n[0] * m[1] + n[1] * n[1] * m[0]) / (m[0] * m[1])
    return value_without_offsets(f, g) - total * dsplat(0.5)


cdef inline Point point_at(const Curve* f, vdouble g) noexcept nogil:
    """f(g), with its first two derivatives by log g."""
    cdef vdouble inverse = dsplat(1) / g, square = g * g, two = dsplat(2), four = dsplat(4)
    cdef vdouble outer = f.A * square, inner = f.B * inverse * inverse
    cdef vdouble up = f.C * g, down = f.D * inverse
    cdef vdouble tq = dsplat(0), tr = tq, ts = tq, tb = tq, tn = tq, turning = tq
    cdef vdouble n, reciprocal, t, bt, change
    cdef const OffsetGroup* group
    cdef Py_ssize_t k
    for k in range(f.group_count):
        group = f.groups + k
        n = dsplat(f.p[k]) - group.q * inverse + group.r * square - group.s * g
        reciprocal = dsplat(1) / (dsplat(f.a[k]) + group.b * square)
        t = n * reciprocal
        bt = group.b * t
        change = group.q * inverse - group.s * g + (group.r - bt) * (two * square)
        tn += t * n
        tq += t * group.q
        tr += t * group.r
        ts += t * group.s
        tb += t * bt
        turning += change * change * reciprocal
    tq, tr, ts, tb = tq * inverse, tr * square, ts * g, tb * square
    cdef Point point
    point.gain = g
    point.value = outer + inner - up - down + f.constant - tn / two
    point.slope = two * (outer - inner) - up + down - (tq + two * tr - ts - tb)
    point.curvature = (
        four * (outer + inner) - up - down - (four * tr - tq - ts - two * tb + turning)
    )
    return point


cdef Point descend(
    const Curve* f, vdouble g, vdouble low, vdouble high, vdouble noise
) noexcept nogil:
    """A local minimum of f, by Newton's method from g with bisection between low and high.

    `noise` is the rounding error in f.
    """
    cdef vdouble zero = dsplat(0), one = dsplat(1), half = dsplat(0.5)
    cdef vdouble step, halfway, decrease, unconverged
    cdef Point point
    cdef int _step
    for _step in range(MAX_STEPS):
        point = point_at(f, g)
        low, high = dif_less(point.slope, zero, g, low), dif_less(point.slope, zero, high, g)
        step = dif_less(zero, point.curvature, -point.slope / point.curvature, dsplat(1e30))
        halfway = dsqrt(low * high)
        g = g * (one + step + half * step * step)
        g = dif_less(
            dabs(step), one, dif_less(g, low, halfway, dif_less(high, g, halfway, g)), halfway
        )
        decrease = dabs(half * point.slope * step)
        unconverged = dif_less(
            decrease, dsplat(1e-6) * (point.value - noise), zero, dabs(g / point.gain - one)
        )
        if not dany_less(dsplat(1e-11), unconverged):
            break
    point.value -= dif_less(decrease, dsplat(1e-6) * point.value, decrease, zero)
    point.gain = g
    return point


cdef Point best_with_offsets(
    const Curve* f, vdouble middle, double dimensions, vdouble noise
) noexcept nogil:
    """Scan a bracket that must hold the minimum, and descend into its two lowest local minima.

    The covariances alone cost at least dimensions * (cosh(2 log(g / middle)) - 1), where `middle`
    matches their determinants. No gain at which that passes a known value of f can be the best.
    """
    cdef vdouble values[2 * GRID + 3]
    cdef vdouble gains[2 * GRID + 3]
    cdef vdouble one = dsplat(1), huge = dsplat(INFINITY), dip, curvature, shift
    cdef vdouble known = value_at(f, middle)
    cdef vdouble bound = one + (dmax(known, dsplat(0)) + noise) / dsplat(dimensions)
    cdef vdouble ratio = dsqrt(dsqrt(dsqrt(bound + dsqrt(bound * bound - one))))
    cdef int i
    gains[GRID + 1], values[GRID + 1] = middle, known
    for i in range(1, GRID + 2):
        gains[GRID + 1 + i] = gains[GRID + i] * ratio
        gains[GRID + 1 - i] = gains[GRID + 2 - i] / ratio
        # The bracket's ends are no lower than its middle, so they need no visit.
        values[GRID + 1 + i] = value_at(f, gains[GRID + 1 + i]) if i < GRID else huge
        values[GRID + 1 - i] = value_at(f, gains[GRID + 1 - i]) if i < GRID else huge

    cdef vdouble best = huge, best_start = middle, best_at = middle
    cdef vdouble second = huge, second_at = middle
    for i in range(2, 2 * GRID + 1):
        dip = dif_less(dmin(values[i - 1], values[i + 1]), values[i], huge, values[i])
        curvature = values[i - 1] + values[i + 1] - values[i] - values[i]
        shift = (values[i - 1] - values[i + 1]) / (curvature + curvature)  # a parabola's vertex
        shift = dif_less(dabs(shift), one, shift * (ratio - one) / (ratio + one), dsplat(0))
        second_at = dif_less(dip, best, best_at, dif_less(dip, second, gains[i], second_at))
        second = dmin(second, dmax(dip, best))
        best_at = dif_less(dip, best, gains[i], best_at)
        best_start = dif_less(dip, best, gains[i] * (one + shift) / (one - shift), best_start)
        best = dmin(best, dip)

    cdef Point point = descend(f, best_start, best_at / ratio, best_at * ratio, noise), other
    if dany_less(second, huge):
        second_at = dif_less(second, huge, second_at, best_at)
        other = descend(f, second_at, second_at / ratio, second_at * ratio, noise)
        point.gain = dif_less(other.value, point.value, other.gain, point.gain)
        point.value = dmin(other.value, point.value)
    return point


cdef double direct_distance(
    const Layout* at, const double* x, const double* y, double gain, int illumination
) noexcept nogil:
    """f(gain) from the differences of the means, where no large terms cancel."""
    cdef vdouble delta[2 * MAX_CHANNELS]
    cdef vdouble shrink = dsplat(1 / (gain * gain)), total = dsplat(0), all_n = total, all_m = total
    cdef vdouble n, m, row, precision_ones
    cdef Py_ssize_t key, cell, pitch = at.pitch, entries = triangle(at.size, 0) * pitch
    cdef int a, b
    for key_step in range(steps(pitch, DLANES)):
        key = key_step * DLANES
        n, m = dsplat(0), dsplat(1e-300)
        for a in range(at.size):
            cell = (at.mean + a) * pitch + key
            delta[a] = dsplat(gain) * dload(x + cell) - dload(y + cell)
            row = dsplat(0)
            for b in range(a + 1):
                cell = (at.precision + triangle(a, b)) * pitch + key
                row += (
                    dload(x + cell) * shrink + dload(y + cell)
                ) * delta[b] * dsplat(1 if a == b else 2)
            total += row * delta[a]
            if illumination >= AFFINE:
                cell = (at.precision_ones + a) * pitch + key
                precision_ones = dload(x + cell) * shrink + dload(y + cell)
                n += precision_ones * delta[a]
                if a >= at.offset_from:
                    m += precision_ones
        all_n += n
        all_m += m
        if illumination == PAPER:
            total -= n * n / m
    return 0.5 * (
        dsum(total)
        - (dsum(all_n) ** 2 / dsum(all_m) if illumination == AFFINE else 0)
        + dot(x + at.covariance * pitch, y + at.precision * pitch, entries) * gain * gain
        + dot(x + at.precision * pitch, y + at.covariance * pitch, entries) / (gain * gain)
    ) - at.size * at.keys


cdef void offset_terms(
    const Layout* at, const double* terms, bint shared, double* p
) noexcept nogil:
    """Write a row of each group's eᵀΣ⁻¹μ, then a row of its eᵀΣ⁻¹e. `shared` means one group."""
    cdef double* a = p + at.pitch
    cdef Py_ssize_t key, value
    cdef vdouble precision_mean, precision_ones
    for key_step in range(steps(at.pitch, DLANES)):
        key = key_step * DLANES
        precision_mean = precision_ones = dsplat(0)
        for value in range(at.offset_from, at.size):
            precision_mean += dload(terms + (at.precision_mean + value) * at.pitch + key)
            precision_ones += dload(terms + (at.precision_ones + value) * at.pitch + key)
        dstore(p + key, precision_mean)
        dstore(a + key, precision_ones)
    if shared:  # a second, empty group makes their number even
        p[0], a[0] = row_total(p, at.pitch), row_total(a, at.pitch)
        p[1], a[1] = 0, 1


cdef void cross_terms(
    const Layout* at, const double* x, const vdouble* y, OffsetGroup* groups
) noexcept nogil:
    """Write each key's q and r, from x's terms and the lanes that `load_groups` filled."""
    cdef Py_ssize_t key, value
    cdef vdouble q, r
    for key in range(at.keys):
        q = r = dsplat(0)
        for value in range(at.size):
            q += dsplat(x[(at.precision_ones + value) * at.pitch + key]) * y[0]
            r += dsplat(x[(at.mean + value) * at.pitch + key]) * y[1]
            y += 2
        groups[key].q, groups[key].r = q, r


cdef inline vdouble load_lanes(
    const double* values, Py_ssize_t step, Py_ssize_t count
) noexcept nogil:
    """Up to DLANES values `step` apart; the last one repeats in the spare lanes."""
    cdef double lanes[DLANES]
    cdef int lane
    if step == 1 and count == DLANES:
        return dload(values)
    for lane in range(DLANES):
        lanes[lane] = values[min(lane, count - 1) * step]
    return dload(lanes)


cdef void load_groups(
    const Layout* at, const double* y, Py_ssize_t count, bint shared, double* spare,
    OffsetGroup* groups, vdouble* y_lanes,
) noexcept nogil:
    """Put `count` images into the lanes: their groups' s and b, and their keys' μ and Σ⁻¹e."""
    cdef Py_ssize_t lane, k, value, pitch = at.pitch, image = at.rows * pitch
    for lane in range(count):
        offset_terms(at, y + lane * image, shared, spare + 2 * lane * pitch)
    for k in range(2 if shared else at.keys):
        groups[k].s = load_lanes(spare + k, 2 * pitch, count)
        groups[k].b = load_lanes(spare + pitch + k, 2 * pitch, count)
        groups[k].q = groups[k].r = dsplat(0)
        for value in range(0 if shared else at.size):
            y_lanes[0] = load_lanes(y + (at.mean + value) * pitch + k, image, count)
            y_lanes[1] = load_lanes(y + (at.precision_ones + value) * pitch + k, image, count)
            y_lanes += 2


def solve(
    const double[:, :, ::1] x, const double[:, ::1] x_summaries,
    const double[:, :, ::1] y, const double[:, ::1] y_summaries,
    const double[:, :, ::1] products, Py_ssize_t size, Py_ssize_t keys, int illumination,
    bint above_diagonal,
):
    """Distances from prepared images x to prepared images y.

    `products` is (6, len(x), len(y)) for "affine", else (4, ...): the inner products of x's and
    y's terms (second, precision), (mean, precision_mean) and (precision_ones, mean), each followed
    by its reverse. With `above_diagonal`, the rest of the result is zero.
    """
    cdef Layout at = lay_out_terms(size, keys, illumination)
    cdef Py_ssize_t rows = x.shape[0], columns = y.shape[0], pitch = at.pitch
    if not (
        x.shape[1] == y.shape[1] == at.rows and x.shape[2] == y.shape[2] == pitch
        and products.shape[0] == (6 if illumination == AFFINE else 4)
        and products.shape[1] == x_summaries.shape[0] == rows
        and products.shape[2] == y_summaries.shape[0] == columns
    ):
        raise ValueError("the terms and their products have inconsistent shapes")
    result = np.zeros((rows, columns))
    cdef double[:, ::1] out = result
    cdef bint offsets = illumination >= AFFINE, shared = illumination == AFFINE
    cdef Scratch lane_memory = Scratch(
        keys * (sizeof(OffsetGroup) + 2 * size * sizeof(vdouble)) * offsets
    )
    cdef Scratch offset_memory = Scratch(2 * (rows + DLANES) * pitch * sizeof(double) * offsets)
    cdef OffsetGroup* groups = <OffsetGroup*>lane_memory.data
    cdef vdouble* y_lanes = <vdouble*>(groups + keys * offsets)
    cdef double* y_offsets = <double*>offset_memory.data
    cdef double* x_offsets = y_offsets + 2 * DLANES * pitch * offsets
    cdef const Summary* own
    cdef const Summary* others
    cdef Py_ssize_t i, j, lane, count, step = sizeof(Summary) // sizeof(double)
    cdef vdouble unit, deviation, constant, second_trace, precision_trace
    cdef vdouble middle, magnitude, half = dsplat(0.5)
    cdef double distance
    cdef Curve f
    cdef Point point
    f.groups, f.group_count = groups, 2 if shared else keys

    with nogil:
        for i in range(rows if offsets else 0):
            offset_terms(&at, &x[i, 0, 0], shared, x_offsets + 2 * i * pitch)
        for j_step in range(steps(columns, DLANES)):
            j = j_step * DLANES
            count = min(<Py_ssize_t>DLANES, columns - j)
            others = <const Summary*>&y_summaries[j, 0]
            unit = load_lanes(&others.unit, step, count)
            deviation = load_lanes(&others.deviation, step, count)
            constant = load_lanes(&others.constant, step, count)
            second_trace = load_lanes(&others.second_trace, step, count)
            precision_trace = load_lanes(&others.precision_trace, step, count)
            if offsets:
                load_groups(&at, &y[j, 0, 0], count, shared, y_offsets, groups, y_lanes)

            for i in range(min(rows, j + count - 1) if above_diagonal else rows):
                own = <const Summary*>&x_summaries[i, 0]
                f.A, f.B = load_lanes(
                    &products[0, i, j], 1, count
                ) * half, load_lanes(&products[1, i, j], 1, count) * half
                f.C, f.D = load_lanes(
                    &products[2, i, j], 1, count
                ), load_lanes(&products[3, i, j], 1, count)
                f.constant = (dsplat(own.constant) + constant) * half - dsplat(size * keys)
                if offsets:
                    f.p, f.a = x_offsets + 2 * i * pitch, x_offsets + (2 * i + 1) * pitch
                    if shared:
                        groups[0].q = load_lanes(&products[4, i, j], 1, count)
                        groups[0].r = load_lanes(&products[5, i, j], 1, count)
                    else:
                        cross_terms(&at, &x[i, 0, 0], y_lanes, groups)
                    middle = deviation / dsplat(own.deviation)
                    magnitude = term_size(own, second_trace, precision_trace, middle)
                    point = best_with_offsets(&f, middle, size * keys, magnitude * dsplat(1e-15))
                else:
                    point.gain = best_gain(&f) if illumination == GAIN else dsplat(own.unit) / unit
                    point.value = value_without_offsets(&f, point.gain)
                magnitude = (
                    term_size(own, second_trace, precision_trace, point.gain) * dsplat(CANCELLATION)
                )
                for lane in range(max(0, i + 1 - j) if above_diagonal else 0, count):
                    distance = dlane(point.value, lane)
                    if not distance > dlane(magnitude, lane):
                        distance = direct_distance(
                            &at, &x[i, 0, 0], &y[j + lane, 0, 0], dlane(point.gain, lane),
                            illumination
                        )
                    out[i, j + lane] = max(distance, 0.0)
    return result


cdef inline vdouble term_size(
    const Summary* x, vdouble y_second_trace, vdouble y_precision_trace, vdouble g
) noexcept nogil:
    """The size of the terms that cancel in f(g), which sets its rounding error."""
    return (
        dsplat(x.second_trace) * y_precision_trace * g * g
        + dsplat(x.precision_trace) * y_second_trace / (g * g)
    )
