"""What is said on stderr while work goes on: notes and the progress bar."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

_PATIENCE_SECONDS = 0.5
_REDRAW_SECONDS = 0.1


def _quiet() -> bool:
    return bool(click.get_current_context().params.get("quiet"))


def note(line: str) -> None:
    """A remark that `--quiet` silences."""
    if not _quiet():
        click.echo(line, err=True)


def be_terse() -> None:
    """From now on show no summary and no progress bar, as xz shows none without -v."""
    click.get_current_context().meta["terse"] = True


def _terse() -> bool:
    return "terse" in click.get_current_context().meta


def sum_up(line: str) -> None:
    """A note that reports success, which terse mode also silences."""
    if not _terse():
        note(line)


def _may_draw() -> bool:
    return sys.stderr is not None and sys.stderr.isatty() and not _quiet()


@contextmanager
def progress(label: str, position: Callable[[], int], total: int | None) -> Iterator[None]:
    """Show a terminal how many bytes are done, if the block takes long."""
    if not _may_draw() or _terse():
        yield
        return
    done = threading.Event()
    painter = threading.Thread(target=_paint, args=(label, position, total, done))
    painter.start()
    try:
        yield
    finally:
        done.set()
        painter.join()


def _paint(
    label: str, position: Callable[[], int], total: int | None, done: threading.Event
) -> None:
    if done.wait(_PATIENCE_SECONDS):
        return
    from rich import progress as bars
    from rich.console import Console

    display = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.DownloadColumn(binary_units=True),
        bars.TransferSpeedColumn(),
        bars.TimeRemainingColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )
    task = display.add_task(label, total=total, completed=position())
    with display:
        display.console.show_cursor()  # A signal leaves no time to bring it back.
        while not done.wait(_REDRAW_SECONDS):
            display.update(task, completed=position(), refresh=True)
