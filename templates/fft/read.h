// An inverse transform is a forward one between two conjugations, so `sign` is then -1.
const index_t own = min((index_t)((index_t)GROUP_ID * SEQUENCES + sequence), (index_t)(sequence_count - 1));
const index_t stride = READ_IS_IN_ROWS ? 1 : read_stride;
const index_t first = own / stride * (LENGTH + TO_REAL) * stride + own % stride;
#pragma unroll
for (u32 item = 0; item < ROUNDS(FIRST_RADIX) * FIRST_RADIX; item++) {
    const index_t position = first + ELEMENT(FIRST_RADIX, item) * stride;
#if FROM_REAL
    items[item] = COMPLEX(read_values(2 * position), read_values(2 * position + 1));
#else
    items[item] = read_values(position);
    items[item].im *= sign;
#endif
}
#if HAS_EARLIER_PASSES
// Each twiddle is a product of two, since a list of all of them would be as large as the array.
const index_t turn = own % write_stride / inner;
GLOBAL const complex_t *const fine = twiddles + LENGTH + turn % fine_count;
GLOBAL const complex_t *const coarse = twiddles + (1 + fine_count + turn / fine_count) * LENGTH;
#pragma unroll
for (u32 item = 0; item < ROUNDS(FIRST_RADIX) * FIRST_RADIX; item++) {
    const u32 element = ELEMENT(FIRST_RADIX, item);
    items[item] = times(items[item], times(fine[element * fine_count], coarse[element]));
}
#elif TO_REAL
// The first and last coefficients of real numbers are real. Together they make the first element.
const real_t last = member == 0 ? read_values(first + LENGTH).re : 0;
const complex_t ends = COMPLEX(items[0].re + last, last - items[0].re);
$UNTANGLE{FIRST_RADIX}
if (member == 0) items[0] = ends;
#endif
