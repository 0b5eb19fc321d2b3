// What the kernels for attention share. Each goes through the keys a block at a time. For each row it keeps the
// greatest score so far, the total of the powers exp(score - greatest), and their sums with the values. When the
// greatest score grows, the total and the sums are rescaled (Milakov and Gimelshein, 2018; Dao and others, 2022).
// Each power is multiplied by 2^power_shift, which keeps the sums from overflowing and cancels in the end.
//
// ROWS, KEYS     rows that a group takes, and keys in a block
// VALUE_COLUMNS  columns of the results that a group takes
// IS_SPLIT       whether several groups share the keys of a row. Each then stores its greatest score, total and sums
// HAS_MASK       whether there is a mask. It holds a bias if HAS_BIAS, and otherwise whether each key is seen
// sum_t          the type of scores and sums
#define HIDDEN ((sum_t)f32_from_bits(0xff800000u))

// Each input is read in place, through strides that are named after it.
#define MATRIX_OF(input) (input##_offset + batch * input##_batch + head * input##_head)
#define ROW_OF(input, row) \
    (input + (MATRIX_OF(input) + (row) % sharing * input##_sharer + (row) / sharing * input##_row))
#define KEYS_SEEN_BY(row) ((u32)min((i64)keys, max((i64)0, (i64)((row) / sharing) + seen_by_first)))
// Where a row's split lies among the totals. The results have `value_width` elements in each such place.
#define PLACE_OF(row) \
    ((((u64)matrix * sharing + (row) % sharing) * queries + (row) / sharing) * split_count + split)

// A bias is added to a scaled score. Without one, scores are scaled only once their greatest is subtracted.
#if HAS_BIAS
#define LATE_SCALE ((sum_t)1)
FUNCTION sum_t masked(sum_t score, sum_t scale, mask_t entry) {
    const sum_t bias = $WIDEN{entry};
    return bias == HIDDEN ? HIDDEN : fma(score, scale, bias);
}
#else
#define LATE_SCALE scale
#define masked(score, scale, is_seen) ((is_seen) ? (score) : HIDDEN)
#endif

// exp((score - greatest) * scale) * 2^shift. The difference is exact near the greatest score, however large that is.
FUNCTION sum_t power_of(sum_t score, sum_t greatest, sum_t scale, sum_t shift) {
    const sum_t factor = ldexp((sum_t)1, (i32)shift);
#if IS_DOUBLE
    return exp_f64((score - greatest) * scale) * factor;
#elif WARP_SIZE
    // In the exponent, the shift takes no instruction. It takes a few low bits, which halves do not have.
    const f32 exponent = fma(score - greatest, scale * 1.44269504f, IS_HALF ? shift : 0.0f);
    f32 power;
    PTX("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
    return IS_HALF ? power : power * factor;
#else
    return exp2((score - greatest) * (scale * 1.44269504f)) * factor;
#endif
}

// What to subtract from a row's scores. If all are hidden, their powers must be 0 and not NaN.
FUNCTION sum_t pivot_for(sum_t greatest) {
    return greatest == HIDDEN ? 0 : greatest;
}

// What to multiply a row's sums by in the end. Only a row that sees no key has a total of 0.
FUNCTION sum_t weight_for(sum_t total) {
    return IS_SPLIT || total == 0 ? 1 : 1 / total;
}

FUNCTION results_t narrowed(sum_t result) {
    return $NARROW{result};
}
