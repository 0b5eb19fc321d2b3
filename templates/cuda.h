// CUDA. Compile with -fmad=false: every operation rounds by itself.
typedef signed char i8;
typedef long long i64;
typedef unsigned long long u64;

#define KERNEL extern "C" __global__
#define FUNCTION __device__ __forceinline__
#define GLOBAL
#define LOCAL __shared__
#define BARRIER __syncthreads()
#define GROUP_OF(threads) __launch_bounds__(threads)
#define GROUP_ID blockIdx.x
#define GROUP_SIZE blockDim.x
#define LOCAL_ID threadIdx.x
#define compare_and_swap atomicCAS
#define mul_high_u32 __umulhi
#define mul_high_u64 __umul64hi
#define f32_from_bits __uint_as_float
#define f32_to_bits __float_as_uint

FUNCTION float f16_to_f32(unsigned short narrow) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(narrow));
    return wide;
}

FUNCTION unsigned short f32_to_f16(float wide) {
    unsigned short narrow;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow) : "f"(wide));
    return narrow;
}

// Keeps arithmetic on narrow integers in 32 bits: ptxas forgets to wrap a 16-bit negation.
FUNCTION unsigned opaque(unsigned word) {
    asm("" : "+r"(word));
    return word;
}
