// ISPC has no $FUNCTION, so each lane calls C's.
extern "C" uniform $TYPE $SYMBOL($EACH{uniform TYPE NAME});
FUNCTION $TYPE lanes_$FUNCTION($EACH{TYPE NAME}) {
    $TYPE result;
    foreach_active (lane) {
        result = $SYMBOL($LANES);
    }
    return result;
}
