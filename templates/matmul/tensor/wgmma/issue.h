// Issues one wgmma instruction, for 64 rows of the tile and STEP terms.
asm volatile("wgmma.mma_async.sync.aligned.$SHAPE.f32.$TYPE.$TYPE "
    "{ $SUMS }, $LEFT, $RIGHT, $ADDS, 1, 1$TRANSPOSES;"
    : $BINDINGS
    : "l"(DESCRIBE(LEFT, panels, $LEFT_PIECE, warp / 4 * 64, $TERM)),
      "l"(DESCRIBE(RIGHT, panels, $RIGHT_PIECE, 0, $TERM)));
