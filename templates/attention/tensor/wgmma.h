// Attention on halves, on Hopper. One thread has the copy engine fill two rings of stages, with keys and with
// values, while each set of four warps takes 64 rows. The tensor cores make one block's sums while the threads
// take the powers of the next block's scores (Shah and others, 2024).
//
// WARPS                   warps that multiply
// KEY_PITCH, VALUE_PITCH  the bytes across a strip of a panel
#define KEY_BYTES (2 * KEYS * WIDTH)
#define VALUE_BYTES (2 * KEYS * VALUE_COLUMNS)

// Has the copy engine fill a panel with `columns` of a block's rows.
template <u32 columns, u32 pitch>
FUNCTION void start_panel(u8 *panel, const TensorMap &map, u32 column, u32 key, i64 matrix, u64 &filled) {
    expect_bytes(filled, 2 * KEYS * columns);
    #pragma unroll
    for (u32 across = 0; across < columns; across += pitch / 2)
        start_box<1>(panel + 2 * KEYS * across, map, column + across, key, matrix / 8, filled);
}

template <bool adds> FUNCTION void add_to_scores(f32 (&sums)[KEYS / 2], const u32 *left, u64 right) {
    $WGMMA{KEYS, 0}
}

template <bool adds> FUNCTION void add_to_sums(f32 (&sums)[VALUE_COLUMNS / 2], const u32 *left, u64 right) {
    $WGMMA{VALUE_COLUMNS, 1}
}

FUNCTION void issue_scores(f32 (&scores)[KEYS / 2], const u32 (&query_words)[WIDTH / 4], u32 panel) {
    begin_multiplying();
    add_to_scores<false>(scores, query_words, describe<true, KEYS, KEY_PITCH, 2>(panel, 0, 0));
    #pragma unroll
    for (u32 term = 16; term < WIDTH; term += 16)
        add_to_scores<true>(scores, query_words + term / 4, describe<true, KEYS, KEY_PITCH, 2>(panel, 0, term));
    commit_products();
}

FUNCTION void issue_sums(f32 (&sums)[VALUE_COLUMNS / 2], u32 (&power_words)[KEYS / 4], u32 panel) {
    pin(sums);
    pin(power_words);
    begin_multiplying();
    #pragma unroll
    for (u32 term = 0; term < KEYS; term += 16)
        add_to_sums<true>(sums, power_words + term / 4, describe<false, KEYS, VALUE_PITCH, 2>(panel, 0, term));
    commit_products();
}

KERNEL void RESIDENT_GROUPS_OF(THREADS, 1) attention(
    $PARAMETERS,
    const __grid_constant__ TensorMap key_map,
    const __grid_constant__ TensorMap value_map)
{
    extern __shared__ __align__(1024) u8 scratch[];
    u8 *const value_panels = scratch + STAGES * KEY_BYTES;
    u64 *const keys_filled = (u64 *)(value_panels + STAGES * VALUE_BYTES), *const values_filled = keys_filled + STAGES;
    u64 *const keys_emptied = values_filled + STAGES, *const values_emptied = keys_emptied + STAGES;
    // The shuffle shows the compiler that `warp` is the same in all of a warp's threads.
    const u32 warp = __shfl_sync(0xffffffffu, LOCAL_ID / WARP_SIZE, 0), warp_lane = LOCAL_ID % WARP_SIZE;
    if (LOCAL_ID < 2 * STAGES) {
        set_up(keys_filled[LOCAL_ID], 1);
        set_up(keys_emptied[LOCAL_ID], WARPS);
    } else if (LOCAL_ID == WARPS * WARP_SIZE) {
        prefetch_map(key_map);
        prefetch_map(value_map);
    }
    publish_barriers<1>();
    AWAIT_EARLIER_LAUNCHES;
    $FIND_JOB

    RingPosition<STAGES> ring;
    if (warp >= WARPS) {
        if (WARPS > 4) asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
        if (warp > WARPS || !is_elected()) return;
        for (; start < end; start += KEYS, ring.advance()) {
            await(keys_emptied[ring.stage], !ring.phase);
            start_panel<WIDTH, KEY_PITCH>(
                scratch + ring.stage * KEY_BYTES, key_map, 0, start, MATRIX_OF(k), keys_filled[ring.stage]);
            await(values_emptied[ring.stage], !ring.phase);
            start_panel<VALUE_COLUMNS, VALUE_PITCH>(value_panels + ring.stage * VALUE_BYTES, value_map, first_column,
                start, MATRIX_OF(v), values_filled[ring.stage]);
        }
    } else {
        if (WARPS > 4) asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
        const u32 own_keys = described_address(scratch), own_values = described_address(value_panels);
        $DECLARE
        if (start < end) {
            await(keys_filled[0], 0);
            issue_scores(scores, query_words, own_keys);
            await_products_but_the_last<0>();
            pin(scores);
            arrive<1>(keys_emptied[0], warp_lane);
            $SOFTMAX
            $RESCALE
            await(values_filled[0], 0);
            #pragma unroll 1
            while ((start += KEYS) < end) {
                const u32 last = ring.stage;
                ring.advance();
                await(keys_filled[ring.stage], ring.phase);
                issue_scores(scores, query_words, own_keys + ring.stage * (KEY_BYTES / 16));
                issue_sums(sums, power_words, own_values + last * (VALUE_BYTES / 16));
                await_products_but_the_last<1>();
                pin(scores);
                arrive<1>(keys_emptied[ring.stage], warp_lane);
                $SOFTMAX
                pin(scores);
                // This wait is a loop, which keeps the assembler from moving the next one ahead of the powers.
                await(values_filled[ring.stage], ring.phase);
                await_products_but_the_last<0>();
                pin(sums);
                pin(power_words);
                arrive<1>(values_emptied[last], warp_lane);
                $RESCALE
            }
            issue_sums(sums, power_words, own_values + ring.stage * (VALUE_BYTES / 16));
            await_products_but_the_last<0>();
            pin(sums);
        }
        $STORE
    }
}
