"""All parallel work goes through here: Python threads over code that releases the GIL.

Work is cut by the data's size, never by the number of threads, and BLAS stays on one thread, so results do
not depend on the machine's core count.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain, islice
from typing import TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_worker = threading.local()
_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_blas_users = 0


@cache
def _cores() -> int:
    import joblib  # Slow to import, but it knows containers' CPU quotas.

    return int(joblib.cpu_count())


def thread_count() -> int:
    return max(1, int(os.environ.get("SHOAL_THREADS") or _cores()))


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """The limit is process-wide, so it is lifted only when its last user leaves."""
    global _blas_users
    with _blas_lock:
        if _blas_users == 0:
            _blas_limit.enter_context(_blas().limit(limits=1))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if _blas_users == 0:
                _blas_limit.close()


@contextmanager
def in_this_thread() -> Iterator[None]:
    """For work on small arrays, which holds the GIL so much that threads would slow it."""
    was_busy, _worker.busy = getattr(_worker, "busy", False), True
    try:
        yield
    finally:
        _worker.busy = was_busy


def iterate_in_threads(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yield `work(item)` in order, holding few results at a time. Nested calls run in the calling thread."""
    rest = iter(items)
    first = list(islice(rest, 2))
    queue, threads = chain(first, rest), thread_count() if len(first) > 1 else 1
    if threads == 1 or getattr(_worker, "busy", False):
        yield from map(work, queue)
        return
    with ThreadPoolExecutor(threads, initializer=setattr, initargs=(_worker, "busy", True)) as pool:
        running: deque[Future[R]] = deque()
        for item in queue:
            running.append(pool.submit(work, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def in_threads(work: Callable[[T], R], items: Iterable[T]) -> list[R]:
    return list(iterate_in_threads(work, items))


def in_threads_if_many(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """For work that uses threads itself, which fill the cores better than a few items would."""
    return in_threads(work, items) if len(items) >= 2 * thread_count() else [work(item) for item in items]


def slices(count: int, size: int) -> list[slice]:
    """Cut `range(count)` into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
