// Attention on halves, with the instruction MMA. While the group multiplies one block of keys and values, the
// next is copied into a second stage.
#define KEY_PITCH (2 * WIDTH + 16)
#define VALUE_PITCH (2 * VALUE_COLUMNS + 16)
#define STAGE_BYTES (KEYS * (KEY_PITCH + VALUE_PITCH))

// Starts to copy a block of `rows` that have `length` elements, with zeros past their edges.
template <u32 pitch> FUNCTION void start_block(u8 *panel, const element_t *first, i64 stride, u32 rows, u32 length) {
    const u32 run = pitch / 16 - 1;
    #pragma unroll
    for (u32 taken = 0; taken < KEYS * run; taken += THREADS) {
        const u32 row = (taken + LOCAL_ID) / run, column = (taken + LOCAL_ID) % run * 8;
        if (row >= KEYS) break;
        start_copy<16, false>(panel + row * pitch + 2 * column, first + row * stride + column, row < rows && column < length);
    }
}

KERNEL void RESIDENT_GROUPS_OF(THREADS, 1) attention(
    $PARAMETERS)
{
    extern __shared__ __align__(1024) u8 scratch[];
    const u32 warp = LOCAL_ID / WARP_SIZE, warp_lane = LOCAL_ID % WARP_SIZE;
    AWAIT_EARLIER_LAUNCHES;
    $FIND_JOB
    const auto fetch = [&](u32 key, u8 *stage) {
        if (key >= end) return;
        start_block<KEY_PITCH>(stage, k + MATRIX_OF(k) + key * k_row, k_row, end - key, width);
        start_block<VALUE_PITCH>(stage + KEYS * KEY_PITCH, v + MATRIX_OF(v) + key * v_row + first_column, v_row,
            end - key, value_width - first_column);
        commit_copies();
    };
    fetch(start, scratch);
    $DECLARE

    // Each thread names one row of four blocks of 8 by 8, in the order of the instruction's operands.
    const u32 near = warp_lane / 8 % 2 * 8, far = warp_lane / 16 * 8;
    #pragma unroll 1
    for (u32 stage = 0; start < end; start += KEYS, stage = STAGE_BYTES - stage) {
        await_copies_but_the_last<0>();
        BARRIER;
        fetch(start + KEYS, scratch + STAGE_BYTES - stage);
        const u8 *const own_keys = scratch + stage + (far + warp_lane % 8) * KEY_PITCH + 2 * near;
        const u8 *const own_values = scratch + stage + KEYS * KEY_PITCH + (near + warp_lane % 8) * VALUE_PITCH + 2 * far;
        #pragma unroll
        for (u32 score = 0; score < KEYS / 2; score++) scores[score] = 0;
        $MULTIPLY{scores, query_words, WIDTH, KEYS, true, own_keys + line * KEY_PITCH + 2 * term}
        $SOFTMAX
        $RESCALE
        $MULTIPLY{sums, power_words, KEYS, VALUE_COLUMNS, false, own_values + term * VALUE_PITCH + 2 * line}
    }
    $STORE
}
