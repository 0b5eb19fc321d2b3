// Finds the eigenvalues of diag(poles) + rho · weights · weightsᵀ. One lies after each pole that has a weight, where
// 1 + rho · Σ weight² / (pole - x) rises through zero. A team takes one of them.
//
// Each is stored as the nearer pole and an offset from it, since the eigenvectors need that offset to full precision.
// Bisecting its bits gives that in a fixed number of steps.
KERNEL void GROUP_OF(THREADS) secular(
    GLOBAL T *origins,
    GLOBAL T *offsets,
    GLOBAL const T *all_poles,
    GLOBAL const T *all_weights,
    GLOBAL const T *rhos,
    SIZES)
{
    AWAIT_EARLIER_LAUNCHES;
    LOCAL(T, cells, [TEAMS][SUM_CELLS]);
    FIND_JOB;
    GLOBAL const T *const poles = all_poles + matrix * rows, *const weights = all_weights + matrix * rows;
    const T rho = rhos[matrix];
    const bool is_live = weights[tile] != 0;
    u32 next = tile + 1;
    while (is_live && next < rows && weights[next] == 0) next++;
    const bool is_last = next >= rows;
    // The squares of the weights add up to 2, which bounds the last eigenvalue.
    T origin = poles[tile], sign = 1;
    bits_t low = 0, high = TO_BITS(is_last ? 3 * rho : (poles[next] - origin) / 2);
    #pragma unroll 1
    for (u32 halving = 0; halving < 8 * sizeof(T); halving++) {
        // The first test is halfway between the poles, and tells which is nearer.
        const bits_t middle = halving == 0 ? high : low + (high - low + 1) / 2;
        const T offset = sign * FROM_BITS(middle);
        T sum = 0;
        for (u32 i = LINE; is_live && i < rows; i += LINES)
            sum += weights[i] == 0 ? 0 : weights[i] * (weights[i] / (poles[i] - origin - offset));
        const bool is_past = sign * (1 + rho * sum_over_team(sum, cells[TEAM])) >= 0;
        if (halving == 0) {
            if (is_live && !is_past && !is_last) origin = poles[next], sign = -1;
        } else if (is_past) {
            high = middle;
        } else {
            low = middle;
        }
    }
    if (has_job && LINE == 0) {
        origins[job] = origin;
        offsets[job] = is_live ? sign * FROM_BITS(high) : 0;
    }
}
