"""Files in forked processes, since the search on a small file holds the GIL much of the time.

The standard library's pools fail every job when one worker dies, and leave their workers behind
when the parent is killed. Here each worker watches a pipe, the lifeline, that the parent alone
holds open. When that closes, for whatever reason, the worker removes its unfinished file and ends.
"""

import mmap
import os
import pickle
import threading
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection, Pipe, wait
from typing import NamedTuple, NoReturn, Self

from twopart.cli import signals
from twopart.cli.failures import CommandError, attempt
from twopart.cli.transcript import Transcript

_BYTES_AT_WORK = 64 << 20
"""Files that are started and not yet reported hold no more than this."""
_FILES_AHEAD = 32
"""Unreported files allowed for each worker, so that one slow file does not idle the others."""
_SLATE_BYTES = 8192
"""More than any path that the system takes."""


@dataclass
class _Task:
    name: str
    size: int
    touches: set[Hashable]
    finish: Callable[[], bool] | None = None
    """Prints the file's output, and returns whether it succeeded. None while a worker has it."""


class _Slate:
    """Memory shared with one worker, which writes there the path of its latest unfinished file."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, _SLATE_BYTES)

    def note(self, path: str) -> None:
        # The first byte is set last, so a worker that is killed here leaves no part of a path.
        name = os.fsencode(path)[: _SLATE_BYTES - 2] + b"\0"
        self._memory[0] = False
        self._memory[1 : 1 + len(name)] = name
        self._memory[0] = True

    def remove_file(self) -> None:
        if self._memory[0]:
            with suppress(OSError):
                os.unlink(self._memory[1:].partition(b"\0")[0])


class _Worker(NamedTuple):
    pid: int
    orders: Connection
    unread: Connection
    """The other end of `orders`, kept so that writing to a dead worker raises no SIGPIPE."""
    results: Connection
    slate: _Slate

    def end(self) -> int:
        """Wait for it, and return its exit code, which is minus the signal that killed it."""
        code = 0
        with suppress(ChildProcessError):  # As when SIGCHLD is ignored.
            code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        self.slate.remove_file()  # A worker that was killed could not do so itself.
        return code


class Pool:
    """Runs `in_worker` or `here` on files, given by their place in `files`; reports in order."""

    def __init__(
        self,
        cores: int,
        files: Sequence[str],
        in_worker: Callable[[str], bool],
        here: Callable[[str], bool],
    ) -> None:
        self._cores, self._files, self._in_worker, self._here = cores, files, in_worker, here
        self._idle: list[_Worker] = []
        self._workers: list[_Worker] = []
        self._busy: dict[Connection, tuple[_Worker, _Task]] = {}
        self._pending: deque[_Task] = deque()
        self._touched: set[Hashable] = set()
        self._held = 0
        self.outcomes: list[bool] = []

    def __enter__(self) -> Self:
        self._watched, self._lifeline = Pipe(duplex=False)
        signals.before_stopping.append(self._end_workers)
        return self

    def __exit__(self, *_: object) -> None:
        with signals.postponed:
            self._end_workers()
            signals.before_stopping.remove(self._end_workers)

    def _end_workers(self) -> None:
        self._lifeline.close()
        for worker in self._workers:
            worker.end()

    def submit(self, number: int, size: int, touches: set[Hashable]) -> None:
        """Start a file, once no earlier one that `touches` the same things is under way."""
        while self._pending and (
            len(self._busy) >= self._cores
            or len(self._pending) >= _FILES_AHEAD * self._cores
            or self._held + size > _BYTES_AT_WORK
            or not touches.isdisjoint(self._touched)
        ):
            self._collect()
        try:
            worker = self._idle.pop() if self._idle else self._fork()
        except OSError:  # At the system's limit of processes, descriptors or memory.
            self._cores = max(len(self._busy), 1)
            return self.run_alone(number)
        task = _Task(self._files[number], size, touches)
        worker.orders.send(number)
        self._busy[worker.results] = worker, task
        self._pending.append(task)
        self._touched |= touches
        self._held += size

    def run_alone(self, number: int) -> None:
        """Run a file in this process, after all the earlier ones."""
        self.drain()
        self.outcomes.append(self._here(self._files[number]))

    def drain(self) -> None:
        while self._pending:
            self._collect()

    def _collect(self) -> None:
        """Wait for a worker, then report each file whose turn has come."""
        ready = wait(list(self._busy))
        for results in [each for each in self._busy if each in ready]:
            worker, task = self._busy.pop(results)
            task.finish = self._receive(worker, task)
        while self._pending and (finish := self._pending[0].finish):
            task = self._pending.popleft()
            self._touched -= task.touches
            self._held -= task.size
            self.outcomes.append(finish())

    def _receive(self, worker: _Worker, task: _Task) -> Callable[[], bool]:
        name = task.name  # A closure over the task would make a cycle, and keep its data alive.
        try:
            # A connection's own `recv` copies long data several times.
            with open(worker.results.fileno(), "rb", closefd=False) as results:
                transcript: Transcript | None = pickle.load(results)
        except (EOFError, pickle.UnpicklingError):
            with signals.postponed:  # Blocks for good if a signal is ending the run.
                self._workers.remove(worker)
                return partial(attempt, partial(_raise_worker_died, worker.end()), name)
        self._idle.append(worker)
        if transcript is None:
            return partial(self._here, name)
        task.size += transcript.size
        self._held += transcript.size
        return lambda: attempt(transcript.replay, name) and transcript.succeeded

    def _fork(self) -> _Worker:
        (unread, orders), (results, answers) = Pipe(duplex=False), Pipe()
        slate = _Slate()
        with answers:
            with signals.postponed:
                if pid := os.fork():
                    self._workers.append(_Worker(pid, orders, unread, results, slate))
                    return self._workers[-1]
            signals.before_creating.append(slate.note)
            self._serve(unread, answers)

    def _serve(self, orders: Connection, answers: Connection) -> NoReturn:
        try:
            signals.leave_to_parent()
            self._lifeline.close()
            threading.Thread(target=self._watch).start()
            with open(answers.fileno(), "wb", closefd=False) as results:
                while True:
                    job = partial(self._in_worker, self._files[orders.recv()])
                    pickle.dump(Transcript.of(job), results)
                    results.flush()
        finally:
            signals.abandon()

    def _watch(self) -> None:
        wait([self._watched])
        signals.abandon()


def _raise_worker_died(code: int) -> None:
    how = f"was killed by signal {-code}" if code < 0 else "ended early"
    raise CommandError(f"the process that worked on it {how}")
