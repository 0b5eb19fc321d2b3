{
    $PACKET packet = {0};
    $MOVE
    *(GLOBAL $WORD *)SAVED($SAVED_INDEX, slot) = packet.bits;
}
