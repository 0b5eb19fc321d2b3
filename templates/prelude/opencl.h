// OpenCL C 1.2. Build with -cl-fp32-correctly-rounded-divide-sqrt where the device offers it, and
// with -DIS_NVIDIA for NVIDIA's own compiler.
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
typedef char i8;
typedef long i64;
typedef ulong u64;
typedef uint4 u128;

#define KERNEL __kernel
// Functions are not static, because Mesa 25.0 crashes on those. They are inlined, because PoCL otherwise shares
// the local memory that is passed to a function among all groups.
#ifdef __OPTIMIZE__
#define FUNCTION __attribute__((always_inline))
#else
#define FUNCTION
#endif
// Mesa's front end is recognised by the fact that it does not optimise.
#if !defined(__OPTIMIZE__) && !defined(IS_NVIDIA)
// Mesa overlooks that copying a struct reads it, and so drops a store that the same basic block overwrites
// later. A branch that is never taken ends the block.
#define AFTER_COPY if (get_work_dim() == 0) *(__global volatile int *)0 = 0
// Before 24.1.3, Mesa compares a sign-extended i32 wrongly with a constant.
#define WIDENED(n) ((i64)((u32)(n) ^ 0x80000000u) - 0x80000000L)
#endif
// Intel's CPU runtime, which alone has this extension, merges the sine and cosine of one angle into a
// call that rounds differently. The cosine is hidden from it, or fusion would change a result.
#ifdef cl_intel_vec_len_hint
#define DEFINE_LONE_COS(T) __attribute__((noinline, overloadable)) T lone_cos(T angle) { return (cos)(angle); }
DEFINE_LONE_COS(float)
#define cos(angle) lone_cos(angle)
#endif
#define GLOBAL __global
#define LOCAL(T, name, lengths) __local T name lengths
#define IN_LOCAL __local
#define IN_CONSTANT_MEMORY __constant
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define GLOBAL_BARRIER barrier(CLK_GLOBAL_MEM_FENCE)
#define GROUP_OF(threads) __attribute__((reqd_work_group_size(threads, 1, 1)))
#define RESIDENT_GROUPS_OF(threads, groups) GROUP_OF(threads)
#define GROUP_ID get_group_id(0)
#define GROUP_SIZE (uint)get_local_size(0)
#define LOCAL_ID (uint)get_local_id(0)
#define AWAIT_EARLIER_LAUNCHES
#define IS_LAST_TO_ARRIVE(row_block, groups) false
#define compare_and_swap atomic_cmpxchg
#define mul_high_u32 mul_hi
#define mul_high_u64 mul_hi
#define rough_recip native_recip
#define f32_from_bits(bits) as_float((uint)(bits))
#define f32_to_bits as_uint
#define f64_from_bits(bits) as_double((u64)(bits))
#define f64_to_bits as_ulong

FUNCTION float f16_to_f32(ushort narrow) {
    return vload_half(0, (const half *)&narrow);
}

FUNCTION ushort f32_to_f16(float wide) {
    ushort narrow;
    vstore_half_rte(wide, 0, (half *)&narrow);
    return narrow;
}

// Keeps arithmetic on narrow integers in 32 bits: NVIDIA forgets to wrap a 16-bit negation.
FUNCTION uint opaque(uint word) {
#ifdef IS_NVIDIA
    __asm__("" : "+r"(word));
#endif
    return word;
}

// Threads swap words through local memory, except within one of NVIDIA's warps.
#ifdef IS_NVIDIA
#define WARP_SIZE 32
#define NO_UNROLL _Pragma("unroll 1")
#define prefetch_line(address) __asm__ volatile("prefetch.global.L2 [%0];" : : "l"(address))
FUNCTION uint swap_in_warp(uint word, uint apart) {
    __asm__ volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, -1;" : "+r"(word) : "r"(apart));
    return word;
}
#else
#define WARP_SIZE 0
// NO_UNROLL stands before `do` loops, where the pragma would make Mesa abort the process.
#define NO_UNROLL
#define swap_in_warp(word, apart) (word)
#endif
