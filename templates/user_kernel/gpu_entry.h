// Launch at least `threads` threads. If an index is out of range, its thread stops, and fault[0],
// which starts as 0, changes.
//
$PARAMETER_NOTES
KERNEL void $NAME(
    $PARAMETERS,
    GLOBAL u64 *fault)
{
    const u64 thread = (u64)GROUP_ID * GROUP_SIZE + LOCAL_ID;
    if (thread < threads) $RUN{thread};
}
