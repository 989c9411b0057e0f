# Reading pixels of any supported type as centred, scaled float32 planes.

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, fabs, frexp, ldexp
from libc.stdint cimport uint16_t

cpdef enum:
    MAX_CHANNELS = 16

cdef enum:
    MAX_READ = 512  # the most pixels that one read_row call takes
    SAMPLES_A_SIDE = 8  # of the grid of pixels that find_centre averages

ctypedef fused Sample:
    uint8_t
    uint16_t

ctypedef fused Real:
    float
    double

ctypedef struct Image:
    const char* data
    const uint8_t* mask  # NULL when every pixel is inside
    Py_ssize_t height, width, channels, row_bytes, mask_row_bytes
    int item_bytes  # 1 and 2 are unsigned integers, 4 and 8 are floats
    double centre[MAX_CHANNELS]  # subtracted from each channel, to keep float32 sums accurate
    double scale  # a power of two, so that scaling rounds nothing
    double peak  # the largest magnitude inside the mask; floats only


cdef inline bint is_inside(const Image* image, Py_ssize_t y, Py_ssize_t x) noexcept nogil:
    return image.mask == NULL or image.mask[y * image.mask_row_bytes + x]


cdef double sample_at(const Image* image, Py_ssize_t y, Py_ssize_t index) noexcept nogil:
    cdef const char* row = image.data + y * image.row_bytes
    if image.item_bytes == 1:
        return (<const uint8_t*>row)[index]
    if image.item_bytes == 2:
        return (<const uint16_t*>row)[index]
    if image.item_bytes == 4:
        return (<const float*>row)[index]
    return (<const double*>row)[index]


cdef double span_peak(const Real* values, Py_ssize_t count) noexcept nogil:
    """The largest magnitude, or infinity if any value is not finite."""
    cdef vdouble peak = dsplat(0), non_finite = dsplat(0), chunk
    cdef double lanes[DLANES]
    cdef double largest = 0, rest = 0
    cdef Py_ssize_t i, lane
    for i in range(count // DLANES):
        for lane in range(DLANES):
            lanes[lane] = values[i * DLANES + lane]
        chunk = dload(lanes)
        peak = dmax(peak, dabs(chunk))
        non_finite += chunk - chunk  # NaN once any value is NaN or infinite
    for i in range(count - count % DLANES, count):
        largest = max(largest, fabs(values[i]))
        rest += values[i] - values[i]
    for lane in range(DLANES):
        largest = max(largest, dlane(peak, lane))
    return largest if dsum(non_finite) + rest == 0 else INFINITY


cdef void find_scale(Image* image) noexcept nogil:
    """Set a float image's peak, and the scale that brings it near one."""
    cdef Py_ssize_t y, start, stop, channels = image.channels
    cdef const char* row
    cdef int exponent = 0
    for y in range(image.height):
        row = image.data + y * image.row_bytes
        start = 0
        while start < image.width:
            stop = image.width if image.mask == NULL else start
            while stop < image.width and is_inside(image, y, stop):
                stop += 1
            if stop > start and image.item_bytes == 4:
                image.peak = max(
                    image.peak,
                    span_peak(<const float*>row + start * channels, (stop - start) * channels),
                )
            elif stop > start:
                image.peak = max(
                    image.peak,
                    span_peak(<const double*>row + start * channels, (stop - start) * channels),
                )
            start = stop + 1
    if image.peak < INFINITY:
        frexp(image.peak, &exponent)
    cdef int bound = 120 if image.item_bytes == 4 else 1000
    image.scale = ldexp(1, -max(-bound, min(bound, exponent)))


cdef void find_centre(Image* image) noexcept nogil:
    """Set the centre to the mean of a few inside pixels. It is exact for a flat channel."""
    cdef double first[MAX_CHANNELS]
    cdef double value
    cdef Py_ssize_t i, j, c, y, x, top = 0, found = 0
    for i in range(SAMPLES_A_SIDE):
        for j in range(SAMPLES_A_SIDE):
            y = max(top, i * image.height // SAMPLES_A_SIDE)
            x = j * image.width // SAMPLES_A_SIDE
            while y < image.height and not is_inside(image, y, x):
                x += 1
                if x == image.width:
                    if found:
                        break
                    x = 0
                    y += 1
                    top = y
            if y == image.height or x == image.width:
                continue
            for c in range(image.channels):
                value = sample_at(image, y, x * image.channels + c)
                if not found:
                    first[c] = value
                image.centre[c] += value - first[c]
            found += 1
    for c in range(image.channels if found else 0):
        image.centre[c] = first[c] + image.centre[c] / found
        if image.item_bytes < 4:
            image.centre[c] = <int>image.centre[c]
        elif image.item_bytes == 4:
            image.centre[c] = <float>image.centre[c]


@cython.final
cdef class Batch:
    """Images of one shape, (H, W, C) with packed rows, and their masks, ready for the kernels."""

    cdef Scratch memory
    cdef Image* images
    cdef object owners
    cdef readonly Py_ssize_t count, height, width, channels

    def __cinit__(self, list pixels, list masks, bint centred=True):
        cdef Py_ssize_t i
        self.count = len(pixels)
        self.height, self.width, self.channels = pixels[0].shape
        masks = [mask if mask is None else np.ascontiguousarray(mask) for mask in masks]
        self.owners = (pixels[:], masks)
        self.memory = Scratch(self.count * sizeof(Image))
        self.images = <Image*>self.memory.data
        memset(self.images, 0, self.count * sizeof(Image))
        for i in range(self.count):
            self.attach(self.images + i, pixels[i], masks[i])
        with nogil:
            for i in range(self.count):
                if self.images[i].item_bytes >= 4:
                    find_scale(self.images + i)
                if centred:
                    find_centre(self.images + i)

    cdef int attach(self, Image* image, object pixels, const uint8_t[:, ::1] mask) except -1:
        """Point `image` at these pixels and this mask, after checking their layout."""
        cdef Py_buffer view
        PyObject_GetBuffer(pixels, &view, PyBUF_RECORDS_RO)
        try:
            if not (
                view.ndim == 3
                and view.format in (b"B", b"H", b"f", b"d")
                and view.shape[0] == self.height > 0
                and view.shape[1] == self.width > 0
                and 0 < view.shape[2] == self.channels <= MAX_CHANNELS
                and (self.channels == 1 or view.strides[2] == view.itemsize)
                and (self.width == 1 or view.strides[1] == view.itemsize * self.channels)
            ):
                raise ValueError("the kernels need native pixels of one shape, in packed rows")
            image.data = <const char*>view.buf
            image.row_bytes = view.strides[0]
            image.item_bytes = view.itemsize
        finally:
            PyBuffer_Release(&view)
        image.height, image.width, image.channels = self.height, self.width, self.channels
        image.scale = 1
        if mask is not None:
            if mask.shape[0] != self.height or mask.shape[1] != self.width:
                raise ValueError("the kernels need a mask of the image's shape")
            image.mask = &mask[0, 0]
            image.mask_row_bytes = mask.strides[0]
        return 0

    def expose(self, double offset, double scale):
        """Have the kernels read every channel of every image as (value - offset) * scale."""
        cdef Py_ssize_t i, c
        for i in range(self.count):
            self.images[i].scale = scale
            for c in range(self.channels):
                self.images[i].centre[c] = offset

    def peaks(self):
        """Each float image's largest inside magnitude (infinite for NaN); 0 for integers."""
        return [self.images[i].peak for i in range(self.count)]

    def centres(self):
        """What the kernels subtract from each channel, (images, channels)."""
        result = np.empty((self.count, self.channels))
        cdef double[:, ::1] centres = result
        cdef Py_ssize_t i, c
        for i in range(self.count):
            for c in range(self.channels):
                centres[i, c] = self.images[i].centre[c]
        return result


cdef inline void widen(const Sample* samples, Py_ssize_t count, unaliased out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        out[i] = samples[i]


cdef inline void split_colour(
    const Real* values, Py_ssize_t count, Real scale, const Real* shift,
    unaliased red, unaliased green, unaliased blue,
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(count):
        red[x] = <float>(values[3 * x] * scale - shift[0])
        green[x] = <float>(values[3 * x + 1] * scale - shift[1])
        blue[x] = <float>(values[3 * x + 2] * scale - shift[2])


cdef void split_channels(
    const Real* values, const Image* image, Py_ssize_t count, float* out, Py_ssize_t plane
) noexcept nogil:
    """Turn `count` interleaved pixels into centred, scaled planes, `plane` floats apart."""
    cdef Real scale = <Real>image.scale
    cdef Real shift[MAX_CHANNELS]
    cdef Py_ssize_t x, c, channels = image.channels
    for c in range(channels):
        shift[c] = <Real>(image.centre[c] * image.scale)
    # Grey and colour have their own loops, as constant strides let the compiler vectorise them.
    if channels == 1:
        for x in range(count):
            out[x] = <float>(values[x] * scale - shift[0])
    elif channels == 3:
        split_colour(values, count, scale, shift, out, out + plane, out + 2 * plane)
    else:
        for c in range(channels):
            for x in range(count):
                out[c * plane + x] = <float>(values[x * channels + c] * scale - shift[c])


cdef inline void prefetch_row(
    const Image* image, Py_ssize_t y, Py_ssize_t left, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t line, size = image.channels * image.item_bytes
    for line in range(steps(count * size, 64)):
        prefetch(image.data + y * image.row_bytes + left * size + 64 * line)


cdef void read_row(
    const Image* image, Py_ssize_t y, Py_ssize_t left, Py_ssize_t count,
    float* out, Py_ssize_t plane,
) noexcept nogil:
    """Write (pixel - centre) * scale to out[channel * plane + x], and zero outside the mask.

    What follows in each row, up to a multiple of 16, may be overwritten.
    """
    cdef float widened[MAX_READ * MAX_CHANNELS]
    cdef Py_ssize_t x, c, channels = image.channels
    cdef const char* row = image.data + y * image.row_bytes + left * channels * image.item_bytes
    cdef const uint8_t* mask
    cdef int32_t* bits
    if image.item_bytes == 8:
        split_channels(<const double*>row, image, count, out, plane)
    elif image.item_bytes == 4:
        split_channels(<const float*>row, image, count, out, plane)
    else:
        if image.item_bytes == 1:
            widen(<const uint8_t*>row, count * channels, widened)
        else:
            widen(<const uint16_t*>row, count * channels, widened)
        # Whole vectors spare the loops their scalar tails.
        memset(
            widened + count * channels, 0, (round_up(count, 16) - count) * channels * sizeof(float)
        )
        split_channels(widened, image, round_up(count, 16), out, plane)
    if image.mask != NULL:
        mask = image.mask + y * image.mask_row_bytes + left
        for c in range(channels):
            bits = <int32_t*>(out + c * plane)
            for x in range(count):
                bits[x] &= -<int32_t>(mask[x] != 0)
