// ISPC. Compile with: ispc --addressing=64 --opt=disable-fma --math-lib=system
// Without the last flag, exp, log, pow and the trigonometric functions are faster and less accurate.
#define char int8
#define short int16
typedef int8 i8;
typedef int64 i64;
typedef unsigned int64 u64;

#define FUNCTION static inline
#define GLOBAL uniform
#define DOUBLE(literal) literal##d
#define ALIGNED(bytes)
#define DIVISOR(number) divisor(number)
#define compare_and_swap atomic_compare_exchange_global
#define mul_high_u32(a, b) (unsigned int)((u64)(a) * (b) >> 32)
#define rough_recip(x) (1 / (x))
#define f32_from_bits(bits) floatbits((varying unsigned int)(bits))
#define f32_to_bits intbits
#define f64_from_bits(bits) doublebits((varying u64)(bits))
#define f64_to_bits intbits
#define opaque(word) (unsigned int)(word)
#define signbit(x) is_negative(x)
#define fabs abs
#define fmax max
#define fmin min
#define round round_away
// ISPC's own acos has only a float's precision.
#define acos(x) atan2(sqrt((1 - (x)) * (1 + (x))), x)

// Hides how an index was made. ISPC aborts if it meets a shift by 31 or 63 while it looks for a
// pattern in the lanes' addresses, and its optimiser makes such shifts.
#define SCATTERED(index) (~inverted(index))
static noinline unsigned int32 inverted(unsigned int32 index) { return ~index; }
static noinline u64 inverted(u64 index) { return ~index; }

// Replaces a divisor that would trap by 1, because lanes divide even when they are masked off or won't use the
// quotient.
#define DEFINE_DIVISOR(T, trapping) \
    FUNCTION T divisor(T number) { \
        T lanes; \
        unmasked { lanes = 1; } \
        if (number != 0 && number != trapping) lanes = number; \
        return lanes; \
    }
DEFINE_DIVISOR(int8, -1)
DEFINE_DIVISOR(int16, -1)
DEFINE_DIVISOR(int32, -1)
DEFINE_DIVISOR(int64, -1)
DEFINE_DIVISOR(unsigned int8, 0)
DEFINE_DIVISOR(unsigned int16, 0)
DEFINE_DIVISOR(unsigned int32, 0)
DEFINE_DIVISOR(unsigned int64, 0)

#define copysign with_sign
#define isfinite(x) ((x) - (x) == 0 ? 1 : 0)
#define DEFINE_SIGNS(T, Signed) \
    FUNCTION bool is_negative(T x) { return (Signed)intbits(x) < 0; } \
    FUNCTION T with_sign(T x, T sign) { return is_negative(sign) ? -abs(x) : abs(x); } \
    FUNCTION T round_away(T x) { \
        return with_sign(trunc(x) + (abs(x - trunc(x)) >= 0.5f ? with_sign((varying T)1, x) : 0), x); }
DEFINE_SIGNS(float, int32)
DEFINE_SIGNS(double, int64)
