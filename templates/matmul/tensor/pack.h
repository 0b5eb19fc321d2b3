// Copies factors to `partials`, in rows that the tensor cores can address, and in PIECES.
// A group takes a square of SQUARE by SQUARE elements. A side IS_TURNED if its factor's own neighbours lie
// down the copy's columns.
KERNEL void GROUP_OF(THREADS) $NAME(
    $PARAMETERS)
{
    const u32 per_thread = SQUARE * SQUARE / THREADS, apart = THREADS / SQUARE;
    const u32 near = LOCAL_ID % SQUARE, far = LOCAL_ID / SQUARE;
    index_t square = GROUP_ID;
    AWAIT_EARLIER_LAUNCHES;
    $SQUARES
}
