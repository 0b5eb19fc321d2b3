// The copies have padded with zeros, since they are much quicker with no store among them. Any other number is
// stored over those zeros.
if ($PADS_WITH_OTHERS) {
    asm volatile("cp.async.wait_all;" : : : "memory");
    $PAD
}
