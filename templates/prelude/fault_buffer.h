// The first thread to meet a bad index puts its tag in fault[0], and the index in fault[1].
FUNCTION void report(GLOBAL u64 *fault, u32 tag, u64 index) {
    if (compare_and_swap((GLOBAL u32 *)fault, 0u, tag) != 0) return;
    // ISPC would warn of lanes that store together, and its host function needs only the tag.
#ifndef ISPC
    fault[1] = index;
#endif
}
