asm volatile("{ .reg .pred adds; setp.ne.u32 adds, $ADDS, 0; wgmma.mma_async.sync.aligned.$SHAPE.f32.$TYPE.$TYPE "
    "{ $SUMS }, $LEFT, $RIGHT, adds, 1, 1$TRANSPOSES; }"
    : $BINDINGS
    : "l"(left_panel), "l"(right_panel), "r"(adds));
