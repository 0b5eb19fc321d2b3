// Types and helpers for every dialect.
typedef short i16;
typedef int i32;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef float f32;
typedef u8 boolean;
typedef u16 f16;
typedef u16 bf16;

// Defaults for the macros that ISPC's prelude defines differently.
#ifndef DOUBLE
#define DOUBLE(literal) literal
#define DIVISOR(number) number
#define SCATTERED(index) index
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#endif

// Defaults for two workarounds for Mesa, which prelude/opencl.h explains. AFTER_COPY follows each copy of a
// struct, and WIDENED converts an i32 to an i64.
#ifndef AFTER_COPY
#define AFTER_COPY
#define WIDENED(n) (i64)(n)
#endif

// Consecutive elements that move as one word of type Bits.
#define PACKET(T, width, Bits) union { Bits bits; T lane[width]; }
// Packets of narrow lanes are stored through these macros. Given the lanes one by one, NVIDIA's assembler may
// join them in the register of a value that they were cut from, while that value is still in use.
#define JOINED_u16(bits) (u16)opaque(bits)
#define JOINED_u32(bits) opaque(bits)
#define JOINED_u64(bits) (opaque(bits) | (u64)opaque((bits) >> 32) << 32)
// Elements that move one by one.
#define LANES(T, width) struct { T lane[width]; }

// n / d, from the host's multiplier and shift for d.
#define DIVIDE(n, multiplier, shift) ((MUL_HIGH(n, multiplier) + (n)) >> (shift))

// An integer power, by squaring and multiplying. An integer base never gets a negative exponent.
#define DEFINE_POWI(T) \
    FUNCTION T powi_##T(T base, u32 exponent) { \
        T power = 1; \
        for (; exponent != 0; exponent >>= 1) { \
            if (exponent & 1) power *= base; \
            base *= base; \
        } \
        return power; \
    }
DEFINE_POWI(u32)
DEFINE_POWI(u64)

// These propagate NaN, and put -0 below 0. With ||, NVIDIA's compiler would branch for each element.
#define DEFINE_EXTREMES(T) \
    FUNCTION T maximum_##T(T a, T b) { return ((a > b) | (a != a) | ((a == b) & !!signbit(b))) ? a : b; } \
    FUNCTION T minimum_##T(T a, T b) { return ((a < b) | (a != a) | ((a == b) & !!signbit(a))) ? a : b; }
#ifndef HAS_F32_EXTREMES
DEFINE_EXTREMES(f32)
#endif

// A wide number is converted to a half through an f32, but must be rounded only once. So it is first rounded to
// odd: its low bits are cleared, and the bit above them is set if any of them was. The result fits an f32
// exactly.
#define ROUNDED_TO_ODD(bits, low) (((bits) | (((bits) & (low)) + (low))) & ~(low))
#define LOW_BITS(count) (((u64)1 << (count)) - 1)

FUNCTION u64 integer_rounded_to_odd(u64 bits, bool is_negative) {
    const u64 size = is_negative ? ~bits : bits;
    const u64 low = size >> 52 != 0 ? LOW_BITS(42) : size >> 38 != 0 ? LOW_BITS(28) :
        size >> 24 != 0 ? LOW_BITS(14) : 0;
    return ROUNDED_TO_ODD(bits, low);
}

FUNCTION f32 bf16_to_f32(bf16 narrow) {
    return f32_from_bits((u32)narrow << 16);
}

#ifndef HAS_BF16_ROUNDING
#define f32_to_upper_bf16 f32_to_bf16
FUNCTION bf16 f32_to_bf16(f32 wide) {
    const u32 bits = f32_to_bits(wide);
    return wide != wide ? 0x7fc0 : (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}
#endif
