// Undoes the rotations of `deflate.h` on the rows of the eigenvectors, last one first, and returns each row to the
// place that `order` sorted it from. A thread takes a column.
KERNEL void GROUP_OF(THREADS) rotate_back(
    GLOBAL T *results,
    GLOBAL const T *vectors,
    GLOBAL const i32 *partners,
    GLOBAL const T *rotations,
    GLOBAL const i64 *order,
    SIZES)
{
    AWAIT_EARLIER_LAUNCHES;
    FIND_JOB;
    const u64 start = matrix * rows;
    // The row that the last rotation has changed, and its element.
    i32 changed = -1;
    T carried = 0;
    for (i32 row = has_job ? rows - 1 : -1; row >= 0; row--) {
        T element = row == changed ? carried : vectors[(start + row) * rows + tile];
        const i32 partner = partners[start + row];
        if (partner >= 0) {
            const T cosine = rotations[2 * (start + row)], sine = rotations[2 * (start + row) + 1];
            const T other = vectors[(start + partner) * rows + tile];
            changed = partner;
            carried = cosine * other - sine * element;
            element = sine * other + cosine * element;
        }
        results[(start + order[start + row]) * rows + tile] = element;
    }
}
