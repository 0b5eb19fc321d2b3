// ISPC lacks $FUNCTION, or has a less exact one, so each lane calls C's. Since 1.25, ISPC defines more and more
// of these names, and an `extern "C"` function may not share one. An extra parameter, which C ignores, makes
// this declaration a distinct overload.
#if ISPC_MAJOR_VERSION > 1 || ISPC_MINOR_VERSION >= 25
__attribute__((unmangled)) __attribute__((cdecl)) unmasked
#else
extern "C"
#endif
uniform $TYPE $SYMBOL($EACH{uniform TYPE NAME}, uniform int ignored);
FUNCTION $TYPE lanes_$FUNCTION($EACH{TYPE NAME}) {
    $TYPE result;
    foreach_active (lane) {
        result = $SYMBOL($LANES, 0);
    }
    return result;
}
