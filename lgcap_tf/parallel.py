"""Ordered work on all cores, with bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor


def map_on_all_cores[T, R](function: Callable[[T], R], items: Iterable[T], at_most: int = 64) -> Generator[R]:
    """Like `map`. Threads are enough, since TensorFlow and Pillow release the interpreter as they work."""
    workers = min((os.process_cpu_count() or 1) + 1, at_most)
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 4 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
