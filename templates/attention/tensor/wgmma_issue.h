asm volatile("wgmma.mma_async.sync.aligned.m64n$COLUMNS" "k16.f32.$TYPE.$TYPE { $SUMS }, $OPERANDS, 1, 1, $IS_TRANSPOSED;"
    : $BINDINGS
    : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right), "n"((u32)adds));
