"""twopart's real command line, run as a child process."""

import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from benchmarks.race import require

TWOPART = (sys.executable, "-m", "twopart")


def command(*args: str | Path, env: Mapping[str, str] | None = None) -> None:
    """Run `twopart ARGS`, which must succeed."""
    done = subprocess.run(
        [*TWOPART, *args], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, env=env
    )
    require(done.returncode == 0, f"twopart {' '.join(map(str, args))}: {done.stderr}")


def write_file(path: Path, pieces: Iterable[bytes]) -> Path:
    with path.open("wb") as file:
        file.writelines(pieces)
    return path
