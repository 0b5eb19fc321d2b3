// ISPC indexes in 32 bits. Quotients and looked-up indices go through SCATTERED, which prelude/ispc.h explains.
#define index_t u32
#define MUL_HIGH mul_high_u32
#undef DIVIDE
#define DIVIDE(n, multiplier, shift) SCATTERED((MUL_HIGH(n, multiplier) + (n)) >> (shift))
#define checked_index(index, is_signed, length, matters, tag, fault) \
    SCATTERED((u32)checked_index(index, is_signed, length, matters, tag, fault))
