"""`tf.test.Benchmark`."""

import statistics
import time
from collections.abc import Mapping
from typing import Any


class Benchmark:
    """The base of benchmarks, which print their results."""

    def report_benchmark(
        self,
        iters: int | None = None,
        cpu_time: float | None = None,
        wall_time: float | None = None,
        throughput: float | None = None,
        extras: Mapping[str, Any] | None = None,
        name: str | None = None,
        metrics: Any = None,
    ) -> None:
        """Print the figures that are given."""
        figures = {"iters": iters, "cpu_time": cpu_time, "wall_time": wall_time, "throughput": throughput}
        figures |= {"metrics": metrics, **(extras or {})}
        shown = ", ".join(f"{key}={value}" for key, value in figures.items() if value is not None)
        print(f"{name or type(self).__name__}: {shown}")

    def run_op_benchmark(
        self,
        sess: Any,
        op_or_tensor: Any,
        feed_dict: Any = None,
        burn_iters: int = 2,
        min_iters: int = 10,
        store_trace: bool = False,
        store_memory_usage: bool = True,
        name: str | None = None,
        extras: Mapping[str, Any] | None = None,
        mbs: float = 0,
    ) -> dict[str, Any]:
        """Report and return the median time of a run. No trace or use of memory is stored."""
        seconds = []
        for _ in range(burn_iters + min_iters):
            start = time.perf_counter()
            sess.run(op_or_tensor, feed_dict)
            seconds.append(time.perf_counter() - start)
        median = statistics.median(seconds[burn_iters:])
        result: dict[str, Any] = {"iters": min_iters, "wall_time": median, "throughput": mbs / median}
        result |= {"extras": dict(extras or {}), "name": name}
        self.report_benchmark(**result)
        return result
