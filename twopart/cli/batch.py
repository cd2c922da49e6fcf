"""Runs a job on each file, in parallel where that gives the same result as in turn."""

import gc
import os
import stat
import sys
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial

import click

from twopart.cli.failures import attempt
from twopart.cli.names import PIPE, RAW_SUFFIX, SUFFIX, suffix_of
from twopart.cli.passes import size_in_index
from twopart.cli.terminal import note
from twopart.errors import TwopartError
from twopart.options import DEFAULT_FRAME_SIZE

Job = Callable[[str, int | None], object]
"""Takes a file's name, and the threads that it may use."""


def for_each(
    files: Sequence[str], job: Job, threads: int | None = 1, *, compressed: bool = False
) -> None:
    """Run `job` on each file, or on stdin if none is named. A failure does not stop the rest."""
    _mention_namesake(files)
    if not files and sys.stdin and sys.stdin.isatty():
        raise click.UsageError("name a FILE, or pipe data in")

    def run(name: str, threads: int | None = threads) -> bool:
        return attempt(partial(job, name, threads), name)

    # The first file imports the models once for all the workers.
    first, *rest = files or [PIPE]
    succeeded = [run(first)]
    if rest:
        # The collector never writes to frozen objects, so forked workers share their pages.
        gc.freeze()
        gc.enable()
    if len(rest) > 1 and (cores := _cores(threads)) > 1:
        succeeded += _side_by_side(rest, run, cores, compressed)
    else:
        succeeded += map(run, rest)
    if not all(succeeded):
        sys.exit(1)


def _mention_namesake(files: Sequence[str]) -> None:
    """A command with no FILE waits on stdin, which puzzles whoever meant a file of its name."""
    context = click.get_current_context()
    word = context.parent and context.parent.invoked_subcommand
    if word and not files and os.path.isfile(word):
        note(f"twopart: {word} is taken as a command; for the file of that name, write ./{word}")


def _cores(threads: int | None) -> int:
    from twopart.cores import available_cores

    return min(threads or available_cores(), available_cores())


def _side_by_side(
    files: Sequence[str], run: Callable[..., bool], cores: int, compressed: bool
) -> list[bool]:
    from twopart.cli.pool import Pool

    with Pool(cores, files, partial(run, threads=1), run) as pool:
        for number, name in enumerate(files):
            if claim := _claim(name, compressed):
                pool.submit(number, *claim)
            else:
                pool.run_alone(number)
        pool.drain()
    return pool.outcomes


def _claim(name: str, compressed: bool) -> tuple[int, set[Hashable]] | None:
    """The size of a file's data and what its job may touch; None if it is not for a worker.

    A file of several frames has threads of its own, and a stream can be read only once.
    """
    with suppress(OSError, TwopartError):  # The job meets the same error, and reports it.
        status = os.stat(name)
        if name == PIPE or not stat.S_ISREG(status.st_mode):
            return None
        size = max(status.st_size, size_in_index(name) if compressed else 0)
        if size <= DEFAULT_FRAME_SIZE:
            paths = [name, os.path.realpath(name)] if os.path.islink(name) else [name]
            return size, {(status.st_dev, status.st_ino), *map(_stem_key, paths)}
    return None


def _stem_key(path: str) -> Hashable:
    """A key that a file shares with any output that is named after it."""
    folder, name = os.path.split(path)
    while suffix_of(name) in (SUFFIX, RAW_SUFFIX):
        name = os.path.splitext(name)[0]
    status = os.stat(folder or os.curdir)
    return status.st_dev, status.st_ino, name.casefold()
