# The product of two small matrices, for loops where a call to BLAS would cost more than the work.

cpdef enum:
    BLOCK_ROWS = 4  # a product's rows come in multiples of this

cdef enum:  # what becomes of a product; the flags may be combined
    WRITE = 0
    ADD = 1  # to what is there
    RECTIFY = 2  # negative results become zero

ctypedef struct Factor:
    # The left factor, whose entries are read one at a time, so that it may be transposed.
    const float* data
    Py_ssize_t row_step, column_step

ctypedef struct Four:
    char size[4]

ctypedef fused Wide:
    One
    Two
    Four


cdef noinline_void multiply_panel(
    Wide* wide, const Factor* a, const float* b, Py_ssize_t b_pitch, Py_ssize_t rows,
    Py_ssize_t depth, float* out, Py_ssize_t pitch, int how,
) noexcept nogil:
    cdef vfloat total[BLOCK_ROWS][4]
    cdef vfloat right[4]
    cdef vfloat least = vsplat(0 if how & RECTIFY else -INFINITY), left
    cdef Py_ssize_t block, k, down = a.row_step, across = a.column_step
    cdef const float* entries = a.data
    cdef float* at
    cdef int i, j, vectors = sizeof(Wide)
    for block in range(rows // BLOCK_ROWS):
        for i in range(BLOCK_ROWS):
            for j in range(vectors):
                total[i][j] = vsplat(0)
        for k in range(depth):
            for j in range(vectors):
                right[j] = vload(b + k * b_pitch + j * LANES)
            for i in range(BLOCK_ROWS):
                left = vsplat(entries[i * down + k * across])
                for j in range(vectors):
                    total[i][j] += left * right[j]
        for i in range(BLOCK_ROWS):
            for j in range(vectors):
                at = out + i * pitch + j * LANES
                vstore(at, vmax(total[i][j] + vload(at) if how & ADD else total[i][j], least))
        entries += BLOCK_ROWS * down
        out += BLOCK_ROWS * pitch


cdef inline void multiply(
    Factor a, const float* b, Py_ssize_t b_pitch, Py_ssize_t rows, Py_ssize_t depth,
    Py_ssize_t columns, float* out, Py_ssize_t pitch, int how,
) noexcept nogil:
    """The product of a (rows, depth) and b (depth, columns), in whole vectors."""
    cdef Py_ssize_t x = 0
    while x < columns:
        if LANES == 16 and columns - x > 3 * LANES:  # as fit the registers
            multiply_panel(<Four*>NULL, &a, b + x, b_pitch, rows, depth, out + x, pitch, how)
            x += 4 * LANES
        elif columns - x > LANES:
            multiply_panel(<Two*>NULL, &a, b + x, b_pitch, rows, depth, out + x, pitch, how)
            x += 2 * LANES
        else:
            multiply_panel(<One*>NULL, &a, b + x, b_pitch, rows, depth, out + x, pitch, how)
            x += <int>LANES
