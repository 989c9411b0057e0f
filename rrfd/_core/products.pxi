# The product of two small matrices, for loops in which a call to BLAS would cost more than the work.

cpdef enum:
    BLOCK_ROWS = 4  # a product's rows come in multiples of this

ctypedef struct Factor:
    # The left factor, whose entries are read one at a time, so that it may be transposed.
    const float* data
    Py_ssize_t row_step, column_step

ctypedef fused Wide:
    One
    Two


cdef inline void multiply_block(
    Wide* wide, Factor a, const float* b, Py_ssize_t b_pitch, Py_ssize_t depth,
    float* out, Py_ssize_t pitch, bint add,
) noexcept nogil:
    cdef vfloat total[BLOCK_ROWS][2]
    cdef vfloat right[2]
    cdef Py_ssize_t k
    cdef int i, j, vectors = sizeof(Wide)
    for i in range(BLOCK_ROWS):
        for j in range(vectors):
            total[i][j] = vload(out + i * pitch + j * LANES) if add else vsplat(0)
    for k in range(depth):
        for j in range(vectors):
            right[j] = vload(b + k * b_pitch + j * LANES)
        for i in range(BLOCK_ROWS):
            for j in range(vectors):
                total[i][j] += vsplat(a.data[i * a.row_step + k * a.column_step]) * right[j]
    for i in range(BLOCK_ROWS):
        for j in range(vectors):
            vstore(out + i * pitch + j * LANES, total[i][j])


cdef noinline_void multiply(
    Factor a, const float* b, Py_ssize_t b_pitch, Py_ssize_t rows, Py_ssize_t depth,
    Py_ssize_t columns, float* out, Py_ssize_t pitch, bint add,
) noexcept nogil:
    """Write, or add, the product of a (rows, depth) and b (depth, columns), in whole vectors."""
    cdef Py_ssize_t i, j, x, y, vectors = steps(columns, LANES)
    cdef Factor part = a
    for j in range(steps(vectors, 2)):
        for i in range(rows // BLOCK_ROWS):
            y, x = i * BLOCK_ROWS, 2 * j * LANES
            part.data = a.data + y * a.row_step
            if 2 * j + 1 < vectors:
                multiply_block(
                    <Two*>NULL, part, b + x, b_pitch, depth, out + y * pitch + x, pitch, add
                )
            else:
                multiply_block(
                    <One*>NULL, part, b + x, b_pitch, depth, out + y * pitch + x, pitch, add
                )
