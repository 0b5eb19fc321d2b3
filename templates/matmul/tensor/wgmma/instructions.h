// Wrappers for the instructions that only compute capability 9.0 has. Compile for sm_90a.
struct __align__(64) TensorMap { u64 opaque[16]; };

// A position in the ring of pipeline stages. Each stage has two barriers, whose phases flip with each lap.
template <u32 stages> struct RingPosition {
    u32 stage = 0, phase = 0;

    FUNCTION void advance() {
        stage = stage == stages - 1 ? 0 : stage + 1;
        phase ^= stage == 0;
    }
};

FUNCTION bool is_elected() {
    u32 is;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(is));
    return is;
}

FUNCTION void prefetch_map(const TensorMap &map) {
    asm volatile("prefetch.tensormap [%0];" : : "l"(&map));
}

FUNCTION void set_up(u64 &barrier, u32 arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" : : "r"(local_address(&barrier)), "r"(arrivals) : "memory");
}

template <u32 cluster> FUNCTION void publish_barriers() {
    asm volatile("fence.mbarrier_init.release.cluster;" : : : "memory");
    if constexpr (cluster == 1) BARRIER;
    else asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" : : : "memory");
}

FUNCTION void await(u64 &barrier, u32 phase) {
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }"
        : : "r"(local_address(&barrier)), "r"(phase) : "memory");
}

FUNCTION void expect_bytes(u64 &barrier, u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
        : : "r"(local_address(&barrier)), "r"(bytes) : "memory");
}

// Arrives once for the warp, in each group of the cluster.
template <u32 cluster> FUNCTION void arrive(u64 &barrier, u32 warp_lane) {
    if (warp_lane >= cluster) return;
    if constexpr (cluster == 1) {
        asm volatile("mbarrier.arrive.shared.b64 _, [%0];" : : "r"(local_address(&barrier)) : "memory");
    } else {
        asm volatile("{ .reg .u32 there; mapa.shared::cluster.u32 there, %0, %1; "
            "mbarrier.arrive.shared::cluster.b64 _, [there]; }"
            : : "r"(local_address(&barrier)), "r"(warp_lane) : "memory");
    }
}

// Arrives for this thread's stores, and keeps the barrier's phase open until the thread's copies have ended too.
FUNCTION void arrive_after_copies(u64 &barrier) {
    asm volatile("cp.async.mbarrier.arrive.shared.b64 [%0]; mbarrier.arrive.shared.b64 _, [%0];"
        : : "r"(local_address(&barrier)) : "memory");
}

// Lets wgmma see what threads have stored in local memory, once a barrier has ordered those stores before this call.
FUNCTION void show_to_tensor_cores() {
    asm volatile("fence.proxy.async.shared::cta;" : : : "memory");
}

// Starts to copy the map's box at these coordinates into each of `groups` groups, whose `barrier` counts the
// bytes.
template <u32 groups>
FUNCTION void start_box(void *cell, const TensorMap &map, u32 column, u32 row, u32 matrix, u64 &barrier) {
#define START_BOX(modifier, receivers) \
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes" modifier \
        " [%0], [%1, {%2, %3, %4}], [%5]" receivers ";" \
        : : "r"(local_address(cell)), "l"(&map), "r"(column), "r"(row), "r"(matrix), "r"(local_address(&barrier)), \
            "h"((u16)((1 << groups) - 1)) : "memory")
    if constexpr (groups == 1) START_BOX("", ""); else START_BOX(".multicast::cluster", ", %6");
}

// A cell's address in the 16-byte units that wgmma's descriptors use.
FUNCTION u32 described_address(const void *cell) {
    return (local_address(cell) & 0x3ffff) / 16;
}

// Makes the descriptor that tells wgmma where a line and a term lie in a panel. The panel is cut into strips,
// each with `rows` rows of `pitch` bytes.
template <bool is_deep, u32 rows, u32 pitch, u32 size> FUNCTION u64 describe(u32 panel, u32 line, u32 term) {
    const u32 down = is_deep ? line : term, across = (is_deep ? term : line) * size;
    const u32 offset = across / pitch * rows * pitch + down * pitch + across % pitch;
    const u64 swizzle = pitch == 128 ? 1 : pitch == 64 ? 2 : 3;
    return swizzle << 62 | (u64)(8 * pitch / 16) << 32 | (panel + (rows * pitch / 16 << 16) + offset / 16);
}

#define DESCRIBE(SIDE, panels, piece, line, term) \
    describe<SIDE##_IS_DEEP, SIDE##_ROWS, SIDE##_PITCH, sizeof(piece_t)>( \
        panels + (SIDE##_BASE + (piece) * SIDE##_BYTES) / 16, line, term)

FUNCTION void begin_multiplying() {
    asm volatile("wgmma.fence.sync.aligned;" : : : "memory");
}

FUNCTION void commit_products() {
    asm volatile("wgmma.commit_group.sync.aligned;" : : : "memory");
}

template <u32 pending> FUNCTION void await_products_but_the_last() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" : : "n"(pending) : "memory");
}
