// Computes and stores the outputs from a result of the transform, which is never stored. It is two real results
// if TO_REAL.
FUNCTION void finish(
    const index_t place,
    const complex_t result,
    $PARAMETERS)
{
    const index_t position = place * WIDTH;
    PACKET(complex_t, 1, word_t) given;
    given.lane[0] = result;
    AFTER_COPY;
    $LOAD{position, WIDTH}
    #pragma unroll
    for (u32 lane = 0; lane < WIDTH; lane++) {
        $COMPUTE{position, WIDTH, lane}
    }
    $STORE{position, WIDTH}
}
#define write_results(place, result) finish(place, result, $ARGUMENTS)
