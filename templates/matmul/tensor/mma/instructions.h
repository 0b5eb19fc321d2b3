// Wrappers for the instructions that mma/kernel.h uses.

// Starts to copy `bytes` bytes to local memory, or to write zeros there unless `is_inside`.
template <u32 bytes, bool is_cached> FUNCTION void start_copy(void *cell, const void *source, bool is_inside) {
    const u32 to = local_address(cell), read = is_inside ? bytes : 0;
    if constexpr (bytes == 16 && !is_cached) {
        asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" : : "r"(to), "l"(source), "r"(read));
    } else if constexpr (bytes > 2) {
        asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" : : "r"(to), "l"(source), "r"(read), "n"(bytes));
    } else {
        *(u16 *)cell = is_inside ? *(const u16 *)source : 0;
    }
}

FUNCTION void commit_copies() {
    asm volatile("cp.async.commit_group;" : : : "memory");
}

template <u32 pending> FUNCTION void await_copies_but_the_last() {
    asm volatile("cp.async.wait_group %0;" : : "n"(pending) : "memory");
}

// Reads four blocks of 8 by 8 halves. Each thread names one row, and gets two neighbouring terms of each block.
template <bool is_deep> FUNCTION void read_blocks(const void *row, u32 &a, u32 &b, u32 &c, u32 &d) {
#define READ_BLOCKS(modifier) \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 {%0, %1, %2, %3}, [%4];" \
        : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(local_address(row)) : "memory")
    if constexpr (is_deep) READ_BLOCKS(""); else READ_BLOCKS(".trans");
}

FUNCTION u32 to_word(f32 element) {
    u32 rounded;
#if __CUDA_ARCH__ >= 900
    asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(element));
#else
    // This instruction leaves a NaN unchanged, and a NaN with only low bits set would be read as infinity.
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(element));
    if (element != element) rounded = 0x7fffffff;
#endif
    return rounded;
}

FUNCTION double to_word(double element) {
    return element;
}

// Each mma function adds to a block of 16 by 8 sums. A thread has words of the block's `upper` and `lower`
// rows.
#define DEFINE_MMA(T, shape) \
    FUNCTION void mma_##T(f32 *sums, const u32 *upper, const u32 *lower, const u32 *right) { \
        asm volatile("mma.sync.aligned." shape ".row.col.f32." #T "." #T ".f32 " \
            "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
            : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) \
            : "r"(upper[0]), "r"(lower[0]), "r"(upper[1]), "r"(lower[1]), "r"(right[0]), "r"(right[1])); \
    }
DEFINE_MMA(f16, "m16n8k16")
DEFINE_MMA(bf16, "m16n8k16")
DEFINE_MMA(tf32, "m16n8k8")

FUNCTION void mma_f64(double *sums, const double *upper, const double *lower, const double *right) {
#if __CUDA_ARCH__ >= 900
    asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3]) : "d"(*upper), "d"(*lower), "d"(*right));
#else
    #pragma unroll
    for (u32 half = 0; half < 2; half++) {
        asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+d"(sums[2 * half]), "+d"(sums[2 * half + 1]) : "d"(half ? *lower : *upper), "d"(*right));
    }
#endif
}

// Ends an iteration of the main loop. NVIDIA's assembler may forget that the next iteration's first f64
// instruction must wait for this iteration's last, although the two can share their sums. It does wait before
// an XOR with blockIdx.y, a zero that it can't see. Adding -0 would do too, but takes time from the tensor
// cores.
FUNCTION void await_sum(double &sum) {
    sum = __hiloint2double(opaque(__double2hiint(sum) ^ blockIdx.y), __double2loint(sum));
}

template <u32 count> FUNCTION void await_sums(double (&sums)[count]) {
    #pragma unroll
    for (u32 sum = 0; sum < count; sum += 4) await_sum(sums[sum]);
}

template <u32 count> FUNCTION void await_sums(f32 (&)[count]) {}
