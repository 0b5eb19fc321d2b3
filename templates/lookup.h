// An index in 0..length. The first thread to meet a bad one that matters puts its tag in fault[0]
// and the index in fault[1]. Every thread goes on, with 0 for a bad one.
FUNCTION i64 checked_index(u64 index, bool is_signed, u64 length, bool matters, u32 tag, GLOBAL u64 *fault) {
    const u64 from_start = is_signed && (i64)index < 0 ? index + length : index;
    if (from_start < length) return from_start;
    if (matters && compare_and_swap((GLOBAL u32 *)fault, 0u, tag) == 0) fault[1] = index;
    return 0;
}
