#ifndef ENTRY
#define ENTRY evaluate
#endif

// Evaluates the expression, and returns false if an index was out of range. Arrays are row-major.
//
$PARAMETER_NOTES
export uniform bool ENTRY(
    $PARAMETERS)
{
    uniform u64 fault[2] = { 0, 0 };
    $EACH_BUFFER{uniform TYPE *uniform NAME = uniform new uniform TYPE[COUNT];}
    $LAUNCHES
    $EACH_BUFFER{delete[] NAME;}
    return fault[0] == 0;
}
