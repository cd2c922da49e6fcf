"""Masks and label maps (--corpus) in Zarr, against its default codec.

Each image is one array in a local folder, at its own size. Sizes are those of all the files,
metadata included, so a fitted model is paid for; it is fitted on every third chunk of its array,
and fitting counts as writing. A read opens the array and takes all of it.
The goals are for Zarr's own choice of chunks, without a model. Parts: bilevel, labels.
"""

from collections.abc import Callable, Mapping
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr

import twopart
from benchmarks.goals import Goal, print_goals
from benchmarks.race import require
from benchmarks.settings import Settings
from benchmarks.timing import best_times, print_table, seconds
from twopart.codecs.zarr import TwopartCodec

_EVERY = 3


class _Layout(NamedTuple):
    small: bool
    fitted: bool


_LAYOUTS = {
    "Zarr's choice of chunks": _Layout(False, False),
    "Zarr's choice of chunks, with a fitted model": _Layout(False, True),
    "Chunks of 64×64": _Layout(True, False),
    "Chunks of 64×64, with a fitted model": _Layout(True, True),
}


def _bitmap(path: Path) -> np.ndarray:
    """From a PBM file with the plainest header."""
    _, size, pixels = path.read_bytes().split(b"\n", 2)
    width, height = map(int, size.split())
    rows = np.frombuffer(pixels, np.uint8).reshape(height, -1)
    return np.unpackbits(rows, axis=1, count=width).view(bool)


def _sample(data: np.ndarray, chunks: tuple[int, ...]) -> np.ndarray:
    windows = np.lib.stride_tricks.sliding_window_view(data, chunks)
    whole = windows[tuple(slice(None, None, side) for side in chunks)]
    return whole.reshape(-1, *chunks)[::_EVERY]


def _write(path: Path, data: np.ndarray, layout: _Layout, effort: int | None) -> None:
    """With Zarr's default codec if there is no effort."""
    chunks = (1,) * (data.ndim - 2) + (64, 64)
    if not layout.small:
        chunks = zarr.create_array({}, shape=data.shape, dtype=data.dtype).chunks
    options: dict[str, Any] = {}
    if effort:
        model = twopart.fit(_sample(data, chunks), effort=effort) if layout.fitted else None
        options = {"serializer": TwopartCodec(effort=effort, model=model), "compressors": None}
    zarr.create_array(path, data=data, chunks=chunks, overwrite=True, **options)


def _read(path: Path) -> Any:
    return zarr.open_array(path, mode="r")[...]


def _measure(settings: Settings, data: np.ndarray, layout: _Layout) -> list[float]:
    """Bytes, ms to read and ms to write: twopart's and the default's of each."""
    efforts = {settings.scratch / "twopart": settings.effort, settings.scratch / "default": None}
    reads: dict[Path, Callable[[], object]] = {path: partial(_read, path) for path in efforts}
    sizes, writing = [], []
    for path, effort in efforts.items():
        write = partial(_write, path, data, layout, effort)
        writing.append(min(seconds(write), seconds(write)))  # The first may import.
        require(np.array_equal(_read(path), data), f"{path.name} did not restore its array")
        sizes.append(sum(file.stat().st_size for file in path.rglob("*") if file.is_file()))
    reading = best_times(reads, settings.repeats, budget=1, warm_up=False).values()
    return [*sizes, *(1e3 * time for time in (*reading, *writing))]


def _compare(
    settings: Settings, groups: Mapping[str, Mapping[str, np.ndarray]], bound: float
) -> list[Goal]:
    goals = []
    for title, layout in _LAYOUTS.items():
        rows = []
        for group, arrays in groups.items():
            found = {name: _measure(settings, data, layout) for name, data in arrays.items()}
            found[group] = [sum(column) for column in zip(*found.values(), strict=True)]
            for name, figures in found.items():
                pairs = zip(figures[::2], figures[1::2], strict=True)
                rows.append([name, *(cell for a, b in pairs for cell in (a, b, a / b))])
            if not (layout.small or layout.fitted):
                goals.append(Goal(f"{group}: size × default", rows[-1][3], "≤", bound))
                goals.append(Goal(f"{group}: reading × default", rows[-1][6], "≤", 2))
        measures = ("bytes", "read ms", "write ms")
        header = [cell for measure in measures for cell in (measure, "default", "×")]
        print_table(title, ("array", *header), rows)
    return goals


def _bilevel(settings: Settings) -> list[Goal]:
    paths = sorted(settings.in_corpus("bilevel").glob("*.pbm"))
    return _compare(settings, {"all bilevel": {path.stem: _bitmap(path) for path in paths}}, 0.25)


def _labels(settings: Settings) -> list[Goal]:
    labels = np.load(settings.in_corpus("arrays/labels-camvid-uint8.npy"))
    ids = np.random.default_rng(0).integers(1 << 64, size=256, dtype=np.uint64)
    arrays = {"labels, uint8": labels, "labels, random uint64": ids[labels]}
    return _compare(settings, {name: {name: data} for name, data in arrays.items()}, 0.5)


def run(settings: Settings) -> None:
    print(f"\nzarr {metadata.version('zarr')}")
    print_goals(settings.run_parts(bilevel=_bilevel, labels=_labels))
