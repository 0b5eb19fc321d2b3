// One pass along a row, in blocks of columns whose states are merged pairwise.
$EACH_REDUCTION{REDUCER FIELD_levels[32];}
for (uniform int block = 0; block < $BLOCKS; block++) {
    $EACH_REDUCTION{REDUCER FIELD = start_REDUCER();}
    const uniform int first = block * $BLOCK_LENGTH;
    const uniform int last = first + min($BLOCK_LENGTH, $LENGTH - first);
    $EACH_COLUMN{column, first, last} {
        $STEP
    }
    $PUSH
}
$FINISH
