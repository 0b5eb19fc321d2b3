}

// Runs the threads, and waits for them. If an index is out of range, its thread stops, and this
// returns false. Arrays are in memory that the queue's device can reach.
//
$PARAMETER_NOTES
extern "C" bool $NAME(
    sycl::queue &queue,
    $PARAMETERS)
{
    Sequence sequence(queue);
    u64 *const fault = sequence.new_fault_buffer();
    sequence.submit([&](sycl::handler &handler) {
        handler.parallel_for(sycl::range<1>(threads), [=](sycl::id<1> thread) {
            $RUN{thread[0]};
        });
    });
    return sequence.finish(fault);
}

// Runs the same threads in SYCL's hierarchical form.
extern "C" bool $NAME{_hierarchical}(
    sycl::queue &queue,
    $PARAMETERS)
{
    Sequence sequence(queue);
    u64 *const fault = sequence.new_fault_buffer();
    const size_t most = queue.get_device().get_info<sycl::info::device::max_work_group_size>();
    const sycl::range<1> group_size(std::min<size_t>(most, 128)), groups((threads + group_size[0] - 1) / group_size[0]);
    sequence.submit([&](sycl::handler &handler) {
        handler.parallel_for_work_group(groups, group_size, [=](sycl::group<1> group) {
            group.parallel_for_work_item([&](sycl::h_item<1> item) {
                const u64 thread = item.get_global_id(0);
                if (thread < threads) $RUN{thread};
            });
        });
    });
    return sequence.finish(fault);
}
