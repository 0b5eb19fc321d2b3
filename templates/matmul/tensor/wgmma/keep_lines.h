// Computes the parts of a prologue's addresses that stay the same for the whole job.
$DECLARE_PARTS
#pragma unroll
for (u32 packet = 0; packet < $PACKETS; packet++) {
    $FIND_PACKET
    $KEEP_PARTS
}
