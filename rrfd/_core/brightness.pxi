# How bright, contrasty and sharp small patches of an image are.

cpdef enum:
    PATCH_SIDE = 8


cdef bint read_patch(
    const Image* image, Py_ssize_t top, Py_ssize_t left, double* patch
) noexcept nogil:
    """Write a patch's intensities, unless some of it is outside the mask."""
    cdef Py_ssize_t y, x, c, channels = image.channels
    cdef double total
    for y in range(PATCH_SIDE):
        for x in range(PATCH_SIDE):
            if not is_inside(image, top + y, left + x):
                return False
            total = 0
            for c in range(channels):
                total += sample_at(image, top + y, (left + x) * channels + c)
            patch[y * PATCH_SIDE + x] = total / channels
    return True


cdef void measure_patch(const double* patch, double* out) noexcept nogil:
    cdef double total = 0, squares = 0, bends = 0, mean
    cdef const double* at
    cdef int i, j, side = PATCH_SIDE
    for i in range(side * side):
        total += patch[i]
    mean = total / (side * side)
    for i in range(side * side):
        squares += (patch[i] - mean) * (patch[i] - mean)
    for i in range(1, side - 1):
        for j in range(1, side - 1):
            at = patch + (i - 1) * side + j
            bends += fabs((at[side - 1] + at[side + 1]) + (at[0] + at[2 * side]) - 4 * at[side])
    out[0], out[1], out[2] = mean, sqrt(squares / (side * side)), bends / ((side - 2) * (side - 2))


def measure_patches(Batch batch not None, Py_ssize_t step):
    """The intensity's mean, deviation and mean absolute Laplacian in every `step`-th patch.

    Those of the first image that are wholly inside its mask, and finite, get a row each.
    """
    if step < 1:
        raise ValueError("the step must be positive")
    cdef Py_ssize_t i, j, count = 0, apart = step * PATCH_SIDE
    cdef Py_ssize_t rows = steps(batch.height - PATCH_SIDE + 1, apart)
    cdef Py_ssize_t columns = steps(batch.width - PATCH_SIDE + 1, apart)
    result = np.empty((rows * columns, 3))
    cdef double[:, ::1] out = result
    cdef double patch[PATCH_SIDE * PATCH_SIDE]
    with nogil:
        for i in range(rows):
            for j in range(columns):
                if read_patch(batch.images, i * apart, j * apart, patch):
                    measure_patch(patch, &out[count, 0])
                    count += out[count, 1] + out[count, 2] < INFINITY
    return result[:count]
