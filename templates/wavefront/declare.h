// The latest slices of a level, newest first: the thread's own cells, and those around them that sweeps read.
$TYPE $LEVEL[$DEPTH][$ROWS][$COLUMNS];
#pragma unroll
for (int cell = 0; cell < $DEPTH * $ROWS * $COLUMNS; cell++) {
    $LEVEL[cell / ($ROWS * $COLUMNS)][cell / $COLUMNS % $ROWS][cell % $COLUMNS] = $ZERO;
}
