// One pass of a Fourier transform: it transforms many sequences of LENGTH elements. A team of threads keeps a
// sequence in its registers, and takes it through the stages of Stockham's method. Each stage is butterflies of one
// radix. Between stages the team exchanges its items through local memory.
//
// A long transform takes several passes, which are themselves the stages of that method, with LENGTH as the radix.
//
// TEAM, SEQUENCES        threads in a team, and teams in a group
// ITEMS                  the most elements that a thread holds
// PITCH                  cells of local memory for each sequence
// PARTS                  2 if the real and imaginary parts are exchanged one after the other, to save local memory
// HAS_EARLIER_PASSES     whether `done`, the product of the earlier passes' lengths, is more than 1
// IS_CUT_SHORT           whether only the first results of each transform are stored
// FROM_REAL, TO_REAL     whether the input or the output is real. Two neighbours then make one complex element
//
// For the input and for the output, with the prefix READ_ or WRITE_:
// IS_IN_ROWS             whether each sequence is a run. Otherwise neighbouring sequences lie side by side
// LANES                  neighbouring threads that take neighbouring sequences
#define SEQUENCE(lanes) (LOCAL_ID / ((lanes) * TEAM) * (lanes) + LOCAL_ID % (lanes))
#define MEMBER(lanes) (LOCAL_ID / (lanes) % TEAM)

// A thread makes one butterfly in each round. In the last round, some threads may have to repeat another's.
#define BUTTERFLIES(radix) (LENGTH / (radix))
#define ROUNDS(radix) ((BUTTERFLIES(radix) + TEAM - 1) / TEAM)
#define IS_OWN(radix, nth) (((nth) + 1) * TEAM <= BUTTERFLIES(radix) || (nth) * TEAM + member < BUTTERFLIES(radix))
#define BUTTERFLY(radix, nth) (IS_OWN(radix, nth) ? (nth) * TEAM + member : BUTTERFLIES(radix) - 1)
// The index in its sequence of an item that a stage has yet to take, or that the last stage has left.
#define ELEMENT(radix, item) (BUTTERFLY(radix, (item) / (radix)) + (item) % (radix) * BUTTERFLIES(radix))

#if PARTS == 1
typedef complex_t cell_t;
#define CELL_OF(z, part) (z)
#define SET_PART(z, part, cell) (z) = (cell)
#else
typedef real_t cell_t;
#define CELL_OF(z, part) ((part) ? (z).im : (z).re)
#define SET_PART(z, part, cell) if (part) (z).im = (cell); else (z).re = (cell)
#endif

KERNEL void RESIDENT_GROUPS_OF(THREADS, RESIDENT) fft(
    $PARAMETERS)
{
    AWAIT_EARLIER_LAUNCHES;
    LOCAL(cell_t, cells, [SEQUENCES * PITCH]);
    complex_t items[ITEMS];
    u32 sequence = SEQUENCE(READ_LANES), member = MEMBER(READ_LANES);
    {
        $READ
    }
    $STAGES
    {
        $WRITE
    }
}
