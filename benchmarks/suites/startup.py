"""Fixed costs: --help, a small file, the first run's compiling, and 1 KiB through the API.

Parts: warm, cold, api.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import inputs
from benchmarks.command import command, write_file
from benchmarks.goals import Goal, print_goals
from benchmarks.race import framed, race, require_same
from benchmarks.settings import Settings
from benchmarks.timing import KIB, MIB, best_times, print_table, seconds


def _environment(settings: Settings) -> dict[str, str]:
    """Python keeps its bytecode, as it does after any install."""
    bytecode = str(settings.scratch / "bytecode")
    return {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": bytecode}


def _small_files(settings: Settings) -> list[Path]:
    return [
        write_file(settings.scratch / "small.bits", [inputs.biased_bits(16 * KIB, 0.1)]),
        write_file(settings.scratch / "small.log", [inputs.log(16 * KIB)]),
    ]


def _warm(settings: Settings) -> list[Goal]:
    twopart = partial(command, env=_environment(settings))
    jobs: dict[str, Callable[[], object]] = {
        "python -c pass": partial(subprocess.run, [sys.executable, "-c", "pass"], check=True),
        "twopart --help": partial(twopart, "--help"),
    }
    files = _small_files(settings)
    for path in files:
        for verb, args in {
            "compress": (path, "-f"),
            "decompress": (f"{path}.2p", "-f", "-o", f"{path}.out"),
            "verify": (path,),
        }.items():
            jobs[f"twopart {verb} {path.name}"] = partial(twopart, verb, *args)
    times = best_times(jobs, settings.repeats)
    for path in files:
        require_same(path.name, Path(f"{path}.out").read_bytes(), path.read_bytes())
    print_table("Kernels cached; files of 16 KiB", ("command", "seconds"), times.items())
    _, usage, *small = times.values()
    return [
        Goal("--help, seconds", usage, "≤", 0.15),
        Goal("a small file, slowest command, seconds", max(small), "≤", 0.6),
    ]


def _first_and_second_run(settings: Settings, *args: str | Path) -> tuple[float, float]:
    with tempfile.TemporaryDirectory(dir=settings.scratch) as kernels:
        job = partial(command, *args, env=_environment(settings) | {"NUMBA_CACHE_DIR": kernels})
        return seconds(job), seconds(job)


def _cold(settings: Settings) -> list[Goal]:
    small = _small_files(settings)
    # Fill the bytecode cache first, so that what is timed is numba alone.
    _first_and_second_run(settings, "verify", small[0])
    times = {
        f"compress {path.name}": _first_and_second_run(settings, "compress", "-f", path)
        for path in small
    }
    slowest_small = max(first for first, _ in times.values())
    # `verify` compiles both directions.
    for name, pieces in {
        "masks": inputs.pieces(2 * MIB, "masks"),
        "log": inputs.pieces(2 * MIB, "log"),
        "every-kind": inputs.every_kind(settings.max_size),
    }.items():
        path = write_file(settings.scratch / name, pieces)
        times[f"verify {name}"] = _first_and_second_run(settings, "verify", path)
    rows = [(name, first, second, first - second) for name, (first, second) in times.items()]
    print_table(
        "Seconds, starting from an empty kernel cache",
        ("command", "first run", "second run", "compiling"),
        rows,
    )
    return [
        Goal("a small file, first run, seconds", slowest_small, "≤", 10),
        Goal("longest compiling, seconds", max(row[-1] for row in rows), "≤", 20),
    ]


def _api(settings: Settings) -> list[Goal]:
    samples = {kind: make(KIB) for kind, make in inputs.KINDS.items()}
    samples["bits at θ = 0.1"] = inputs.biased_bits(KIB, 0.1)
    rows = []
    for kind, data in samples.items():
        result = race(data, {kind: framed()}, 20 * settings.repeats)[kind]
        ms = len(data) / 1e3 / result.compress, len(data) / 1e3 / result.decompress
        rows.append((kind, result.size, *ms))
    print_table("1 KiB through the API", ("input", "bytes", "compress ms", "decompress ms"), rows)
    return [Goal("1 KiB, slowest call, ms", max(max(row[2:]) for row in rows), "≤", 2)]


def run(settings: Settings) -> None:
    print_goals(settings.run_parts(warm=_warm, cold=_cold, api=_api))
