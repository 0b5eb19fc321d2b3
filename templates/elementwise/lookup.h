// Returns the index in 0..length, counting a negative one from the end. A bad index is reported if it
// `matters`, and becomes 0 so that the thread can go on.
FUNCTION i64 checked_index(u64 index, bool is_signed, u64 length, bool matters, u32 tag, GLOBAL u64 *fault) {
    const u64 from_start = is_signed && (i64)index < 0 ? index + length : index;
    if (from_start < length) return from_start;
    if (matters) report(fault, tag, index);
    return 0;
}
