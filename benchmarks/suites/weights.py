"""Checkpoints (--weights), against ZipNN, blosc2 and their own tensors one by one.

ZipNN needs torch, so it is not among the extras, and is left out unless it is installed. With
--base, the first checkpoint is also coded as its difference from that one. All runs on one thread.
"""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import blosc2
import numpy as np

import twopart
from benchmarks.goals import Goal, print_goals
from benchmarks.race import Codec, framed, race, race_each
from benchmarks.settings import Settings
from benchmarks.timing import geomean, print_table
from twopart.api.array_layout import named_dtype
from twopart.formats import safetensors


def _tensors(data: bytes) -> list[np.ndarray]:
    header = safetensors.read_header(lambda start, count: data[start : start + count])
    if not header:
        raise SystemExit("--weights takes .safetensors files")
    return [
        np.ndarray(own.shape, named_dtype(own.dtype_name or "|u1"), data, own.start)
        for own in header.tensors.values()
    ]


def _zipnn(data: bytes, dtype: np.dtype[Any], calls: int) -> Codec:
    """It rearranges its input in place, so each call has a copy that is made beforehand."""
    from zipnn import ZipNN

    peer = ZipNN(input_format="byte", bytearray_dtype=dtype.name, threads=1)
    copies = iter([bytearray(data) for _ in range(calls)])
    return Codec(lambda _: peer.compress(next(copies)), peer.decompress)


def _row(path: Path, settings: Settings) -> list[Any]:
    data = path.read_bytes()
    tensors = _tensors(data)
    dtype = max(tensors, key=lambda own: own.nbytes).dtype
    entries = {"twopart": (framed(effort=settings.effort), data)}
    if find_spec("zipnn"):
        floats = data[len(data) % dtype.itemsize :]
        entries["ZipNN"] = _zipnn(floats, dtype, settings.repeats + 1), floats
    found = race_each(entries, settings.repeats, budget=5)
    ours = found["twopart"]
    apart = sum(len(twopart.compress(own, effort=settings.effort)) for own in tensors)
    shuffled = blosc2.compress2(
        memoryview(data)[len(data) % dtype.itemsize :],
        codec=blosc2.Codec.ZSTD,
        clevel=5,
        typesize=dtype.itemsize,
        filters=[blosc2.Filter.SHUFFLE],
    )
    figures = 100 * ours.size / len(data), ours.compress, ours.decompress, ours.size / apart
    over_zipnn = ours.over(found["ZipNN"]) if "ZipNN" in found else [None] * 3
    return [path.name, *figures, ours.size / len(shuffled), *over_zipnn]


def _against_a_base(path: Path, base: Path, settings: Settings) -> Goal:
    codec = Codec(
        partial(twopart.compress, threads=1, effort=settings.effort, base=base),
        partial(twopart.decompress, threads=1, base=base),
    )
    (found,) = race(path.read_bytes(), {"twopart": codec}, settings.repeats, budget=5).values()
    share = 100 * found.size / found.input_bytes
    row = path.name, share, found.compress, found.decompress
    print_table(f"Against {base.name}", ("file", "% of it", "in MB/s", "out MB/s"), [row])
    return Goal("% of the file, against a base", share, "≤", 50)


def run(settings: Settings) -> None:
    if not settings.weights:
        raise SystemExit("this suite needs --weights FILE...")
    rows = [_row(path, settings) for path in settings.weights]
    header = "file", "% of it", "in MB/s", "out MB/s", "size × its tensors", "× blosc2"
    print_table("Whole files", (*header, "× ZipNN", "in × ZipNN", "out × ZipNN"), rows)
    apart, over_blosc2, sizes, writing, reading = list(zip(*rows, strict=True))[4:]
    goals = [
        Goal("worst size × tensors one by one", max(apart), "≤", 1.005),
        Goal("worst size × blosc2", max(over_blosc2), "≤", 1),
    ]
    if None not in sizes:
        goals.append(Goal("worst size × ZipNN", max(sizes), "≤", 1))
        for what, speeds in (("compressing", writing), ("decompressing", reading)):
            goals.append(Goal(f"{what} × ZipNN", geomean(speeds), "≥", 1.3))
            goals.append(Goal(f"slowest {what} × ZipNN", min(speeds), "≥", 0.8))
    if settings.base:
        goals.append(_against_a_base(settings.weights[0], settings.base, settings))
    print_goals(goals)
