"""The timing that the scripts of `tables.rs` share."""

import math
import statistics
import time
from collections.abc import Callable
from typing import Any

BATCHES, BATCH_SECONDS = 9, 0.02
Work = Callable[[], Any]


def median_seconds(work: Work, finish: Work) -> float:
    """`finish` waits for the device."""

    def seconds(calls: int) -> float:
        finish()
        start = time.perf_counter()
        for _ in range(calls):
            work()
        finish()
        return (time.perf_counter() - start) / calls

    seconds(2)
    calls = math.ceil(BATCH_SECONDS / seconds(2))
    return statistics.median(seconds(calls) for _ in range(BATCHES))
