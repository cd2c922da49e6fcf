"""Real files (--corpus): this checkout against an earlier commit (--baseline), taking turns.

It needs the git history. Parts: the families, and chunks, which are those of the `chunks` suite.
"""

import io
import json
import os
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from subprocess import PIPE

import numpy as np

from benchmarks import chunks
from benchmarks.cpu import same_level_for_numba
from benchmarks.goals import Goal, print_goals
from benchmarks.race import require
from benchmarks.settings import Settings
from benchmarks.timing import geomean, print_table

_ROOT = Path(__file__).parents[2]
_BOUNDS = {"size": 1.01, "time to compress": 1.1, "time to decompress": 1.1}


def _start(checkout: Path) -> "subprocess.Popen[str]":
    command = [sys.executable, "-P", str(_ROOT / "benchmarks" / "timed_files.py")]
    environment = os.environ | same_level_for_numba() | {"PYTHONPATH": str(checkout)}
    return subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True, env=environment)


def _measure(process: "subprocess.Popen[str]", path: Path, is_array: bool) -> list[float]:
    assert process.stdin and process.stdout
    print(json.dumps([str(path), is_array]), file=process.stdin, flush=True)
    line = process.stdout.readline()
    require(bool(line), f"no result for {path}")
    return list(json.loads(line))


def _inputs(settings: Settings) -> Iterator[tuple[str, dict[str, Path], bool]]:
    """Each family, its files by name, and whether they are loaded as arrays."""
    families = replace(settings, only=()).families()
    for family in settings.chosen([*families, "chunks"]):
        if family in families:
            yield family, {name: settings.in_corpus(name) for name in families[family]}, False
            continue
        for title, most in chunks.CHUNK_BYTES.items():
            paths = {}
            for name, array in chunks.arrays(settings).items():
                path = paths[f"{title} of {name}"] = settings.scratch / f"{len(paths)}.npy"
                np.save(path, chunks.middle(array, most))
            if paths:
                yield f"chunks of {title}", paths, True


def run(settings: Settings) -> None:
    archive = ["git", "archive", "--format=zip", settings.baseline, "twopart"]
    zipped = subprocess.check_output(archive, cwd=_ROOT)
    zipfile.ZipFile(io.BytesIO(zipped)).extractall(settings.scratch)
    files: dict[str, list[float]] = {}
    families: dict[str, list[float]] = {}
    whole_files = []
    with _start(_ROOT) as ours, _start(settings.scratch) as theirs:
        for family, paths, are_arrays in _inputs(settings):
            for name, path in paths.items():
                # One more turn than is asked for, since the first imports, and may compile.
                turns = range(settings.repeats + 1)
                times = [
                    [_measure(each, path, are_arrays) for each in (ours, theirs)] for _ in turns
                ]
                new, old = np.min(times, axis=0)
                files[name] = (new / old).tolist()
                whole_files += [] if are_arrays else [(new, old)]
            columns = zip(*(files[name] for name in paths), strict=True)
            families[family] = list(map(geomean, columns))
    if whole_files:
        new, old = np.moveaxis(whole_files, 1, 0)
        families["all files, mean"] = list(map(geomean, (new / old).T))
        families["all files, total"] = (new.sum(axis=0) / old.sum(axis=0)).tolist()
    for title, ratios in (("file", files), ("family", families)):
        table = [(name, *own) for name, own in ratios.items()]
        print_table(f"Each {title}, over {settings.baseline}", (title, *_BOUNDS), table)
    goals = []
    for column, (what, bound) in enumerate(_BOUNDS.items()):
        ratio, family = max((own[column], family) for family, own in families.items())
        goals.append(Goal(f"worst {what}: {family}", ratio, "≤", bound))
    print_goals(goals)
