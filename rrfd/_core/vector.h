/* The vector types that the kernels are written over: LANES floats or DLANES doubles.
   A compiler without the vector extension, or RRFD_SCALAR, gets one lane. */
#include <math.h>
#include <stdint.h>
#include <string.h>

#if defined(__GNUC__) && !defined(RRFD_SCALAR)
#  if defined(__AVX512F__)
#    define LANES 16
#    define X86(name) _mm512_##name
#  elif defined(__AVX2__)
#    define LANES 8
#    define X86(name) _mm256_##name
#  else
#    define LANES 4
#    ifdef __SSE2__
#      define X86(name) _mm_##name
#    endif
#  endif
#  define DLANES (LANES / 2)
#  define VECTOR __attribute__((vector_size(4 * LANES)))
#  define HALF_VECTOR __attribute__((vector_size(2 * LANES)))
#  define AT(v, i) (v)[i]
#  define OP static inline __attribute__((always_inline))
#  define CONVERT(v, type) __builtin_convertvector(v, type)
#  define LESS(a, b) ((a) < (b))
#  define prefetch __builtin_prefetch
#  define UNROLL _Pragma("GCC unroll 16")
#  define noinline_void __attribute__((noinline)) void
#else
#  define LANES 1
#  define DLANES 1
#  define VECTOR
#  define HALF_VECTOR
#  define AT(v, i) (v)
#  define OP static inline
#  define CONVERT(v, type) ((type)(v))
#  define LESS(a, b) (-((a) < (b)))
#  define prefetch (void)
#  define UNROLL
#  define noinline_void void
#endif

#define LANE_BITS ((LANES > 1) + (LANES > 2) + (LANES > 4) + (LANES > 8))

/* vhalf and vhalf_int have DLANES lanes, for converting to and from vdouble. */
typedef float vfloat VECTOR;
typedef int32_t vint VECTOR;
typedef double vdouble VECTOR;
typedef int64_t vlong VECTOR;
typedef float vhalf HALF_VECTOR;
typedef int32_t vhalf_int HALF_VECTOR;
typedef float *__restrict unaliased;

/* Function bodies. EACH computes `value` in each lane i, BITS reinterprets memory as a vector, and
   LANEWISE is the x86 intrinsic if there is one, or else EACH. */
#define EACH(type, lanes, value) type r; for (int i = 0; i < lanes; i++) AT(r, i) = value; return r
#define BITS(type, from) type r; memcpy(&r, from, sizeof r); return r
#ifdef X86
#  include <immintrin.h>
#  define LANEWISE(name, arguments, type, lanes, value) return X86(name) arguments
#else
#  define LANEWISE(name, arguments, type, lanes, value) EACH(type, lanes, value)
#endif

#if LANES >= 8 /* GCC would convert in quarters */
#  define WIDEN X86(cvtps_pd)
#else
#  define WIDEN(v) CONVERT(v, vdouble)
#endif

#if LANES == 16
#  define SUM(suffix, item, lanes) return _mm512_reduce_add_##suffix(a)
#else
#  define SUM(suffix, item, lanes) /* by halves, to keep the chain of additions short */ \
    item r[lanes]; memcpy(r, &a, sizeof a); \
    for (int n = lanes / 2; n > 0; n /= 2) for (int i = 0; i < n; i++) r[i] += r[i + n]; \
    return r[0]
#endif

/* The same operations for floats (vload, vmin, ...) and for doubles (dload, dmin, ...).
   splat puts one number in every lane; if_less(a, b, yes, no) is a < b ? yes : no in each lane. */
#define OPERATIONS(v, type, item, bits, lanes, suffix, root, sign)                              \
    OP type v##load(const item *p) { BITS(type, p); }                                           \
    OP void v##store(item *p, type a) { memcpy(p, &a, sizeof a); }                              \
    OP type v##splat(item a) { type zero = {0}; return a - zero; }                              \
    OP bits v##bits_of(type a) { BITS(bits, &a); }                                              \
    OP type v##from_bits(bits a) { BITS(type, &a); }                                            \
    OP type v##abs(type a) { return v##from_bits(v##bits_of(a) & ~sign); }                      \
    OP type v##and(type a, const void *mask) {                                                  \
        bits keep; memcpy(&keep, mask, sizeof keep); return v##from_bits(v##bits_of(a) & keep); } \
    OP type v##copysign(type size, type a) { /* size is not negative */                         \
        return v##from_bits(v##bits_of(size) | (v##bits_of(a) & sign)); }                       \
    OP type v##if_less(type a, type b, type yes, type no) {                                     \
        bits less = (bits)LESS(a, b);                                                           \
        return v##from_bits((less & v##bits_of(yes)) | (~less & v##bits_of(no))); }             \
    OP type v##min(type a, type b) {                                                            \
        LANEWISE(min_##suffix, (a, b), type, lanes, AT(a, i) < AT(b, i) ? AT(a, i) : AT(b, i)); } \
    OP type v##max(type a, type b) {                                                            \
        LANEWISE(max_##suffix, (a, b), type, lanes, AT(a, i) > AT(b, i) ? AT(a, i) : AT(b, i)); } \
    OP type v##sqrt(type a) { LANEWISE(sqrt_##suffix, (a), type, lanes, root(AT(a, i))); }      \
    OP item v##lane(type a, int i) { return AT(a, i); }                                         \
    OP item v##sum(type a) { SUM(suffix, item, lanes); }                                        \
    OP int v##any_less(type a, type b) {                                                        \
        bits less = (bits)LESS(a, b); int64_t r = 0;                                            \
        for (int i = 0; i < lanes; i++) r |= AT(less, i);                                       \
        return r != 0; }
OPERATIONS(v, vfloat, float, vint, LANES, ps, sqrtf, INT32_MIN)
OPERATIONS(d, vdouble, double, vlong, DLANES, pd, sqrt, INT64_MIN)

OP vint iload(const int32_t *p) { BITS(vint, p); }
OP vint isplat(int32_t a) { vint zero = {0}; return a - zero; }
OP vfloat vfrom_int(vint a) { return CONVERT(a, vfloat); }

/* p[lane] += factor * a[lane], in double precision. */
OP void dadd_to(double *p, vdouble a, double factor) { dstore(p, dload(p) + a * factor); }
OP void vadd_to(double *p, vfloat a, double factor) {
    vhalf halves[LANES / DLANES];
    memcpy(halves, &a, sizeof a);
    for (int i = 0; i < LANES / DLANES; i++) dadd_to(p + i * DLANES, WIDEN(halves[i]), factor);
}

/* Rounds towards zero. */
OP void dstore_int(int32_t *p, vdouble a) { vhalf_int r = CONVERT(a, vhalf_int); memcpy(p, &r, sizeof r); }

/* A short gather: p[index[lane] + next], where next is 0 or 1 and the indices are at most
   PICK_REACH. It is quicker where p is a multiple of PICK_ALIGNMENT floats. */
#if LANES == 16
#  define PICK_REACH 30
#  define PICK_ALIGNMENT 8
OP vfloat vpick(const float *p, vint index, int next) {
    return _mm512_permutex2var_ps(vload(p), (__m512i)(index + next), vload(p + LANES));
}
#elif LANES == 8
#  define PICK_REACH 7
#  define PICK_ALIGNMENT 1
OP vfloat vpick(const float *p, vint index, int next) {
    return _mm256_permutevar8x32_ps(vload(p + next), (__m256i)index);
}
#else
#  define PICK_REACH 7
#  define PICK_ALIGNMENT 1
OP vfloat vpick(const float *p, vint index, int next) { EACH(vfloat, LANES, p[AT(index, i) + next]); }
#endif

/* A vector whose first `count` lanes come from p. A narrow load straddles no cache line. */
OP vfloat vload_first(const float *p, int count) {
#if LANES == 16
    if (count <= 4) return _mm512_zextps128_ps512(_mm_loadu_ps(p));
    if (count <= 8) return _mm512_zextps256_ps512(_mm256_loadu_ps(p));
#endif
    return vload(p);
}

/* p[index[lane]], for indices below `count`. */
OP vfloat vrepeat(const float *p, int count, vint index) {
#if LANES == 16
    return _mm512_permutexvar_ps((__m512i)index, vload_first(p, count));
#else
    return vpick(p, index, 0);
#endif
}

/* The same for doubles. The index counts floats, so each double takes two entries. */
OP vdouble drepeat(const double *p, int count, vint index) {
#if LANES > 1
    return (vdouble)vrepeat((const float *)p, 2 * count, index);
#else
    return *p;
#endif
}

/* Lists each i among the LANES from `start` where p[i] differs from p[i - 1]; returns how many. */
OP int list_changes(const int32_t *p, int32_t start, int32_t *out) {
#if LANES == 16
    __mmask16 changed = _mm512_cmpneq_epi32_mask((__m512i)iload(p + start), (__m512i)iload(p + start - 1));
    vint places = (vint){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} + start;
    _mm512_storeu_si512(out, _mm512_maskz_compress_epi32(changed, (__m512i)places));
    return __builtin_popcount(changed);
#else
    int found = 0;
    for (int i = start; i < start + LANES; i++) { out[found] = i; found += p[i] != p[i - 1]; }
    return found;
#endif
}

/* Interleaves the first (half = 0) or second (half = 1) halves of a and b. */
OP vfloat vzip(vfloat a, vfloat b, int half) {
#if LANES > 1 && !defined(__clang__)
    vint index;
    for (int i = 0; i < LANES; i++) index[i] = half * DLANES + i / 2 + i % 2 * LANES;
    return __builtin_shuffle(a, b, index);
#else
    EACH(vfloat, LANES, AT(i % 2 ? b : a, half * DLANES + i / 2));
#endif
}

/* The even (odd = 0) or the odd (odd = 1) lanes of a, then those of b. */
OP vfloat vevery_other(vfloat a, vfloat b, int odd) {
#if LANES > 1 && !defined(__clang__)
    vint index;
    for (int i = 0; i < LANES; i++) index[i] = 2 * i + odd;
    return __builtin_shuffle(a, b, index);
#else
    EACH(vfloat, LANES, AT(i < DLANES ? a : b, (2 * i + odd) % LANES));
#endif
}

/* out[i] is the sum of the lanes of a[i], for a constant count up to 16. `a` is overwritten. */
OP void vsum_each(vfloat *a, int count, float *out) {
    UNROLL for (int halving = 0; halving < LANE_BITS; halving++) {
        int left = (count + (1 << halving) - 1) >> halving;
        UNROLL for (int i = 0; i < 16; i += 2) if (i < left) {
            vfloat other = a[i + (i + 1 < left)];
            a[i / 2] = vevery_other(a[i], other, 0) + vevery_other(a[i], other, 1);
        }
    }
    UNROLL for (int i = 0; i < count; i += LANES) vstore(out + i, a[i / LANES]);
}

OP vfloat vlane_numbers(void) { EACH(vfloat, LANES, (float)i); }

#if defined(__x86_64__) && defined(__GNUC__)
#  define HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
#  define HAS_AVX512 (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") \
                      && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq"))
#else
#  define HAS_AVX2 0
#  define HAS_AVX512 0
#endif
