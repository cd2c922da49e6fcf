"""Chunks of real arrays (--corpus), where the search weighs most, against pcodec and zstd.

Parts: compress, stores (Zarr and HDF5, in memory), labels and regret. A chunk is the middle of an
array, halved along its longest axis until it fits.
"""

import io
from collections.abc import Callable
from functools import partial
from typing import Any

import h5py
import numpy as np
import zarr

from benchmarks import chunks, peers, specialists
from benchmarks.gil import shares_outside_the_gil
from benchmarks.goals import Goal, print_goals
from benchmarks.race import race, require
from benchmarks.regret import regret
from benchmarks.settings import Settings
from benchmarks.suites.numbers import SIZE_GOALS
from benchmarks.timing import best_times, geomean, print_table
from twopart.codecs.hdf5 import Twopart
from twopart.codecs.zarr import TwopartCodec

_SPEED_GOALS = {"64 KiB": 0.4, "1 MiB": 1.0}
_COPIES = 8
"""Of a chunk in each store, so that opening the store is little of the time."""
_LABEL_SIDE = 64
_CROPS, _CROP_SEED = 500, 2027


def _is_numbers(name: str) -> bool:
    """Whether it is one of the arrays of the `numbers` suite."""
    return name.partition("/")[0] in SIZE_GOALS


def _compress(settings: Settings) -> list[Goal]:
    goals, whole = [], chunks.arrays(settings)
    for title, most in chunks.CHUNK_BYTES.items():
        middles = {name: chunks.middle(array, most) for name, array in whole.items()}
        shares, rows = shares_outside_the_gil([*middles.values()]), []
        for (name, chunk), share in zip(middles.items(), shares, strict=True):
            codecs = {
                "twopart": specialists.of_twopart(chunk, settings.effort),
                "pcodec": specialists.pcodec(chunk) if _is_numbers(name) else None,
                "zstd": peers.zstd(3),
            }
            found = race(chunk.tobytes(), codecs, settings.repeats)
            ours = found["twopart"]
            pcodec = ours.over(found["pcodec"])[:2] if "pcodec" in found else [None, None]
            milliseconds = chunk.nbytes / ours.compress / 1e3
            rows.append(
                [name, ours.size, milliseconds, share, *ours.over(found["zstd"])[:2], *pcodec]
            )
        header = ["array", "bytes", "ms", "outside the GIL"]
        header += [
            f"{what} × {peer}" for peer in ("zstd -3", "pcodec") for what in ("size", "speed")
        ]
        means = [geomean(row[column] for row in rows if row[column]) for column in range(2, 8)]
        print_table(f"Compressing up to {title}", header, [*rows, ["all", None, *means]])
        goals.append(Goal(f"{title}: compressing × pcodec", means[-1], "≥", _SPEED_GOALS[title]))
    return [*goals, Goal(f"{title}: share outside the GIL", float(np.mean(shares)), "≥", 0.85)]


def _to_zarr(data: np.ndarray, **options: Any) -> Callable[[], Any]:
    array = zarr.create_array({}, data=data, chunks=(1, *data.shape[1:]), **options)
    return lambda: array[...]


def _to_hdf5(data: np.ndarray, **options: Any) -> Callable[[], Any]:
    with h5py.File(stored := io.BytesIO(), "w") as file:
        file.create_dataset("data", data=data, chunks=(1, *data.shape[1:]), **options)

    def read() -> Any:
        with h5py.File(stored) as file:
            return file["data"][...]

    return read


def _stores(settings: Settings) -> list[Goal]:
    writers = {
        "Zarr": partial(_to_zarr, serializer=TwopartCodec(), compressors=None),
        "Zarr, zstd": _to_zarr,
        "HDF5": partial(_to_hdf5, **Twopart()),
        "HDF5, gzip": partial(_to_hdf5, compression="gzip", shuffle=True),
    }
    whole = {name: array for name, array in chunks.arrays(settings).items() if _is_numbers(name)}
    for title, most in chunks.CHUNK_BYTES.items():
        rows = []
        for name, array in whole.items():
            data = np.stack([specialists.as_numbers(chunks.middle(array, most))] * _COPIES)
            for store, write in writers.items():
                require(write(data)().tobytes() == data.tobytes(), f"{store} changed {name}")
            jobs = {store: partial(write, data) for store, write in writers.items()}
            ours, zstd, filtered, gzip = best_times(jobs, settings.repeats, warm_up=False).values()
            rows.append([name, ours / zstd, filtered / gzip])
        means = [geomean(row[column] for row in rows) for column in (1, 2)]
        header = "array", "Zarr × its default zstd", "HDF5 × gzip"
        print_table(f"Time to write chunks of up to {title}", header, [*rows, ["all", *means]])
    return [Goal(f"{title}: time to write Zarr × zstd", means[0], "≤", 1.5)]


def _labels(settings: Settings) -> list[Goal]:
    rows = []
    for row in settings.specialist_sizes()["labels"]:
        ratios = []
        for cube in chunks.cubes(np.load(settings.in_corpus(row["file"])), _LABEL_SIDE):
            codecs = {
                "twopart": specialists.of_twopart(cube, settings.effort),
                "crackle": specialists.plain_crackle(cube),
            }
            ours, theirs = race(cube.tobytes(), codecs, settings.repeats).values()
            ratios.append(ours.over(theirs))
        rows.append([row["file"], *map(geomean, zip(*ratios, strict=True))])
    header = "volume", "size × crackle", "compressing ×", "decompressing ×"
    print_table(f"Cubes of {_LABEL_SIDE} labels a side", header, rows)
    return [Goal("labels: compressing × crackle", geomean(row[2] for row in rows), "≥", 0.5)]


def _regret(settings: Settings) -> list[Goal]:
    crops = chunks.crops(chunks.arrays(settings), _CROPS, _CROP_SEED)
    found = sorted(((regret(crop), name) for name, crop in crops), reverse=True)
    header = "crop", "price × the best candidate's"
    print_table(f"The worst of {_CROPS} crops", header, [row[::-1] for row in found[:15]])
    close = sum(ratio <= 1.02 for ratio, _ in found) / len(found)
    return [
        Goal("share of crops within 2% of the best", close, "≥", 0.97),
        Goal("worst price × the best", found[0][0], "≤", 1.06),
    ]


def run(settings: Settings) -> None:
    print_goals(
        settings.run_parts(compress=_compress, stores=_stores, labels=_labels, regret=_regret)
    )
