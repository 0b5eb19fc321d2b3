{
    const index_t step = turn - $LAG;
    if (IS_OWN_ROW(step)) {
        $PACKET packet;
        #pragma unroll
        for (int lane = 0; lane < WIDTH; lane++) {
            packet.lane[lane] = $OWN{lane};
            AFTER_COPY;
        }
        $MOVE
    }
}
