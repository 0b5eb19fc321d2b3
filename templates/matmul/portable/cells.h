// Addresses in a matmul's panels. A panel holds a cell for each line of an operand (a row of the LEFT, a column
// of the RIGHT) at each step along K, the summed axis. A pack is PACK neighbouring cells.
#define CELL(SIDE, line, step) ((step) * SIDE##_LINES + (step) / SIDE##_WIDTH * SIDE##_SKEW + (line))
#define PACK_AT(cell) (*(IN_LOCAL u128 *)(cell))
// The index in the tile of a thread's line `own`. The threads' packs interleave, so that a warp reads
// neighbouring packs.
#define SPREAD(own, member, members) (((own) / PACK * (members) + (member)) * PACK + (own) % PACK)
