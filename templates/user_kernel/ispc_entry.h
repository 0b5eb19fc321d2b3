// Runs the threads. If an index is out of range, its thread stops, and this returns false.
//
$PARAMETER_NOTES
export uniform bool $NAME(
    $PARAMETERS)
{
    uniform u64 fault[2] = { 0, 0 };
    // A foreach counts in 32 bits.
    for (uniform u64 first = 0; first < threads; first += 1 << 30) {
        foreach (lane = 0 ... (uniform int)min(threads - first, (uniform u64)1 << 30)) {
            $RUN{first + lane};
        }
    }
    return fault[0] == 0;
}
