const index_t own = (index_t)GROUP_ID * SEQUENCES + sequence, stride = WRITE_IS_IN_ROWS ? 1 : write_stride;
const index_t first = own / stride * write_span;
#if FROM_REAL
if (member == 0 && own < sequence_count) write_results(first + LENGTH, COMPLEX(items[0].re - items[0].im, 0));
$UNTANGLE{LAST_RADIX}
#endif
#pragma unroll
for (u32 item = 0; item < ROUNDS(LAST_RADIX) * LAST_RADIX; item++) {
    const index_t offset = own % stride + ELEMENT(LAST_RADIX, item) * stride;
    if (own < sequence_count && IS_OWN(LAST_RADIX, item / LAST_RADIX) && (!IS_CUT_SHORT || offset < write_span))
        write_results(first + offset, COMPLEX(items[item].re * scale, items[item].im * (sign * scale)));
}
