"""The method written as plainly as possible, in float64. It judges the kernels."""

from itertools import pairwise, product, starmap

import numpy as np
from scipy.ndimage import correlate1d, map_coordinates
from scipy.optimize import minimize_scalar
from scipy.spatial import ConvexHull

TINY = 1e-9


def line_integrals(image, angle, offsets):
    """Joseph's rule on an (H, W, C) image: (offsets, C)."""
    height, width = image.shape[:2]
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    if abs(cos) >= abs(sin):
        ys = (height - 1) / 2 - np.arange(height)
        rows, positions = image, (offsets - ys[:, None] * sin) / cos + (width - 1) / 2
    else:
        xs = np.arange(width) - (width - 1) / 2
        rows = image.transpose(1, 0, 2)
        positions = (height - 1) / 2 - (offsets - xs[:, None] * cos) / sin
    total = np.zeros((len(offsets), image.shape[2]))
    for row, at in zip(rows, positions, strict=True):
        for c in range(image.shape[2]):
            total[:, c] += np.interp(at, np.arange(-1, len(row) + 1), np.pad(row[:, c], 1))
    return total / max(abs(cos), abs(sin))


def hull_sides(mask):
    """Rows (a, b, c) with a x + b y + c <= 0 inside the hull of the mask's squares."""
    rows, columns = np.nonzero(mask)
    x, y = columns - mask.shape[1] / 2, mask.shape[0] / 2 - rows
    corners = [np.stack([x + dx, y - dy], axis=1) for dx in (0, 1) for dy in (0, 1)]
    return ConvexHull(np.concatenate(corners)).equations


def clip(sides, point, direction):
    """The ends of the line's part inside the hull, or None."""
    low, high = -np.inf, np.inf
    for a, b, c in sides:
        rate, excess = a * direction[0] + b * direction[1], a * point[0] + b * point[1] + c
        if abs(rate) < 1e-12:
            if excess > TINY:
                return None
        elif rate > 0:
            high = min(high, -excess / rate)
        else:
            low = max(low, -excess / rate)
    return (point + low * direction, point + high * direction) if high - low > 2 * TINY else None


def radon_pixels(image, angle_step=30, projection="mean", mask=None):
    """Values (lines, C), segment ends (lines, 2, 2) and each line's angle."""
    image = np.atleast_3d(np.asarray(image, float))
    mask = np.ones(image.shape[:2], bool) if mask is None else mask
    rows, columns = np.nonzero(mask)
    box = np.s_[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
    image, mask = np.where(mask[..., None], image, 0)[box], mask[box]
    sides = hull_sides(mask)
    values, ends, angles = [], [], []
    for angle in np.arange(round(180 / angle_step)) * angle_step:
        cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
        count = int(np.ceil(mask.shape[1] * abs(cos) + mask.shape[0] * abs(sin) - 1e-6))
        offsets = np.arange(count) - (count - 1) / 2
        sums = line_integrals(image, angle, offsets)
        lengths = line_integrals(mask[..., None].astype(float), angle, offsets)[:, 0]
        for s, total, length in zip(offsets, sums, lengths, strict=True):
            segment = clip(sides, s * np.array([cos, sin]), np.array([sin, -cos]))
            if segment is not None and length >= TINY:
                values.append(total / length if projection == "mean" else total)
                ends.append(segment)
                angles.append(angle)
    return np.array(values), np.array(ends), np.array(angles)


def cross(a, b):
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def pair_keys(ends, angles, bin_size=0.1):
    """Every pair (i, j) of lines and its key, from the oriented areas of its four triangles."""
    i, j = np.triu_indices(len(ends), 1)
    levels = round(1 / bin_size)
    keys = np.full(len(i), levels * (levels + 1) // 2 - 1)
    meet = angles[i] != angles[j]
    first, second = ends[i[meet]], ends[j[meet]]
    along, other = first[:, 1] - first[:, 0], second[:, 1] - second[:, 0]
    reach = cross(second[:, 0] - first[:, 0], other) / cross(along, other)
    crossing = first[:, 0] + reach[:, None] * along

    def near_and_far(segment):
        a, b = segment[:, 0] - crossing, segment[:, 1] - crossing
        swap = (np.hypot(*a.T) > np.hypot(*b.T))[:, None]
        near, far = np.where(swap, b, a), np.where(swap, a, b)
        return near, far, (np.hypot(*near.T) > TINY) & ((near * far).sum(axis=1) < 0)

    (near1, far1, inside1), (near2, far2, inside2) = near_and_far(first), near_and_far(second)
    whole = cross(far1, far2)
    iv1 = np.abs(cross(near1, near2) / whole)
    mixed = np.abs([cross(near1, far2), cross(far1, near2)])
    vanished = mixed.max(axis=0) < TINY * np.abs(whole)
    iv2 = np.where(vanished, 1, mixed.min(axis=0) / np.where(vanished, 1, mixed.max(axis=0)))
    low, high = np.sort(np.minimum(np.floor(levels * np.array([iv1, iv2]) + TINY), levels - 1), 0)
    keys[meet] = (inside1 & inside2) * levels * (levels + 1) // 2 + high * (high + 1) // 2 + low
    return i, j, keys


def describe(image, angle_step=30, bin_size=0.1, projection="mean", mask=None):
    """counts, means, covariances."""
    values, ends, angles = radon_pixels(image, angle_step, projection, mask)
    i, j, keys = pair_keys(ends, angles, bin_size)
    levels = round(1 / bin_size)
    count, size = levels * (levels + 1), 2 * values.shape[1]
    counts = np.bincount(keys, minlength=count)
    means, covariances = np.zeros((count, size)), np.zeros((count, size, size))
    for key in np.flatnonzero(counts):
        chosen = keys == key
        a, b = values[i[chosen]], values[j[chosen]]
        pairs = np.hstack([np.abs(a - b), a + b]) / 2
        means[key], covariances[key] = pairs.mean(axis=0), np.cov(pairs.T, bias=True)
    return counts, means, covariances


def regularise(counts, means, covariances):
    size = means.shape[1]
    mean = np.average(means, axis=0, weights=counts)
    spread = covariances + np.einsum("ka,kb->kab", means - mean, means - mean)
    thin = counts <= 2 * size
    means = np.where(thin[:, None], mean, means)
    covariances = np.where(thin[:, None, None], np.average(spread, 0, counts), covariances)
    variance = max(np.einsum("kaa->ka", covariances).mean(), 1e-12 * np.mean(means**2)) or 1e-12
    return means, covariances + 1e-5 * variance * np.eye(size)


def divergence(x, y, illumination):
    """The summed Jeffrey divergence as a function of log gain, with the best offsets."""
    (mean_x, cov_x), (mean_y, cov_y) = regularise(*x), regularise(*y)
    inverse_x, inverse_y = np.linalg.inv(cov_x), np.linalg.inv(cov_y)
    keys, size = mean_x.shape
    e = np.ones(size) if illumination == "paper" else np.repeat([0.0, 1.0], size // 2)

    def at(log_gain):
        gain = np.exp(log_gain)
        both = inverse_x / gain**2 + inverse_y
        delta = gain * mean_x - mean_y
        push, stiffness = np.einsum("a,kab,kb->k", e, both, delta), e @ both @ e
        if illumination == "paper":
            delta = delta - (push / stiffness)[:, None] * e
        elif illumination == "affine":
            delta = delta - push.sum() / stiffness.sum() * e
        traces = gain**2 * np.sum(cov_x * inverse_y) + np.sum(inverse_x * cov_y) / gain**2
        return (np.einsum("ka,kab,kb->", delta, both, delta) + traces) / 2 - keys * size

    return at


def distance(x, y, illumination="gain"):
    """A brute-force search over the gain, polished in every dip."""
    at = divergence(x, y, illumination)
    if illumination == "none":
        return at(0)
    grid = np.linspace(-12, 12, 481)
    values = np.array([at(point) for point in grid])
    dips = np.flatnonzero((values[1:-1] <= values[:-2]) & (values[1:-1] <= values[2:])) + 1
    return min(minimize_scalar(at, tuple(grid[k - 1 : k + 2]), tol=1e-12).fun for k in dips)


def local_planes(image):
    """The intensity and the colour planes."""
    channels = image.shape[2]
    if channels == 3:
        red, green, blue = image.transpose(2, 0, 1)
        return [image.mean(axis=2), red - green, (red + green) / 2 - blue]
    phases = np.pi * (np.arange(channels) + 0.5) / channels
    colours = [3 * (image * np.cos(k * phases)).mean(axis=2) for k in range(1, channels)]
    return [image.mean(axis=2), *colours]


def pyramid(plane, mask):
    sums, weights = [np.where(mask, plane, 0)], [mask.astype(float)]
    for gap in (1, 2, 4):
        taps = np.zeros(4 * gap + 1)
        taps[::gap] = np.array([1, 4, 6, 4, 1]) / 16
        for levels in (sums, weights):
            levels.append(correlate1d(correlate1d(levels[-1], taps, 0), taps, 1))
    levels = [total / np.maximum(weight, 1e-6) for total, weight in zip(sums, weights, strict=True)]
    return [np.where(mask, levels[0], levels[1]), *levels[1:]]


def derivatives(levels, level):
    """Lx, Ly, Lxx, Lyy and Lxy."""
    h, gain = (1, 1, 2, 4)[level], (0.6, 1.2, 2.5, 5.0)[level]
    padded = np.pad(levels[level], h, "symmetric")
    k = gain / h

    def at(right, up):
        return np.roll(padded, (up * h, -right * h), (0, 1))[h:-h, h:-h]

    return (
        k * (at(1, 0) - at(-1, 0)) / 2,
        k * (at(0, 1) - at(0, -1)) / 2,
        k**2 * (at(1, 0) - 2 * at(0, 0) + at(-1, 0)),
        k**2 * (at(0, 1) - 2 * at(0, 0) + at(0, -1)),
        k**2 * (at(1, 1) + at(-1, -1) - at(1, -1) - at(-1, 1)) / 4,
    )


def local_values(image, mask=None):
    """The per-pixel values (values, H, W), and the direction values (12, H, W)."""
    image = np.atleast_3d(np.asarray(image, float))
    mask = np.ones(image.shape[:2], bool) if mask is None else mask
    grey, *colours = (pyramid(plane, mask) for plane in local_planes(image))
    values, directions = [np.ones(mask.shape), grey[0]], []
    for level in range(4):
        x, y, xx, yy, xy = derivatives(grey, level)
        saddle = np.hypot(xx - yy, 2 * xy)
        bend = (x**2 - y**2) * (xx - yy) + 4 * x * y * xy
        bend /= x**2 + y**2 + saddle**2 / 100 + 1e-300
        parts = (np.hypot(x, y), saddle, xx + yy, -xx - yy, bend, -bend)
        values += [np.sqrt(np.maximum(part, 0)) for part in parts]
        directions += [x**2 + y**2, x**2 - y**2, 2 * x * y]
    values += [levels[1] for levels in colours]
    for levels in colours[:2]:
        values += [np.sqrt(np.hypot(*derivatives(levels, level)[:2])) for level in (1, 2)]
        laplacian = sum(derivatives(levels, 1)[2:4])
        values.append(np.sign(laplacian) * np.sqrt(np.abs(laplacian)))
    return np.array(values), np.array(directions)


def pool_cuts(size):
    """Pools of 8 from both ends, and one of 4 to 19 pixels between unless they meet."""
    if size % 8 == 0:
        return list(range(0, size + 1, 8))
    left = [cut for cut in range(0, size, 8) if cut == 0 or size - 2 * cut >= 4]
    return left + [size - cut for cut in reversed(left)]


def sampled_half(shape):
    """The pixels of an ample image that its sampled and pooled keys are of."""

    def sign(at, size):
        depth = min(at, size - 1 - at)
        digits = f"{depth // 4:b}"
        return (-1) ** (depth + sum(a == b == "1" for a, b in pairwise(digits)))

    return np.outer(*([sign(at, size) for at in range(size)] for size in shape[:2])) > 0


def pooled_key(image, mask=None, cuts=None, box=np.s_[:, :], sample=True):
    """Over a box: the 16 phasors' sums, and the sums of the products of the pools' values.

    A pool that the box cuts counts by the share of its area that is within.
    """
    image = np.atleast_3d(np.asarray(image, float))
    mask = np.ones(image.shape[:2], bool) if mask is None else mask
    levels, fields = pyramid(image.mean(axis=2), mask), []
    for level in range(4):
        x, y, xx, yy, xy = derivatives(levels, level)
        slope, saddle = np.sqrt(np.hypot(x, y)), np.sqrt(np.hypot(xx - yy, 2 * xy))
        turns = [(slope, 2 * np.arctan2(y, x)), (saddle, np.arctan2(2 * xy, xx - yy))]
        phasors = [size * np.exp(1j * k * angle) for size, angle in turns for k in (1, 2)]
        blobs = [np.sqrt(np.maximum(sign * (xx + yy), 0)) for sign in (1, -1)]
        fields.append([slope, *blobs, *phasors])
    fields, within = np.array(fields), np.zeros(mask.shape)
    within[box] = 1
    mask = mask & sample

    phasors, products = np.zeros((4, 4), complex), np.zeros((24, 24))
    cuts = cuts or [pool_cuts(size) for size in mask.shape]
    for pool in product(*(starmap(slice, pairwise(side)) for side in cuts)):
        if not mask[pool].any():
            continue
        means = fields[:, :, *pool][..., mask[pool]].mean(axis=2)
        values = [1]
        for level, (slope, pit, peak, parallel, square, _, _) in enumerate(means):
            values += [slope, pit, peak, abs(parallel), abs(square)]
            if level < 3:
                coarser_slope, _, _, coarser, *_ = means[level + 1]
                values.append(parallel * np.conj(coarser) / np.sqrt(slope * coarser_slope))
        weight = mask[pool].sum() * within[pool].mean()
        phasors += weight * means[:, 3:]
        products += weight * np.outer(np.real(values), np.real(values))
    return phasors.ravel(), products


def sketch(image, side=24):
    """The intensity's mean over each of side × side equal parts, stretched over 16 bits."""
    means = np.atleast_3d(image).mean(axis=2)
    for _ in range(2):
        means = means.repeat(side, axis=0).reshape(side, len(means), -1).mean(axis=1).T
    return 65535 * (means - means.min()) / np.ptp(means)


def _enlarged(planes, factor, shape):
    """Linear interpolation between the middles of cells."""
    places = np.ix_(*((np.arange(size) + 0.5) / factor - 0.5 for size in shape))
    places = np.broadcast_arrays(*places)
    return np.array([map_coordinates(plane, places, order=1, mode="nearest") for plane in planes])


def _fields(image, mask):
    """The local values, then each level's phasors of the gradient and of the saddle."""
    values, grey = local_values(image, mask)[0], pyramid(local_planes(image)[0], mask)
    phasors = []
    for level in range(4):
        x, y, xx, yy, xy = derivatives(grey, level)
        for k, turn in enumerate([(x + 1j * y) ** 2, xx - yy + 2j * xy]):
            phasors.append(values[2 + 6 * level + k] * np.exp(1j * np.angle(turn)))
    return np.array([*values, *phasors])


def _window_means(fields, grids):
    """For each grid, the windows' weights, from the first field, and their means of the rest."""
    fields = np.pad(fields, ((0, 0), *((0, -side % 4) for side in fields.shape[1:])))
    sums = fields.reshape(len(fields), -1, 4, fields.shape[2] // 4, 4).sum(axis=(2, 4))

    def filtered(planes, taps):
        for axis in (1, 2):
            planes = correlate1d(planes, taps, axis, mode="constant")
        return planes

    for _ in range(grids):
        smooth = filtered(sums, np.array([1, 4, 6, 4, 1]) / 16)
        yield smooth[0].real, smooth[1:] / np.maximum(smooth[0].real, 1e-3)
        sums = filtered(sums, [0, 1, 3, 3, 1])[:, ::2, ::2]


def pixel_features(image, mask, grids, oriented):
    """A segmenter's features of an image that is exposed already: (features, H, W)."""
    fields = _fields(image, mask)
    grey, *colours = (pyramid(plane, mask) for plane in local_planes(image))
    features = [*(levels[0] for levels in colours), *fields[:-8].real, *grey[1:]]
    for grid, (_, means) in enumerate(_window_means(fields * mask, grids)):
        own = [*means[:-8].real, *np.abs(means[-8:])]
        if oriented:
            own += [part for mean in means[-8::2] for part in (mean.real, mean.imag)]
        features += list(_enlarged(own, 4 << grid, mask.shape))
    return np.array(features)


def inspected_windows(image, mask):
    """For each of a detector's grids, the windows' weights and their vectors as planes."""
    fields, channels = _fields(image, mask), image.shape[2]
    shares = pyramid(mask.astype(float), np.ones_like(mask))
    inside = mask & (shares[1] > 0.92) & (shares[3] > 0.8)
    energies = [*np.abs(fields[1:-8]) ** 4, *fields[-8:] * np.abs(fields[-8:]) ** 3]
    planes = np.r_[0, 25 : 24 + channels]
    signed = np.r_[planes, 26 + channels : len(fields) - 9 : 3]
    sizes = np.add.outer(1 + 6 * np.arange(4), [0, 1]).ravel()
    for weight, means in _window_means(np.concatenate([fields, energies]) * inside, 3):
        vector = []
        for power, part in zip((1, 4), np.split(means, 2), strict=True):
            floor, values = 0.005 ** (power / 2), part[:-8].real
            for k, mean in enumerate(values):
                if power == 1 and k in signed:
                    vector.append(2 * mean)
                elif k not in planes:
                    vector.append(2 / power * np.log(mean + floor))
            for share in part[-8:] / (values[sizes] + floor):
                vector += [share.real, share.imag]
        yield weight, np.array(vector)


def thumbnail(image, mask=None, side=16):
    """Means over a square grid. Outside a mask is the inside's mean, with the contrast restored."""
    image = np.atleast_3d(image).astype(float)
    inside = np.ones(image.shape[:2], bool) if mask is None else mask
    mean = image[inside].mean(axis=0)
    apart = np.where(inside[..., None], image - mean, 0) / inside.mean() ** 0.5
    fine = apart.repeat(side, axis=0).repeat(side, axis=1)
    return mean + fine.reshape(side, len(image), side, image.shape[1], -1).mean(axis=(1, 3))
