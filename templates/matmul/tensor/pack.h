// Copies operands to `partials`, cut into PIECES and in rows that the tensor cores can address. A group takes a
// square of SQUARE by SQUARE elements. An operand IS_TRANSPOSED if it is contiguous down the copy's columns.
KERNEL void GROUP_OF(THREADS) $NAME(
    $PARAMETERS)
{
    const u32 per_thread = SQUARE * SQUARE / THREADS, apart = THREADS / SQUARE;
    const u32 near = LOCAL_ID % SQUARE, far = LOCAL_ID / SQUARE;
    index_t square = GROUP_ID;
    AWAIT_EARLIER_LAUNCHES;
    $SQUARES
}
