// Shows that a device can run a kernel.
KERNEL void probe(GLOBAL unsigned *word, const unsigned value) {
    *word = value;
}
