// Lists a panel's rows with its `columns` chosen ones first. Each row that they displace goes where one of them was.
KERNEL void GROUP_OF(THREADS) permute(GLOBAL i64 *order, GLOBAL const i64 *chosen, SIZES) {
    AWAIT_EARLIER_LAUNCHES;
    LOCAL(u32, own_chosen, [LINES]);
    FIND_JOB;
    if (LINE < columns) own_chosen[LINE] = chosen[matrix * columns + LINE];
    BARRIER;
    const u32 place = tile * LINES + LINE;
    u32 row = place < columns ? own_chosen[place] : place;
    // The displaced row may have been chosen too, and then has displaced another.
    for (bool has_moved = place >= columns; has_moved;) {
        u32 displaced = row;
        for (u32 k = 0; k < columns; k++) displaced = own_chosen[k] == row ? k : displaced;
        has_moved = displaced != row;
        row = displaced;
    }
    if (has_job && place < rows) order[matrix * rows + place] = row;
}
