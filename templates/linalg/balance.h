// Osborne's balancing: finds the powers of two d for which each row of a[i][j] · d[j] / d[i] is about as large as its
// column. That matrix has the same eigenvalues, and rounding disturbs them far less. A thread takes a matrix.
#define MAX_SWEEPS 64

KERNEL void GROUP_OF(THREADS) balance(GLOBAL real_t *all_scales, GLOBAL const T *matrices, SIZES) {
    AWAIT_EARLIER_LAUNCHES;
    FIND_JOB;
    if (!has_job) return;
    GLOBAL const T *const a = matrices + matrix * rows * rows;
    GLOBAL real_t *const scales = all_scales + matrix * rows;
    const real_t least = unit_of(sqrt(2 * TINY));
    for (u32 i = 0; i < rows; i++) scales[i] = 1;
    bool has_changed = true;
    for (u32 sweep = 0; sweep < MAX_SWEEPS && has_changed; sweep++) {
        has_changed = false;
        for (u32 i = 0; i < rows; i++) {
            // Scaling can harm the eigenvectors. So only the largest elements count, and the diagonal is among them.
            real_t across = 0, down = 0;
            for (u32 j = 0; j < rows; j++) {
                across = fmax(across, size_of(a[(u64)i * rows + j]) * (scales[j] / scales[i]));
                down = fmax(down, size_of(a[(u64)j * rows + i]) * (scales[i] / scales[j]));
            }
            const real_t wanted = scales[i] * unit_of(sqrt(2 * across) / sqrt(down));
            const real_t factor = fmin(fmax(wanted, least), 1 / least) / scales[i];
            if (across > 0 && down > 0 && across / factor + down * factor < (across + down) / 16 * 15) {
                scales[i] *= factor;
                has_changed = true;
            }
        }
    }
}
