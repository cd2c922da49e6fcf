"""64 MiB of independent bits against zstd, rANS and others; threads; θ against 1 − θ.

With `--cpu haswell` it shows the lanes against one stream where AVX-512 is missing.
Parts: peers, threads, symmetry.
"""

from functools import cache

import numpy as np

from benchmarks import peers, system_peers
from benchmarks.goals import Goal, print_goals
from benchmarks.inputs import THETAS, biased_bits, count_ones, size_name
from benchmarks.race import Result, framed, race, race_each, raw, require
from benchmarks.settings import Settings
from benchmarks.timing import MIB, Cell, geomean, print_table
from twopart.theory.lengths import entropy_bits

_DENSE = THETAS[:2]
_SPEEDS = ("compress", "decompress", "round trip")


@cache
def _bits(settings: Settings, theta: float) -> bytes:
    return biased_bits(settings.capped(64 * MIB), theta)


def _percent_over_entropy(result: Result, data: bytes) -> float:
    ones = count_ones(data[: result.input_bytes])
    return 100 * (8 * result.size / entropy_bits(ones, 8 * result.input_bytes) - 1)


def _speeds(result: Result) -> tuple[float, float, float]:
    return result.compress, result.decompress, result.round_trip


def _peers(settings: Settings) -> list[Goal]:
    codecs = {
        "twopart": framed(model="bernoulli"),
        "twopart, default": framed(),
        "twopart, one stream": raw(settings.capped(8 * MIB)),
        "zstd -1": peers.zstd(1),
        "htscodecs rANS": system_peers.htscodecs(),
        "sc_encode": peers.SC_ENCODE,
        "constriction": peers.range_coder(4 * MIB),
        "xz -6": peers.xz(6, MIB),
    }
    rows: list[tuple[Cell, ...]] = []
    lead: dict[str, dict[float, float]] = {}
    excess = []
    for theta in THETAS:
        data = _bits(settings, theta)
        results = race(data, codecs, settings.repeats)
        excess.append(_percent_over_entropy(results["twopart"], data))
        for name, result in results.items():
            lead.setdefault(name, {})[theta] = results["twopart"].round_trip / result.round_trip
            rows.append(
                (
                    *(str(theta), name, size_name(result.input_bytes), result.size),
                    *(_percent_over_entropy(result, data), *_speeds(result), lead[name][theta]),
                )
            )
    print_table(
        "One thread, MB/s; slow codecs get only the start of the input",
        ("θ", "codec", "input", "bytes", "% over entropy", *_SPEEDS, "twopart ×"),
        rows,
    )
    del lead["twopart"]
    print_table(
        "twopart's round trip, times as fast as",
        ("codec", "geometric mean", "worst θ"),
        [(name, geomean(by.values()), min(by.values())) for name, by in lead.items()],
    )
    by_default = lead["twopart, default"].values()
    over_stream = min(lead["twopart, one stream"][theta] for theta in _DENSE)
    return [
        Goal("% over entropy, worst θ", max(excess), "≤", 0.1),
        Goal("round trip × zstd -1, geometric mean", geomean(lead["zstd -1"].values()), "≥", 2),
        Goal("round trip × zstd -1, worst θ", min(lead["zstd -1"].values()), "≥", 0.7),
        Goal("round trip, default × bernoulli, worst θ", 1 / max(by_default), "≥", 0.7),
        Goal("round trip × one stream, worst θ ≥ 0.1", over_stream, "≥", 1),
    ]


def _print_pairs(title: str, pairs: dict[float, tuple[Result, Result]]) -> list[float]:
    """Print each second result's speeds and their ratios to the first's; give the round trips'."""
    rows: list[list[Cell]] = []
    for theta, (first, second) in pairs.items():
        rows.append([str(theta)])
        for before, after in zip(_speeds(first), _speeds(second), strict=True):
            rows[-1] += [after, after / before]
    print_table(title, ["θ", *(label for speed in _SPEEDS for label in (speed, "×"))], rows)
    return [second.round_trip / first.round_trip for first, second in pairs.values()]


def _threads(settings: Settings) -> list[Goal]:
    codecs = {"one": framed(1, model="bernoulli"), "two": framed(2, model="bernoulli")}
    pairs = {}
    for theta in THETAS:
        data = _bits(settings, theta)
        same = codecs["one"].compress(data) == codecs["two"].compress(data)
        require(same, "two threads wrote other bytes than one")
        results = race(data, codecs, settings.repeats)
        pairs[theta] = results["one"], results["two"]
    gains = _print_pairs("Two threads, MB/s and times one thread's; the bytes are equal", pairs)
    return [Goal("round trip, two threads × one, worst θ", min(gains), "≥", 1.7)]


def _symmetry(settings: Settings) -> list[Goal]:
    codec = framed(model="bernoulli")
    pairs = {}
    for theta in THETAS:
        data = _bits(settings, theta)
        flipped = (~np.frombuffer(data, np.uint8)).tobytes()
        entries = {"θ": (codec, data), "1 − θ": (codec, flipped)}
        results = race_each(entries, settings.repeats)
        pairs[theta] = results["θ"], results["1 − θ"]
    ratios = _print_pairs("Every bit flipped, MB/s and times the speed at θ", pairs)
    gap = max(max(ratio, 1 / ratio) for ratio in ratios)
    return [Goal("round trip, the faster of θ and 1 − θ × the slower", gap, "≤", 1.1)]


def run(settings: Settings) -> None:
    print_goals(settings.run_parts(peers=_peers, threads=_threads, symmetry=_symmetry))
    _bits.cache_clear()
