"""Frames on threads, with results in order and memory bounded."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

_Result = TypeVar("_Result")
_BYTES_AT_WORK = 64 << 20
"""Frames being coded hold no more than this, however many cores there are; two may always be."""


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers(Generic[_Result]):
    """Threads start at the first job that is not also the last, and end with this object's use.

    So a small input never pays for a thread, and no pool is left to be inherited through fork.
    """

    def __init__(self, threads: int | None) -> None:
        self._threads = threads
        self._pool: ThreadPoolExecutor | None = None
        self._pending: deque[tuple[Future[_Result], int]] = deque()
        self._held = 0

    def submit(self, job: Callable[[], _Result], size: int, last: bool) -> Iterator[_Result]:
        """Start a job on `size` bytes, and yield the results that must be taken before the next."""
        if self._pool is None:
            threads = 1 if last else self._threads or available_cores()
            if threads == 1:
                yield job()
                return
            self._threads = min(threads, max(2, _BYTES_AT_WORK // max(size, 1)))
            self._pool = ThreadPoolExecutor(self._threads, "twopart")
        self._pending.append((self._pool.submit(job), size))
        self._held += size
        while self._full() or (last and self._pending):
            future, size = self._pending.popleft()
            self._held -= size
            yield future.result()

    def _full(self) -> bool:
        waiting = len(self._pending)
        return waiting > 2 * (self._threads or 1) or (waiting > 2 and self._held > _BYTES_AT_WORK)

    def drain(self) -> Iterator[_Result]:
        while self._pending:
            yield self._pending.popleft()[0].result()

    def close(self) -> None:
        """Does not wait for running jobs, so that an interrupt is prompt."""
        if self._pool is not None:
            # Newest first: a job that has started may be waiting for those before it.
            for future, _ in reversed(self._pending):
                if not future.cancel():
                    break
            self._pool.shutdown(wait=False)


def in_order(
    jobs: Iterable[tuple[Callable[[], _Result], int, bool]], threads: int | None
) -> Iterator[_Result]:
    """The results of jobs given as `Workers.submit` takes them."""
    workers: Workers[_Result] = Workers(threads)
    try:
        for job in jobs:
            yield from workers.submit(*job)
        yield from workers.drain()
    finally:
        workers.close()
