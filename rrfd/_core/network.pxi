# Training a network of one hidden layer: softmax(max(x W, 0) V), by Adam on the cross entropy.
#
# A constant feature stands for the biases. The lanes hold hidden units, or classes.

from libc.math cimport pow

cpdef enum:
    HIDDEN = 32
    MAX_CLASSES = 256


cdef inline vfloat exp_of_negative(vfloat x) noexcept nogil:
    """e^x for x ≤ 0, to within 0.00002: the 32nd power of a series."""
    cdef vfloat t = vmax(x, vsplat(-32)) * vsplat(1.0 / 32), one = vsplat(1)
    cdef vfloat power = one + t * (one + t * (vsplat(0.5) + t * vsplat(1.0 / 6)))
    for _ in range(5):
        power *= power
    return power


cdef void score_gradient(float* scores, int classes, int truth, float share) noexcept nogil:
    """Replace one sample's scores by the gradient of its share of the loss."""
    cdef float top = scores[0], total = 0
    cdef int k
    for k in range(classes):
        top = max(top, scores[k])
    for k in range(steps(classes, LANES)):
        vstore(
            scores + k * LANES,
            exp_of_negative(vmin(vload(scores + k * LANES) - vsplat(top), vsplat(0))),
        )
    for k in range(classes):
        total += scores[k]
    total = share / total
    for k in range(round_up(classes, LANES)):
        scores[k] *= total if k < classes else 0
    scores[truth] -= share


cdef void adam_step(
    float* weights, const float* gradient, float* moments, Py_ssize_t count, float rate, float decay
) noexcept nogil:
    """Move the weights. `moments` holds the gradient's running mean, then its running square."""
    cdef vfloat slope, mean, square
    cdef Py_ssize_t i, x
    for i in range(count // LANES):
        x = i * LANES
        slope = vload(gradient + x) + vsplat(decay) * vload(weights + x)
        mean, square = vload(moments + x), vload(moments + count + x)
        mean += vsplat(0.1) * (slope - mean)
        square += vsplat(0.01) * (slope * slope + vsplat(1e-16) - square)
        # Unused weights would decay into denormal numbers, which are slow.
        mean = vif_less(vabs(mean), vsplat(1e-15), vsplat(0), mean)
        vstore(moments + x, mean)
        vstore(moments + count + x, square)
        vstore(weights + x, vload(weights + x) - vsplat(rate) * mean / vsqrt(square))


def train_network(
    const float[:, ::1] table, const int32_t[::1] truth, const int32_t[:, ::1] batches,
    const float[:, ::1] noise, float[:, ::1] first, float[:, ::1] second, float rate, float decay,
):
    """Train `first` (features, HIDDEN) and `second` (HIDDEN, classes) in place.

    Each step takes the table's rows that one of `batches` lists, and adds rows of `noise` to them.
    The features are the table's first columns. The rate falls to zero over the last half.
    """
    cdef Py_ssize_t features = first.shape[0], count = batches.shape[0], size = batches.shape[1]
    cdef int classes = second.shape[1]
    if not (
        0 < features <= min(table.shape[1], noise.shape[1]) and 0 < classes <= MAX_CLASSES
        and first.shape[1] == second.shape[0] == HIDDEN and truth.shape[0] == table.shape[0]
        and count and size and size % BLOCK_ROWS == 0 and noise.shape[0]
        and 0 <= np.min(batches) and np.max(batches) < table.shape[0]
        and 0 <= np.min(truth) and np.max(truth) < classes
    ):
        raise ValueError("the samples and the network have inconsistent shapes")
    cdef Py_ssize_t tall = round_up(features, 16), wide = round_up(classes, 16)
    cdef Py_ssize_t total = (tall + wide) * HIDDEN, step, i, j, row, turn = 0
    cdef Py_ssize_t per_sample = tall + 2 * HIDDEN + wide
    cdef Scratch memory = zeroed(4 * (4 * total + size * per_sample + wide * HIDDEN))
    cdef float* weights = <float*>memory.data
    cdef float* outer = weights + tall * HIDDEN
    cdef float* gradient = weights + total
    cdef float* moments = gradient + total
    cdef float* inputs = moments + 2 * total
    cdef float* hidden = inputs + size * tall
    cdef float* blame = hidden + size * HIDDEN
    cdef float* scores = blame + size * HIDDEN
    cdef float* transposed = scores + size * wide
    cdef vfloat zero = vsplat(0)
    with nogil:
        memcpy(weights, &first[0, 0], 4 * features * HIDDEN)
        for i in range(HIDDEN):
            memcpy(outer + i * wide, &second[i, 0], 4 * classes)
        for step in range(count):
            for i in range(size):
                row, turn = batches[step, i], (turn + 1) % noise.shape[0]
                add_floats(&table[row, 0], &noise[turn, 0], features, inputs + i * tall)
            multiply(
                Factor(inputs, tall, 1), weights, HIDDEN, size, features, HIDDEN, hidden, HIDDEN,
                RECTIFY,
            )
            multiply(
                Factor(hidden, HIDDEN, 1), outer, wide, size, HIDDEN, classes, scores, wide, WRITE
            )
            for i in range(size):
                score_gradient(scores + i * wide, classes, truth[batches[step, i]], 1.0 / size)

            for i in range(HIDDEN):
                for j in range(classes):
                    transposed[j * HIDDEN + i] = outer[i * wide + j]
            multiply(
                Factor(scores, wide, 1), transposed, HIDDEN, size, classes, HIDDEN, blame, HIDDEN,
                WRITE,
            )
            for i in range(size * HIDDEN // LANES):
                j = i * LANES
                vstore(blame + j, vif_less(zero, vload(hidden + j), vload(blame + j), zero))
            multiply(
                Factor(inputs, 1, tall), blame, HIDDEN, round_up(features, BLOCK_ROWS), size,
                HIDDEN, gradient, HIDDEN, WRITE,
            )
            multiply(
                Factor(hidden, 1, HIDDEN), scores, wide, HIDDEN, size, classes,
                gradient + tall * HIDDEN, wide, WRITE,
            )
            adam_step(
                weights, gradient, moments, total,
                rate * min(1, 2.0 * (count - step) / count)
                * sqrt(1 - pow(0.99, step + 1)) / (1 - pow(0.9, step + 1)),
                decay,
            )
        memcpy(&first[0, 0], weights, 4 * features * HIDDEN)
        for i in range(HIDDEN):
            memcpy(&second[i, 0], outer + i * wide, 4 * classes)


cdef inline void add_floats(
    const float* a, const float* b, Py_ssize_t count, unaliased out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = a[i] + b[i]
