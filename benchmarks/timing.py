"""What every suite shares: best-of timing and plain tables."""

import math
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

Key = TypeVar("Key")
Cell = str | int | float | None

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30


def seconds(job: Callable[[], object]) -> float:
    """The wall time of one call."""
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def best_times(
    jobs: Mapping[Key, Callable[[], object]],
    repeats: int = 5,
    *,
    budget: float = math.inf,
    warm_up: bool = True,
) -> dict[Key, float]:
    """The least time each job took, in seconds.

    The jobs take turns, so a burst of other work on the machine slows all of them alike.
    A job sits out the later rounds once it has used `budget` seconds.
    """
    if warm_up:
        for job in jobs.values():
            job()
    times: dict[Key, list[float]] = {key: [] for key in jobs}
    for _ in range(repeats):
        for key, job in jobs.items():
            if sum(times[key]) <= budget:
                times[key].append(seconds(job))
    return {key: min(taken) for key, taken in times.items()}


def against_best(
    ours: Callable[[], object], theirs: Iterable[Callable[[], object]], units: float, repeats: int
) -> list[float]:
    """Our time and the best of theirs for each unit, and the ratio. Nothing is warmed up."""
    jobs = dict(enumerate([ours, *theirs]))
    own, *others = best_times(jobs, repeats, budget=0.6, warm_up=False).values()
    return [own / units, min(others) / units, min(others) / own]


def mb_per_s(n_bytes: int, elapsed: float) -> float:
    """Speed in 10⁶ bytes a second."""
    return n_bytes / elapsed / 1e6


def geomean(values: Iterable[float]) -> float:
    return statistics.geometric_mean(values)


def _text(cell: Cell) -> str:
    if cell is None:
        return "-"
    if isinstance(cell, str):
        return cell
    if isinstance(cell, int) or abs(cell) >= 100:
        return f"{cell:,.0f}"
    return f"{cell:.1f}" if abs(cell) >= 10 else f"{cell:.3f}" if abs(cell) < 2 else f"{cell:.2f}"


def _aligned(heading: str, *cells: str) -> list[str]:
    """A column with its rule: words to the left, numbers to the right."""
    width = max(3, len(heading), *map(len, cells))
    if any(cell[:1].isalpha() for cell in cells):
        return [text.ljust(width) for text in (heading, "-" * width, *cells)]
    return [text.rjust(width) for text in (heading, "-" * (width - 1) + ":", *cells)]


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Print a title and a Markdown table that is also aligned as plain text.

    Floats get about three figures and None a dash; pass a string for any other format.
    """
    lines = [list(header), *([_text(cell) for cell in row] for row in rows)]
    columns = [_aligned(*column) for column in zip(*lines, strict=True)]
    print(f"\n{title}\n")
    for cells in zip(*columns, strict=True):
        print(f"| {' | '.join(cells)} |", flush=True)
