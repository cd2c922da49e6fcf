"""Fixed costs: a small file, the first run, many small files, and 1 KiB through the API.

Processes run this checkout as pip installs it. Parts: process, first, many, api.
"""

import gzip
import os
import shutil
import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import numpy as np

from benchmarks import inputs
from benchmarks.command import RSS_UNIT, TWOPART, WATCHER, command, write_file
from benchmarks.goals import Goal, print_goals
from benchmarks.race import framed, race, require_same
from benchmarks.settings import Settings
from benchmarks.timing import KIB, MIB, best_times, print_table, seconds

_ROOT = Path(__file__).parents[2]


@cache
def _installed(scratch: Path) -> Path:
    """A checkout starts more slowly, since it checks each kernel against its source."""
    options = "-q", "--no-index", "--no-deps", "--no-build-isolation", "--target", scratch / "site"
    subprocess.run([sys.executable, "-m", "pip", "install", *options, _ROOT], check=True)
    return scratch / "site"


def _using(site: Path) -> dict[str, str]:
    """The environment has no home folder that could be written."""
    return os.environ | {"PYTHONPATH": str(site), "PYTHONSAFEPATH": "1", "HOME": os.devnull}


def _small_files(settings: Settings) -> list[Path]:
    signal = np.random.default_rng(0).normal(0, 20, 8 * KIB).cumsum().astype("<i2")
    contents = {
        "text": Path(os.__file__).read_bytes()[: 16 * KIB],
        "bits": inputs.biased_bits(16 * KIB, 0.1),
        "signal": signal.tobytes(),
    }
    return [write_file(settings.scratch / name, [data]) for name, data in contents.items()]


def _process(settings: Settings) -> list[Goal]:
    environment = _using(_installed(settings.scratch)) | {"OPENBLAS_NUM_THREADS": "1"}
    run = partial(subprocess.run, env=environment, check=True, capture_output=True)
    python, files = (sys.executable, "-c"), _small_files(settings)
    lines = {"import numpy": (*python, "import numpy"), "--help": (*TWOPART, "--help")}
    for path in files:
        call = "import twopart; twopart.{}(open({!r}, 'rb').read())".format
        packed, out = f"{path}.2p", f"{path}.out"
        lines |= {
            f"{path.name}: compress": (*TWOPART, "compress", "-f", str(path)),
            f"{path.name}: decompress": (*TWOPART, "decompress", "-f", packed, "-o", out),
            f"{path.name}: compress()": (*python, call("compress", str(path))),
            f"{path.name}: decompress()": (*python, call("decompress", packed)),
        }
    times = best_times(
        {name: partial(run, own) for name, own in lines.items()}, 3 * settings.repeats
    )
    for path in files:
        require_same(path.name, Path(f"{path}.out").read_bytes(), path.read_bytes())
    rows = []
    for name, line in lines.items():
        peak = int(run((*python, WATCHER, *line)).stderr.split()[-1]) * RSS_UNIT / 1e6
        rows.append((name, times[name], times[name] / times["import numpy"], peak))
    print_table("Files of 16 KiB", ("process", "seconds", "× numpy", "MB"), rows)
    goals = [Goal("--help, seconds", times["--help"], "≤", 0.15)]
    for verb, most_time, most_mb in (("compress", 2, 55), ("decompress", 1.6, 45)):
        *_, ratios, peaks = zip(*(row for row in rows if f": {verb}" in row[0]), strict=True)
        goals += [
            Goal(f"{verb}, slowest, over importing numpy", max(ratios), "≤", most_time),
            Goal(f"{verb}, most MB", max(peaks), "≤", most_mb),
        ]
    return goals


def _first_and_tenth_run(settings: Settings, path: Path) -> tuple[float, float]:
    """The least of each, over several new copies of the installed package."""
    times = []
    for copy in range(settings.repeats):
        site = shutil.copytree(_installed(settings.scratch), f"{path}.site{copy}")
        job = partial(command, "compress", "-c", path, env=_using(Path(site)))
        times.append([seconds(job) for _ in range(10)])
    first, *_, tenth = np.min(times, axis=0).tolist()
    return first, tenth


def _first(settings: Settings) -> list[Goal]:
    files = [write_file(settings.scratch / "mask.pbm", [(_ROOT / "samples/mask.pbm").read_bytes()])]
    files += _small_files(settings)
    files += [
        write_file(settings.scratch / kind, inputs.pieces(MIB, kind)) for kind in inputs.KINDS
    ]
    files.append(write_file(settings.scratch / "every-kind", inputs.every_kind(2 * MIB)))
    times = {path.name: _first_and_tenth_run(settings, path) for path in files}
    rows = [(name, first, tenth, first / tenth) for name, (first, tenth) in times.items()]
    print_table("Seconds to compress", ("file", "first run", "tenth run", "first / tenth"), rows)
    return [Goal("a first run over the tenth, most", max(row[3] for row in rows), "≤", 1.2)]


def _many(settings: Settings) -> list[Goal]:
    """Python files of 2 to 8 KiB, from the standard library and the installed packages."""
    roots = Path(os.__file__).parent, Path(np.__file__).parents[1]
    found = sorted({path for root in roots for path in root.rglob("*.py")})
    texts = [own.read_bytes() for own in found if 2 * KIB <= own.stat().st_size <= 8 * KIB]
    texts = texts[:: max(len(texts) // 1000, 1)][:1000]
    files = [write_file(settings.scratch / f"{i}.py", [text]) for i, text in enumerate(texts)]
    twopart = partial(command, env=_using(_installed(settings.scratch)))
    packed = [f"{path}.2p" for path in files]
    jobs = {
        "compress": partial(twopart, "-f", *files),
        "decompress": partial(twopart, "-df", *packed),
    }
    there, back = best_times(jobs, settings.repeats).values()
    require_same("the files", b"".join(map(Path.read_bytes, files)), b"".join(texts))
    ratio = sum(map(os.path.getsize, packed)) / sum(len(gzip.compress(own, 9)) for own in texts)
    columns = "files", "compress s", "decompress s", "size / gzip -9"
    print_table("Source files in one call", columns, [(len(files), there, back, ratio)])
    return [
        Goal(f"compressing {len(files):,} source files, seconds", there, "≤", 3),
        Goal("their size over gzip -9's", ratio, "≤", 1),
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
    print_goals(settings.run_parts(process=_process, first=_first, many=_many, api=_api))
