"""Frames on threads, with results in order and memory bounded."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Generic, TypeVar

from twopart.cores import available_cores

if TYPE_CHECKING:
    from concurrent.futures import Future

_Result = TypeVar("_Result")
_BYTES_AT_WORK = 64 << 20
"""The most bytes being coded at once, however many cores there are. Two frames always may be."""
_this_thread = threading.local()


def _is_exiting() -> bool:
    """Whether this is an exit handler or a finaliser: a thread started now might be cut off."""
    main = threading.main_thread()
    return threading.get_ident() == main.ident and not main.is_alive()


class Workers(Generic[_Result]):
    """Runs jobs in the order given, so a job may wait for an earlier one but not for a later.

    A thread ends as soon as no job is waiting. So none is left for the interpreter to wait for, or
    for a fork to lose, and jobs still run at exit, when the standard library's pool refuses them.
    """

    def __init__(self, threads: int | None) -> None:
        self._threads = threads
        self._lock = threading.Lock()
        self._running = 0
        self._waiting: deque[tuple[Callable[[], _Result], Future[_Result]]] = deque()
        self._pending: deque[tuple[Future[_Result], int]] = deque()
        self._held = 0

    @property
    def is_own_thread(self) -> bool:
        """Whether the caller runs on one of these threads, and so must not wait for them."""
        return getattr(_this_thread, "workers", None) is self

    def _serve(self) -> None:
        _this_thread.workers = self
        self._work()

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._waiting:
                    self._running -= 1
                    return
                job, future = self._waiting.popleft()
            try:
                future.set_result(job())
            except BaseException as error:
                future.set_exception(error)

    def submit(self, job: Callable[[], _Result], size: int, last: bool) -> Iterator[_Result]:
        """Start a job on `size` bytes, and yield the results that must be taken before the next."""
        threads = 1 if last and not self._pending else self._threads or available_cores()
        if threads == 1 or _is_exiting():
            yield from self.drain()
            yield job()
            return
        threads = min(threads, max(2, _BYTES_AT_WORK // max(size, 1)))
        self._start(job, size, threads)
        while self._full(threads) or (last and self._pending):
            yield self._oldest()

    def _start(self, job: Callable[[], _Result], size: int, threads: int) -> None:
        from concurrent.futures import Future  # It is slow to import, and one frame needs none.

        future: Future[_Result] = Future()
        self._pending.append((future, size))
        self._held += size
        with self._lock:
            self._waiting.append((job, future))
            if self._running >= threads:
                return
            self._running += 1
        try:
            threading.Thread(target=self._serve, name="twopart", daemon=False).start()
        except RuntimeError:  # No thread can be started: at the system's limit, or near exit.
            self._work()

    def _full(self, threads: int) -> bool:
        waiting = len(self._pending)
        return waiting > 2 * threads or (waiting > 2 and self._held > _BYTES_AT_WORK)

    def _oldest(self) -> _Result:
        future, size = self._pending.popleft()
        self._held -= size
        return future.result()

    def drain(self) -> Iterator[_Result]:
        while self._pending:
            yield self._oldest()

    def close(self) -> None:
        """Drop the jobs not yet started. Does not wait for others, so an interrupt is prompt."""
        with self._lock:
            self._waiting.clear()


def in_order(
    jobs: Iterable[tuple[Callable[[], _Result], int, bool]], threads: int | None
) -> Iterator[_Result]:
    """The results of jobs given as `Workers.submit` takes them.

    If `jobs` itself fails, the results of the earlier jobs come first, as they do on one thread.
    """
    workers: Workers[_Result] = Workers(threads)
    remaining = iter(jobs)
    try:
        while True:
            try:
                job = next(remaining, None)
            except Exception:
                yield from workers.drain()
                raise
            if job is None:
                break
            yield from workers.submit(*job)
        yield from workers.drain()
    finally:
        workers.close()
