// What the solvers' kernels share. A team of threads takes one job, such as a small matrix or a tile of a tall one.
// It is LINES threads across and SLICES deep, and each of them holds ITEMS elements in its registers.
//
// In a factorisation, a thread holds that many of each of ACROSS columns. Local memory delivers a quarter as many
// numbers as the arithmetic can take, so each one that a thread reads must serve several columns.
//
// T, real_t    the type of an element, and of its real part
// TEAMS        teams in a group
// EPSILON      the distance from 1 to the next number
// TINY         a sum of squares below this may have lost its accuracy to underflow
#define MEMBERS (SLICES * LINES)
#define THREADS (TEAMS * MEMBERS)
#define MEMBER (LOCAL_ID % MEMBERS)
#define LINE (LOCAL_ID % LINES)
#define SLICE (LOCAL_ID / LINES % SLICES)
#define TEAM (LOCAL_ID / MEMBERS)
#define WIDTH (ACROSS * LINES)
#define HEIGHT (SLICES * ITEMS)
#define COLUMN(lane) ((lane) * LINES + LINE)
// Where the steps end that make each thread's column or row at `lane` final, of `count` in all. There is always one step,
// which does no harm past the last. PoCL copies all that follows a barrier which might be skipped, and with several such
// loops it never finishes.
#define END_OF_STEPS(lane, count) ((lane) * LINES + min(max((u32)(count), (lane) * LINES + 1u) - (lane) * LINES - 1u, LINES - 1u) + 1u)
// A loop over registers, which must be unrolled.
#define EACH(index, count) _Pragma("unroll") for (u32 index = 0; index < (count); index++)

// Every kernel takes these after its outputs and inputs. Each matrix is cut into `tiles` jobs.
#define SIZES const u64 jobs, const u32 tiles, const u32 rows, const u32 columns, const u32 step
// A team past the last job repeats that one, so that it reaches every barrier, and stores nothing.
#define FIND_JOB \
    const bool has_job = (u64)GROUP_ID * TEAMS + TEAM < jobs; \
    const u64 job = has_job ? (u64)GROUP_ID * TEAMS + TEAM : jobs - 1, matrix = tiles == 1 ? job : job / tiles; \
    const u32 tile = job - matrix * tiles
// Teams whose lines were a power of two apart would share their banks. A packet's padding keeps them aligned.
#define PADDED(length) ((length) + 16 / sizeof(T))

#if IS_COMPLEX
#define real_of(z) (z).re
#define from_real(x) COMPLEX(x, 0)
FUNCTION T conjugate(T z) { return COMPLEX(z.re, -z.im); }
FUNCTION T plus(T a, T b) { return COMPLEX(a.re + b.re, a.im + b.im); }
FUNCTION T scaled(T z, real_t x) { return COMPLEX(z.re * x, z.im * x); }
FUNCTION T unscaled(T z, real_t x) { return COMPLEX(z.re / x, z.im / x); }
FUNCTION real_t squared(T z) { return fma(z.re, z.re, z.im * z.im); }
FUNCTION real_t modulus(T z) { return hypot(z.re, z.im); }
// Within a factor of √2 of the modulus, and far quicker.
FUNCTION real_t size_of(T z) { return fabs(z.re) + fabs(z.im); }
FUNCTION T plus_product(T sum, T a, T b) {
    return COMPLEX(fma(-a.im, b.im, fma(a.re, b.re, sum.re)), fma(a.im, b.re, fma(a.re, b.im, sum.im)));
}
// The divisor is brought near 1 first, so that its square stays in range.
FUNCTION T divided(T a, T b) {
    const real_t larger = fmax(fabs(b.re), fabs(b.im));
    const T near_one = unscaled(b, larger);
    return unscaled(plus_product(from_real(0), a, unscaled(conjugate(near_one), squared(near_one))), larger);
}
#else
#define real_of(x) (x)
#define from_real(x) ((T)(x))
#define conjugate(x) (x)
#define plus(a, b) ((a) + (b))
#define scaled(a, x) ((a) * (x))
#define unscaled(a, x) ((a) / (x))
#define modulus fabs
#define size_of fabs
#define plus_product(sum, a, b) fma(a, b, sum)
#define divided unscaled
FUNCTION real_t squared(T x) { return x * x; }
#endif

#define ZERO from_real(0)
#define negated(z) scaled(z, -1)
#define minus(a, b) plus(a, negated(b))
#define times(a, b) plus_product(ZERO, a, b)
#define INFINITE ((real_t)f32_from_bits(0x7f800000))

// The power of two at or below a size, as far as its reciprocal stays in range.
FUNCTION real_t unit_of(real_t size) {
    const real_t least = TINY * EPSILON * EPSILON;
    return fmin(fmax(FROM_BITS(TO_BITS(size) & TO_BITS(INFINITE)), least), 1 / least);
}

// z / |z|, or 1 if z is too small to have an accurate one.
FUNCTION T phase_of(T z) {
    const real_t length = modulus(z);
    return length < TINY ? from_real(1) : unscaled(z, length);
}

// The reflection I - weight · u · uᴴ takes a vector to `image` times the first unit vector. u is that vector, with
// `head` as its first element.
typedef struct { T head, image; real_t weight; } Reflection;

// `tail` is the sum of the squares after the first element. The matrix has been scaled, so a tiny one can be dropped.
FUNCTION Reflection reflection_of(T first, real_t tail) {
    const real_t length = sqrt(squared(first) + tail);
    const T away = scaled(phase_of(first), length);
    Reflection own;
    own.head = plus(first, away);
    own.image = tail < TINY ? first : negated(away);
    own.weight = tail < TINY ? 0 : 1 / (length * (length + modulus(first)));
    return own;
}

// The sum over a team that is one slice deep. The whole group must call it.
#define SUM_CELLS (LINES + 8)
FUNCTION T sum_over_team(T term, IN_LOCAL T *cells) {
    const u32 parts = LINES < 8 ? LINES : 8;
    cells[LINE] = term;
    BARRIER;
    if (LINE < parts) {
        for (u32 other = LINE + parts; other < LINES; other += parts) term = plus(term, cells[other]);
        cells[LINES + LINE] = term;
    }
    BARRIER;
    T total = cells[LINES];
    for (u32 part = 1; part < parts; part++) total = plus(total, cells[LINES + part]);
    return total;
}
