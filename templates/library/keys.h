// Keys: unsigned integers that are ordered as their elements are. All NaNs share the greatest.
typedef $TYPE Element;
typedef $KEY Key;
#define ALL_BITS ((Key)$ALL)
#define SIGN_BIT ((Key)$SIGN)
#define INFINITE_BITS ((Key)$INFINITE)
#define FRACTION_BITS $FRACTION_BITS
#define IS_FLOAT (FRACTION_BITS > 0)
#define RADIX 256

// Declares the group's `row`, its `span` of that row, and the positions from `first` to `end` that the span has.
#define FIND_SPAN \
    const index_t row = GROUP_ID / span_count, span = GROUP_ID - row * span_count; \
    const index_t first = row * row_length + span * span_length; \
    const index_t end = min(first + span_length, (row + 1) * row_length)

FUNCTION Key bits_of(Element x) {
    return (Key)$TO_BITS(x) & ALL_BITS;
}

FUNCTION Element from_bits(Key bits) {
    return $FROM_BITS(bits);
}

// Here -0 is just below 0.
FUNCTION Key total_key_of(Element x) {
    const Key bits = bits_of(x);
#if IS_FLOAT
    return (bits & ~SIGN_BIT) > INFINITE_BITS ? ALL_BITS : bits ^ (bits >= SIGN_BIT ? ALL_BITS : SIGN_BIT);
#else
    return bits ^ SIGN_BIT;
#endif
}

// The inverse. Any key below that of the least element gives that one.
FUNCTION Element element_of(Key key) {
#if IS_FLOAT
    return from_bits(key >= SIGN_BIT ? key ^ SIGN_BIT : SIGN_BIT | min(SIGN_BIT - key - 1, INFINITE_BITS));
#else
    return from_bits(key ^ SIGN_BIT);
#endif
}

// Here -0 equals 0.
FUNCTION Key key_of(Element x, bool is_descending) {
#if WARP_SIZE && FRACTION_BITS == 23
    // On NVIDIA's GPUs, adding 0 turns -0 into 0, and every NaN into 0x7fffffff.
    PTX("add.f32 %0, %0, 0f00000000;" : "+f"(x));
    const u32 bits = f32_to_bits(x);
    const Key key = bits ^ ((i32)bits >> 31 | SIGN_BIT);
#else
    const Key key = total_key_of(IS_FLOAT && bits_of(x) == SIGN_BIT ? from_bits(0) : x);
#endif
    return key ^ (is_descending ? ALL_BITS : 0);
}
