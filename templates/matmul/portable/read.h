// Reads this thread's lines of one operand, at one step, from the panel into registers.
#pragma unroll
for (u32 own = 0; own < $SIDE{OWN}; own += PACK) {
    const u32 cell = CELL($SIDE, own * $SIDE{MEMBERS}, $STEP);
    $SIDE{packs}[($STEP) % 2][own / PACK].bits = PACK_AT(cells + panels + $SIDE{own} + cell);
}
