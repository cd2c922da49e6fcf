"""Stopping at once on a signal or a closed pipe, with no unfinished file left behind."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

_ENDINGS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGXCPU", "SIGPIPE")

postponed = threading.RLock()
"""Holding this delays the signal handler. The handler takes it and never releases it."""
before_stopping: list[Callable[[], None]] = []
before_creating: list[Callable[[str], None]] = []
"""Each is told the path of an unfinished file, just before that is made."""
_unfinished: set[str] = set()


def stop_on_signals() -> None:
    """Install the handlers, except for signals that the parent (nohup, say) has us ignore."""
    for number in signal.Signals:
        # Python itself ignores SIGPIPE, so that says nothing of the parent.
        ignored = signal.getsignal(number) == signal.SIG_IGN and number.name != "SIGPIPE"
        if number.name in _ENDINGS and not ignored:
            signal.signal(number, _stop)


def leave_to_parent() -> None:
    """Ignore signals in a worker. A terminal signals the whole group, but the parent ends us."""
    for name in _ENDINGS:
        signal.signal(signal.Signals[name], signal.SIG_IGN)


def abandon() -> NoReturn:
    """End a worker process, from any of its threads."""
    with postponed:
        _remove_unfinished()
        os._exit(1)


def _remove_unfinished() -> None:
    for path in _unfinished:
        with suppress(OSError):
            os.unlink(path)


def _stop(number: int, frame: object) -> None:
    """Die of the signal itself: that waits for no thread, and tells a shell to end its loop."""
    with postponed:
        _remove_unfinished()
        for action in before_stopping:
            action()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
        os._exit(128 + number)  # Process 1 of a container is deaf to default signals.


@contextmanager
def unfinished_file(path: str, mode: int) -> Iterator[int]:
    """The descriptor of a new file, whose name is removed when the block or the process ends."""
    with postponed:
        for listener in before_creating:
            listener(path)
        file = open(path, "xb+", 0, opener=lambda name, flags: os.open(name, flags, mode))  # noqa: SIM115
        _unfinished.add(path)
    try:
        with file:
            yield file.fileno()
    finally:
        with postponed, suppress(FileNotFoundError):
            _unfinished.remove(path)
            os.unlink(path)
