// Merges the states of blocks pairwise: level n holds those of 2^n blocks, or nothing.
FUNCTION void push_$REDUCER(varying $REDUCER levels[], uniform int block, $REDUCER state) {
    uniform int level = 0;
    for (; (block >> level & 1) != 0; level++) state = merge_$REDUCER(levels[level], state);
    levels[level] = state;
}

// Puts so many blocks before a state, from the innermost level out, as fold/scan.h explains.
FUNCTION $REDUCER total_$REDUCER(varying $REDUCER levels[], uniform int blocks, $REDUCER state) {
    for (uniform int level = 0; blocks >> level != 0; level++) {
        if ((blocks >> level & 1) != 0) state = merge_$REDUCER(levels[level], state);
    }
    return state;
}

// Gives every lane the state of them all.
FUNCTION $REDUCER merge_lanes_$REDUCER($REDUCER state) {
    uniform $REDUCER lanes[programCount];
    for (uniform int apart = 1; apart < programCount; apart *= 2) {
        lanes[programIndex] = state;
        const $REDUCER other = lanes[programIndex ^ apart];
        state = merge_$REDUCER(state, other);
    }
    return state;
}
