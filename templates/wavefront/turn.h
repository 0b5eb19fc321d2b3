$LOAD
$SWEEPS
$STORE
// Other threads may still be reading what the last turn shared.
BARRIER;
$PUBLISH
BARRIER;
$ADVANCE
