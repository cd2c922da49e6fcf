"""Real files (--corpus): this checkout against an earlier commit (--baseline), taking turns.

It needs the git history. Parts: the families.
"""

import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path
from subprocess import PIPE

import numpy as np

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


def _measure(process: "subprocess.Popen[str]", path: Path) -> list[float]:
    assert process.stdin and process.stdout
    print(json.dumps(str(path)), file=process.stdin, flush=True)
    line = process.stdout.readline()
    require(bool(line), f"no result for {path}")
    return list(json.loads(line))


def run(settings: Settings) -> None:
    archive = ["git", "archive", "--format=zip", settings.baseline, "twopart"]
    zipped = subprocess.check_output(archive, cwd=_ROOT)
    zipfile.ZipFile(io.BytesIO(zipped)).extractall(settings.scratch)
    files: dict[str, list[float]] = {}
    families: dict[str, list[float]] = {}
    with _start(_ROOT) as ours, _start(settings.scratch) as theirs:
        for family, names in settings.families().items():
            for name in names:
                path = settings.in_corpus(name)
                # One more turn than is asked for, since the first imports, and may compile.
                turns = range(settings.repeats + 1)
                times = [[_measure(each, path) for each in (ours, theirs)] for _ in turns]
                new, old = np.min(times, axis=0)
                files[name] = (new / old).tolist()
            columns = zip(*(files[name] for name in names), strict=True)
            families[family] = list(map(geomean, columns))
    families["all files"] = list(map(geomean, zip(*files.values(), strict=True)))
    for title, ratios in (("file", files), ("family", families)):
        table = [(name, *own) for name, own in ratios.items()]
        print_table(f"Each {title}, over {settings.baseline}", (title, *_BOUNDS), table)
    goals = []
    for column, (what, bound) in enumerate(_BOUNDS.items()):
        ratio, family = max((own[column], family) for family, own in families.items())
        goals.append(Goal(f"worst {what}: {family}", ratio, "≤", bound))
    print_goals(goals)
