"""Small records (--corpus) under a fitted model, against zstd -19 with a trained dictionary.

Both are fitted on the same records and measured on others. Sizes hold all of a record's overhead,
and neither the model nor the dictionary. zstd gets bools packed, writes no checksum and no
dictionary ID, and is tried with dictionaries of three sizes, of which the best counts.
Parts: digits, bitmaps, fixed.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import zstandard

import twopart
from benchmarks.goals import Goal, print_goals
from benchmarks.race import require
from benchmarks.settings import Settings
from benchmarks.timing import KIB, best_times, print_table, seconds

_COLUMNS = (45, 96, 98, 129)
_DICTIONARY_SIZES = (4 * KIB, 16 * KIB, 110 * KIB)


def _plain(records: Any) -> list[bytes]:
    if isinstance(records, list):
        return records
    return [(np.packbits(own) if own.dtype == bool else own).tobytes() for own in records]


def _each(call: Callable[[Any], Any], records: Any) -> list[Any]:
    return list(map(call, records))


def _best_zstd(samples: list[bytes], records: list[bytes]) -> tuple[Any, Any, list[bytes]]:
    tried = []
    for size in _DICTIONARY_SIZES:
        dictionary = zstandard.train_dictionary(size, samples, level=19)
        compressor = zstandard.ZstdCompressor(19, dictionary, write_dict_id=False)
        tried.append((dictionary, compressor, _each(compressor.compress, records)))
    return min(tried, key=lambda found: sum(map(len, found[2])))


def _compare(
    settings: Settings, sets: Mapping[str, tuple[Any, Any]], bounds: Mapping[str, float]
) -> list[Goal]:
    sizes, speeds, goals = [], [], []
    for name, (samples, records) in sets.items():
        fit = partial(twopart.fit, samples, effort=settings.effort)
        model, plain, count = fit(), _plain(records), len(records)
        codes = model.encode_many(records)
        dictionary, compressor, frames = _best_zstd(_plain(samples), plain)
        decompressor = zstandard.ZstdDecompressor(dictionary)
        require(np.array_equal(model.decode_many(codes), records), f"{name} did not come back")
        require(_each(model.encode, records) == codes, f"{name}: single calls differ from a batch")
        require(_each(decompressor.decompress, frames) == plain, f"zstd did not restore {name}")
        jobs = {
            "encode_many": partial(model.encode_many, records),
            "encode": partial(_each, model.encode, records),
            "zstd compress": partial(_each, compressor.compress, plain),
            "decode_many": partial(model.decode_many, codes),
            "decode": partial(_each, model.decode, codes),
            "zstd decompress": partial(_each, decompressor.decompress, frames),
        }
        times = best_times(jobs, settings.repeats, budget=2, warm_up=False)
        ours, theirs = (sum(map(len, coded)) / count for coded in (codes, frames))
        shared = len(model.to_bytes()), len(dictionary)
        sizes.append((name, len(samples), count, len(plain[0]), ours, theirs, *shared))
        speeds.append((name, *(1e6 * time / count for time in times.values()), seconds(fit)))
        lead = times["zstd compress"] / times["encode_many"]
        if name in bounds:
            goals.append(Goal(f"{name}: bytes a record", ours, "≤", bounds[name]))
        goals.append(Goal(f"{name}: size × zstd", ours / theirs, "≤", 1))
        goals.append(Goal(f"{name}: batch encoding speed × zstd", lead, "≥", 10))
    print_table(
        "Mean bytes a record, and bytes sent once",
        ("records", "fitted on", "coded", "plain", "twopart", "zstd", "model", "dictionary"),
        sizes,
    )
    print_table("µs a record", ("records", *jobs, "fit, seconds"), speeds)
    return goals


def _digits(settings: Settings) -> list[Goal]:
    train, test = (
        np.load(settings.in_corpus(f"latent/mnist-{part}.npy")) for part in ("train5k", "test")
    )
    sets = {"digits, above 127": (train > 127, test > 127), "digits, grey": (train, test)}
    return _compare(settings, sets, dict(zip(sets, (22, 140), strict=True)))


def _bitmaps(settings: Settings) -> list[Goal]:
    """Whole pieces of 4 KiB: the even ones are the samples, and the odd ones are coded."""
    sets = {}
    for column in _COLUMNS:
        data = settings.in_corpus(f"bitmaps/weather_sept_85-{column}.bits").read_bytes()
        pieces = [data[end - 4 * KIB : end] for end in range(4 * KIB, len(data) + 1, 4 * KIB)]
        sets[f"weather_sept_85-{column}"] = pieces[::2], pieces[1::2]
    return _compare(settings, sets, {})


def _fixed(settings: Settings) -> list[Goal]:
    """Records so short that a call is nearly all overhead."""
    rng, rows = np.random.default_rng(0), []
    walks = np.cumsum(rng.integers(-1, 2, (2000, 8)), axis=1)
    for name, records in {
        "8 bytes": _plain(walks.astype(np.int8)),
        "8 × int16": list(walks.astype(np.int16)),
        "8 × 8 bools": list(walks[:, :, None] > np.arange(-4, 4)),
    }.items():
        model = twopart.fit(records, effort=settings.effort)
        codes = model.encode_many(records)
        require(np.array_equal(_each(model.decode, codes), records), f"{name} did not come back")
        jobs = {0: partial(_each, model.encode, records), 1: partial(_each, model.decode, codes)}
        times = best_times(jobs, settings.repeats).values()
        rows.append((name, *(1e6 * time / len(records) for time in times)))
    print_table("One call on a tiny record, µs", ("record", "encode", "decode"), rows)
    return [Goal("fixed cost of a call, µs", max(max(row[1:]) for row in rows), "≤", 30)]


def run(settings: Settings) -> None:
    print_goals(settings.run_parts(digits=_digits, bitmaps=_bitmaps, fixed=_fixed))
