// Helpers for matmuls on NVIDIA's tensor cores, from compute capability 8.0. A panel is a rectangle of an
// operand in local memory. Its rows lie along K, the summed axis, if the operand IS_DEEP, and across K if not.
struct __align__(16) u256 { u128 halves[2]; };
template <typename T> struct __align__(2 * sizeof(T)) Pair { T first, second; };

// Moves each 16 bytes within its line of 128, so that the lines' cells lie in different banks.
#define SWIZZLED(cell) ((cell) ^ ((cell) >> 3 & 7 * PACK))

FUNCTION u32 local_address(const void *cell) {
    return (u32)__cvta_generic_to_shared(cell);
}

// The start of a tile of `lines` that just reaches the end of `count`, rounded up to a multiple of 16.
template <typename T> FUNCTION T last_start(T count, u32 lines) {
    return (max(count, (T)lines) - lines + 15) / 16 * 16;
}

// Waits for all the cluster's threads that have not returned, and orders their accesses to local memory.
// Clusters need compute capability 9.0.
FUNCTION void await_cluster() {
#if __CUDACC_VER_MAJOR__ >= 13
    // This fence is much faster than one for all memory.
    asm volatile("fence.release.sync_restrict::shared::cta.cluster; barrier.cluster.arrive.relaxed;" : : : "memory");
#else
    asm volatile("barrier.cluster.arrive;" : : : "memory");
#endif
    asm volatile("barrier.cluster.wait;" : : : "memory");
}

// The same cell of another group in the cluster.
FUNCTION const u128 *in_group(u32 group, const u128 *cell) {
    asm("mapa.u64 %0, %0, %1;" : "+l"(cell) : "r"(group));
    return cell;
}

// Takes the leading bf16 piece off `rest`. Three pieces add up to an f32 exactly, unless the last would be
// below the range of bf16.
FUNCTION bf16 take_piece(f32 &rest) {
    const bf16 nearest = f32_to_bf16(rest);
    const bf16 piece = isinf(bf16_to_f32(nearest)) ? f32_to_bits(rest) >> 16 : nearest;
    rest -= bf16_to_f32(piece);
    return piece;
}

// Adds `term` to `sum`, and leaves the rounding error in `term`. The error is exact if `sum` was the larger.
FUNCTION void add_exactly(f32 &sum, f32 &term) {
    const f32 total = sum + term;
    term += sum - total;
    sum = total;
}

// A matmul in several PIECES moves its small products into its sums once in this many terms. It is a multiple
// of every DEPTH.
#define SETTLED_TERMS 256

// Forces the sums into their registers here, and keeps any use of them from moving past this point. The
// compiler knows nothing of the waits that make them valid.
template <u32 count> FUNCTION void pin(f32 (&sums)[count]) {
    #pragma unroll
    for (u32 sum = 0; sum < count; sum++) asm volatile("" : "+f"(sums[sum]) : : "memory");
}

template <u32 count> FUNCTION void pin(double (&sums)[count]) {
    #pragma unroll
    for (u32 sum = 0; sum < count; sum++) asm volatile("" : "+d"(sums[sum]) : : "memory");
}

template <u32 count> FUNCTION void pin(u32 (&words)[count]) {
    #pragma unroll
    for (u32 word = 0; word < count; word++) asm volatile("" : "+r"(words[word]) : : "memory");
}
