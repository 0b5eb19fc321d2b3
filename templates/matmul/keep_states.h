// Leaves the states of a line's part in `partials`. Each stripe but the first merges them into those that are there.
FUNCTION void keep_$STATES(GLOBAL u32 *partials, index_t index, $STATES own, u32 launch) {
    GLOBAL $STATES *const kept = (GLOBAL $STATES *)partials + index;
    if (launch > 0) own = merge_$STATES(*kept, own);
    *kept = own;
}
