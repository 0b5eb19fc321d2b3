// The kernels are methods of Thread, so that the prelude's macros can name its fields.
struct Thread {
    sycl::nd_item<1> item;
    u128 *unused_scratch;

    $KERNELS
};

}

#ifndef ENTRY
#define ENTRY evaluate
#endif

// Evaluates the expression, waits for that, and returns false if an index was out of range. Arrays
// are row-major, in memory that the queue's device can reach, and aligned to 16 bytes.
//
$PARAMETER_NOTES
extern "C" bool ENTRY(
    sycl::queue &queue,
    $PARAMETERS)
{
    Sequence sequence(queue);
    u64 *const fault = $FAULT;
    $EACH_BUFFER{TYPE *const NAME = sequence.allocate<TYPE>(COUNT);}
    $LAUNCHES
    return sequence.finish(fault);
}
