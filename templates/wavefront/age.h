#pragma unroll
for (int cell = ($DEPTH - 1) * $ROWS * $COLUMNS - 1; cell >= 0; cell--) {
    const int age = cell / ($ROWS * $COLUMNS), down = cell / $COLUMNS % $ROWS, across = cell % $COLUMNS;
    $LEVEL[age + 1][down][across] = $LEVEL[age][down][across];
    AFTER_COPY;
}
