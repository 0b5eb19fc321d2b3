// As checked_index in lookup.h, for an index that is known to be in range. It is bounded all the same, since a
// position that a guard rules out may have any index.
FUNCTION i64 known_index(u64 index, bool is_signed, u64 length) {
    const u64 from_start = is_signed && (i64)index < 0 ? index + length : index;
    return from_start < length ? from_start : 0;
}
