// CUDA. Compile with -fmad=false: every operation rounds by itself.
typedef signed char i8;
typedef long long i64;
typedef unsigned long long u64;
typedef uint4 u128;

#define KERNEL extern "C" __global__
#define FUNCTION __device__ __forceinline__
#define GLOBAL
#define LOCAL(T, name, lengths) __shared__ T name lengths
#define IN_LOCAL
#define IN_CONSTANT_MEMORY __constant__
#define BARRIER __syncthreads()
#define GLOBAL_BARRIER __syncthreads()
#define GROUP_OF(threads) __launch_bounds__(threads)
#define RESIDENT_GROUPS_OF(threads, groups) __launch_bounds__(threads, groups)
#define GROUP_ID blockIdx.x
#define GROUP_SIZE blockDim.x
#define LOCAL_ID threadIdx.x
#define WARP_SIZE 32
#define NO_UNROLL _Pragma("unroll 1")
#define IS_LAST_TO_ARRIVE is_last_to_arrive
#define swap_in_warp(word, apart) __shfl_xor_sync(0xffffffffu, word, apart)
#define prefetch_line(address) asm volatile("prefetch.global.L2 [%0];" : : "l"(address))
#define compare_and_swap atomicCAS
#define mul_high_u32 __umulhi
#define mul_high_u64 __umul64hi
#define rough_recip(x) __fdividef(1, x)
#define f32_from_bits __uint_as_float
#define f32_to_bits __float_as_uint
#define f64_from_bits __longlong_as_double
#define f64_to_bits (u64)__double_as_longlong

// A kernel that runs this macro before it touches memory may be started while the previous kernel still runs.
#if __CUDA_ARCH__ >= 900
#define AWAIT_EARLIER_LAUNCHES asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" : : : "memory")
#else
#define AWAIT_EARLIER_LAUNCHES
#endif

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

#if __CUDA_ARCH__ >= 800
#define HAS_BF16_ROUNDING
// The compiler rounds two neighbours of a packet in one instruction.
FUNCTION unsigned short f32_to_bf16(float wide) {
    unsigned short narrow;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(narrow) : "f"(wide));
    return narrow;
}

// The same, for a result that is widened again. That is then free, since it lies in the upper half of its word.
FUNCTION unsigned short f32_to_upper_bf16(float wide) {
    unsigned both;
    asm("cvt.rn.bf16x2.f32 %0, %1, 0f00000000;" : "=r"(both) : "f"(wide));
    __builtin_assume((both & 0xffff) == 0);
    return both >> 16;
}

#define HAS_F32_EXTREMES
FUNCTION float maximum_f32(float a, float b) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}

FUNCTION float minimum_f32(float a, float b) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
}
#endif

// Keeps arithmetic on narrow integers in 32 bits: ptxas forgets to wrap a 16-bit negation.
FUNCTION unsigned opaque(unsigned word) {
    asm("" : "+r"(word));
    return word;
}

// Whether this group is the last of its row block to finish, so that it can read what the others stored. The
// counter wraps to 0, ready for the next launch on the stream.
FUNCTION bool is_last_to_arrive(unsigned row_block, unsigned groups) {
    static unsigned arrivals[512];
    __threadfence();
    __syncthreads();
    const bool is_last =
        __syncthreads_or(threadIdx.x == 0 && atomicInc(arrivals + row_block, groups - 1) == groups - 1);
    if (is_last) __threadfence();
    return is_last;
}
