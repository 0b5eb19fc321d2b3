// Adds a block's state to a pairwise merge, in which level n holds the state of 2^n blocks, or nothing.
FUNCTION void push_$REDUCER(varying $REDUCER levels[], uniform int block, $REDUCER state) {
    uniform int level = 0;
    for (; (block >> level & 1) != 0; level++) state = merge_$REDUCER(levels[level], state);
    levels[level] = state;
}

// Merges the first `blocks` blocks in front of `state`, from the innermost level out, as reduce/scan.h
// explains.
FUNCTION $REDUCER total_$REDUCER(varying $REDUCER levels[], uniform int blocks, $REDUCER state) {
    for (uniform int level = 0; blocks >> level != 0; level++) {
        if ((blocks >> level & 1) != 0) state = merge_$REDUCER(levels[level], state);
    }
    return state;
}

// Merges the states of all lanes, and gives each lane the result.
FUNCTION $REDUCER merge_lanes_$REDUCER($REDUCER state) {
    uniform $REDUCER lanes[programCount];
    for (uniform int apart = 1; apart < programCount; apart *= 2) {
        lanes[programIndex] = state;
        const $REDUCER other = lanes[programIndex ^ apart];
        state = merge_$REDUCER(state, other);
    }
    return state;
}
