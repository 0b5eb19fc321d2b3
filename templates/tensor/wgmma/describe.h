const u64 $SIDE{panel} = describe<$SIDE{IS_DEEP}, $SIDE{ROWS}, $SIDE{PITCH}, sizeof(piece_t)>(
    panels + ($SIDE{BASE} + $SIDE{piece} * $SIDE{BYTES}) / 16, $SIDE{IS_LEFT} ? warp / 4 * 64 : 0, term);
