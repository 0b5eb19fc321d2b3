// Word `index` of the stream of Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011) for `seed`.
FUNCTION u32 philox(u64 index, u64 seed) {
    u32 a = (u32)(index >> 2), b = (u32)(index >> 34), c = 0, d = 0;
    u32 low_key = (u32)seed, high_key = (u32)(seed >> 32);
    #pragma unroll
    for (int iteration = 0; iteration < 10; iteration++) {
        // NVIDIA's compiler makes more instructions of one 64-bit product than of its two halves.
        const u32 left = a, right = c;
        a = mul_high_u32(right, 0xcd9e8d57u) ^ b ^ low_key;
        b = right * 0xcd9e8d57u;
        c = mul_high_u32(left, 0xd2511f53u) ^ d ^ high_key;
        d = left * 0xd2511f53u;
        low_key += 0x9e3779b9u;
        high_key += 0xbb67ae85u;
    }
    return index & 2 ? (index & 1 ? d : c) : (index & 1 ? b : a);
}
