{
    const index_t step = turn - $LAG;
    $PACKET packet = {0};
    if ($HAS_HALO ? IS_NEEDED(step, across) : IS_OWN_ROW(step)) {
#if $IS_SAVED
        const index_t own_step = step - SLICES_BEFORE, thread = across / WIDTH;
        const index_t whole_threads = OWN_COLUMNS(step) / WIDTH;
        if (own_step >= own_steps || thread - COLUMNS_BEFORE / WIDTH >= whole_threads) {
            const index_t place = thread < COLUMNS_BEFORE / WIDTH ? thread : thread - whole_threads;
            const index_t slot = own_step < own_steps ? HALO_SLICES * THREADS + own_step * HALO_THREADS + place :
                (step < SLICES_BEFORE ? step : step - own_steps) * THREADS + thread;
            packet.bits = *(GLOBAL const $WORD *)SAVED($SAVED_INDEX, slot);
#ifdef prefetch_line
            const index_t ahead = slot + PREFETCH_STEPS * (own_step < own_steps ? HALO_THREADS : THREADS);
            if (ahead < HALO_LENGTH) prefetch_line(SAVED($SAVED_INDEX, ahead));
#endif
        } else
#endif
        {
            $MOVE
#ifdef prefetch_line
            // A turn is too short to hide the wait for memory.
            const index_t ahead = line + first + PREFETCH_STEPS * (RANK == 1 ? TILE_COLUMNS : $BLOCK{slice_pitch});
            if ((is_wanted[0] | is_wanted[WIDTH - 1]) && ahead < $BLOCK{end}) prefetch_line($BLOCK + ahead);
#endif
        }
    }
    #pragma unroll
    for (int lane = 0; lane < WIDTH; lane++) {
        $OWN{lane} = packet.lane[lane];
        AFTER_COPY;
    }
}
