// Moves the wanted lanes of `packet`, at once if they are all wanted, and lie side by side at an aligned address.
const index_t slice = SLICE(step), first = COLUMN(step, across) / $SPACING{2};
const index_t line = slice / $SPACING{0} * $BLOCK{slice_pitch} + row / $SPACING{1} * $BLOCK{row_pitch};
bool is_wanted[WIDTH];
bool is_packet = $SPACING{2} == 1 && (line + first) % WIDTH == 0 && (is_interior || first + WIDTH <= columns);
#pragma unroll
for (int lane = 0; lane < WIDTH; lane++) {
    const index_t column = COLUMN(step, across + lane);
    is_wanted[lane] = $IS_WANTED{slice, row, column, lane};
    is_packet &= is_wanted[lane];
}
if (is_packet) {
    $MOVE_PACKET{line + first}
} else {
    #pragma unroll
    for (int lane = 0; lane < WIDTH; lane++) {
        if (is_wanted[lane]) {
            const index_t address = line + COLUMN(step, across + lane) / $SPACING{2};
            $MOVE_LANE{address, lane}
            AFTER_COPY;
        }
    }
}
