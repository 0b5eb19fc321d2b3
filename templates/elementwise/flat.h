// Computes every output at every position, in one pass.
//
// WIDTH       consecutive positions per thread, moved in one access where an operand allows
// index_t     an unsigned type that holds every position and address, with its top bit to spare
// MUL_HIGH    the high half of the product of two index_t
//
// A thread loads before it stores, so an output may be one of the inputs.
KERNEL void $NAME(
    $PARAMETERS)
{
    AWAIT_EARLIER_LAUNCHES;
    const index_t first = ((index_t)GROUP_ID * GROUP_SIZE + LOCAL_ID) * WIDTH;
    if (first + WIDTH <= count) {
        $LOAD{first, WIDTH}
        #pragma unroll
        for (int lane = 0; lane < WIDTH; lane++) {
            $COMPUTE{first, WIDTH, lane}
        }
        $STORE{first, WIDTH}
    }
#if WIDTH > 1
    else {
        #pragma unroll 1
        for (index_t last = first; last < count; last++) {
            $LOAD{last, 1}
            $COMPUTE{last, 1, 0}
            $STORE{last, 1}
        }
    }
#endif
}
