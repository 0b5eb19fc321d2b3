sequence.submit([&](sycl::handler &handler) {
    const sycl::local_accessor<u128> scratch($SCRATCH_LENGTH, handler);
    handler.parallel_for(sycl::nd_range<1>($THREADS, $GROUP_SIZE), [=](sycl::nd_item<1> item) {
        Thread{item, &scratch[0]}.$NAME($ARGUMENTS);
    });
});
