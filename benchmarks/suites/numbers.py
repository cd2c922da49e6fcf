"""Arrays of numbers, against pcodec, blosc2 and the smallest specialist for each file.

Parts: files and headers (--corpus), large (made arrays of 256 MiB) and zarr (32 MiB of each, in
chunks of 1 MiB, in a local folder). Everything but Zarr runs on one thread, and twopart's times
include its search.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from benchmarks import number_arrays, specialists
from benchmarks.goals import Goal, print_goals
from benchmarks.race import Result, framed, race, require
from benchmarks.settings import Settings
from benchmarks.timing import MIB, best_times, geomean, print_table
from twopart.codecs.zarr import TwopartCodec

SIZE_GOALS = {"columns": 0.99, "floats": 0.90, "images": 0.96, "signals": 0.88}


def _raced(settings: Settings, array: np.ndarray, *peers: str) -> dict[str, Result]:
    codecs = {"twopart": specialists.of_twopart(array, settings.effort)}
    codecs |= {name: specialists.BY_NAME[name](array) for name in ("pcodec", *peers)}
    return race(array.tobytes(), codecs, settings.repeats, budget=4)


def _files(settings: Settings) -> list[Goal]:
    listed = settings.specialist_sizes()
    rows, by_family = [], dict[str, list[list[float]]]()
    for row in (row for family in SIZE_GOALS for row in listed[family]):
        family, _, name = row["file"].partition("/")
        array = np.load(settings.in_corpus(row["file"]))
        found = _raced(settings, array, "blosc2_bytedelta", row["smallest_peer"])
        ours, peers = found["twopart"], ("pcodec", "blosc2_bytedelta", row["smallest_peer"])
        figures = [ours.size / int(row["smallest"]), ours.compress, ours.decompress]
        figures += [ratio for peer in peers for ratio in ours.over(found[peer])]
        by_family.setdefault(family, []).append(figures)
        rows.append([name, *figures, row["smallest_peer"]])
    by_family["all"] = [own for some in by_family.values() for own in some]
    means = {
        name: [geomean(own) for own in zip(*some, strict=True)] for name, some in by_family.items()
    }
    header = ["file", "size × listed", "in MB/s", "out MB/s"]
    header += [
        f"{what} × {peer}"
        for peer in ("pcodec", "blosc2", "smallest")
        for what in ("size", "in", "out")
    ]
    print_table(
        "Real files",
        [*header, "smallest"],
        [*rows, *([name, *own, None] for name, own in means.items())],
    )
    return [
        *(
            Goal(f"{name}: size × smallest", means[name][0], "≤", goal)
            for name, goal in SIZE_GOALS.items()
        ),
        Goal("worst size × smallest", max(own[0] for own in by_family["all"]), "≤", 1.03),
        Goal("files: compressing × pcodec", means["all"][4], "≥", 0.5),
        Goal("files: decompressing × pcodec", means["all"][5], "≥", 0.75),
    ]


def _headers(settings: Settings) -> list[Goal]:
    rows: list[list[Any]] = []
    for row in settings.specialist_sizes()["files"]:
        data, codec = settings.in_corpus(row["file"]).read_bytes(), framed(effort=settings.effort)
        (ours,) = race(data, {"twopart": codec}, settings.repeats, budget=4).values()
        # With its first byte changed, no header is recognised.
        (unread,) = race(b"?" + data[1:], {"twopart": codec}, settings.repeats, budget=4).values()
        figures = ours.size / int(row["smallest"]), ours.compress, ours.decompress
        rows.append([row["file"], row["smallest_peer"], *figures, *ours.over(unread)[:2]])
    header = ["file", "smallest", "size × smallest", "in MB/s", "out MB/s"]
    header += ["size × header unread", "in × header unread"]
    print_table("Whole files with headers", header, rows)
    return [
        Goal("headers: size × smallest", geomean(row[2] for row in rows), "≤", 0.99),
        Goal("headers: worst size × smallest", max(row[2] for row in rows), "≤", 1.03),
    ]


def _large(settings: Settings) -> list[Goal]:
    rows, goals = [], []
    for name, make in number_arrays.KINDS.items():
        found = _raced(settings, make(settings.capped(256 * MIB)))
        ours, ratios = found["twopart"], found["twopart"].over(found["pcodec"])
        rows.append([name, ours.compress, ours.decompress, *ratios])
        goals += [
            Goal(f"{name}: compressing × pcodec", ratios[1], "≥", 2),
            Goal(f"{name}: decompressing × pcodec", ratios[2], "≥", 1),
        ]
    print_table(
        "Large arrays", ("array", "in MB/s", "out MB/s", "size × pcodec", "in ×", "out ×"), rows
    )
    return goals


def _read(path: Path) -> Any:
    return zarr.open_array(path, mode="r")[...]


def _zarr(settings: Settings) -> list[Goal]:
    rows, goals = [], []
    ours, default = settings.scratch / "twopart", settings.scratch / "default"
    options: Any = {
        ours: {"serializer": TwopartCodec(effort=settings.effort), "compressors": None},
        default: {},
    }
    for name, make in number_arrays.KINDS.items():
        data, chunks = make(settings.capped(32 * MIB)), number_arrays.CHUNKS[name]
        write = partial(zarr.create_array, data=data, chunks=chunks, overwrite=True)
        writing = best_times(
            {path: partial(write, path, **own) for path, own in options.items()}, settings.repeats
        )
        reading = best_times({path: partial(_read, path) for path in options}, settings.repeats)
        require(np.array_equal(_read(ours), data), f"twopart did not restore the {name}")
        sizes = {
            path: sum(own.stat().st_size for own in path.rglob("*") if own.is_file())
            for path in options
        }
        ratios = [own[ours] / own[default] for own in (sizes, writing, reading)]
        rows.append([name, 1e3 * writing[ours], 1e3 * reading[ours], *ratios])
        goals += [
            Goal(f"{name}: time to write × zstd", ratios[1], "≤", 3),
            Goal(f"{name}: time to read × zstd", ratios[2], "≤", 1.5),
        ]
    header = "array", "write ms", "read ms", "size × zstd", "time to write ×", "time to read ×"
    print_table("Through Zarr, beside its default zstd", header, rows)
    return goals


def run(settings: Settings) -> None:
    print_goals(settings.run_parts(files=_files, headers=_headers, large=_large, zarr=_zarr))
