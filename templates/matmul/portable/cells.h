// For matrix products. A panel holds a cell for each line of a factor (a row of the LEFT, a column of
// the RIGHT) at each step along the sums. A pack is PACK neighbouring cells.
#define CELL(SIDE, line, step) ((step) * SIDE##_LINES + (step) / SIDE##_WIDTH * SIDE##_SKEW + (line))
#define PACK_AT(cell) (*(IN_LOCAL u128 *)(cell))
// The place in the tile of one of a thread's own lines. Its packs lie apart, so that a warp's are neighbours.
#define SPREAD(own, member, members) (((own) / PACK * (members) + (member)) * PACK + (own) % PACK)
