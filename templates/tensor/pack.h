// Copies factors to `partials`, in rows that the tensor cores can address, and in PIECES.
// A group takes a square of SQUARE by SQUARE elements. For each side, LEFT_ and RIGHT_:
//
// IS_DEEP         whether the copy's rows lie along the sums
// IS_TURNED       whether the factor's own neighbours lie the other way
KERNEL void GROUP_OF(THREADS) $NAME(
    $PARAMETERS)
{
    const u32 turns = SQUARE * SQUARE / THREADS, apart = THREADS / SQUARE;
    const u32 near = LOCAL_ID % SQUARE, far = LOCAL_ID / SQUARE;
    index_t square = GROUP_ID;
    AWAIT_EARLIER_LAUNCHES;
    $SQUARES
}
