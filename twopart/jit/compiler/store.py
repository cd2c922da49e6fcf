"""The folder in which builds are kept: each kernel's IR and object files, and the libraries."""

import json
import os
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from twopart.jit.library import SUPPORT

ROOT = Path(__file__).parents[3]
_KEPT_SECONDS = 7 * 24 * 3600
"""How long a file outlasts its last use, so that going back to another branch is quick."""


class Contents(NamedTuple):
    """What a library was built from."""

    file_name: str
    fingerprints: dict[str, str]
    """By symbol."""


def write_whole(path: Path, data: bytes) -> None:
    """No other process, and no later one, sees a part of it."""
    draft = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    with draft.open("wb") as file:
        file.write(data)
        os.fsync(file.fileno())
    draft.replace(path)


class Store(NamedTuple):
    folder: Path = ROOT / "build" / "kernels"
    checks_bounds: bool = False

    def _listing(self, library: str) -> Path:
        """Fingerprints are of bytecode, so each Python has its own."""
        checked = "-checked" if self.checks_bounds and library != SUPPORT else ""
        return self.folder / f"{library}{checked}.{sys.implementation.cache_tag}.json"

    def contents(self, library: str) -> Contents | None:
        """Of the latest build of this library, if that is still there."""
        with suppress(OSError, ValueError, TypeError):
            contents = Contents(*json.loads(self._listing(library).read_bytes()))
            return contents if (self.folder / contents.file_name).exists() else None
        return None

    def publish(self, library: str, contents: Contents) -> None:
        write_whole(self._listing(library), json.dumps(contents).encode())

    def prune(self, used: Iterable[Path]) -> None:
        for path in used:
            with suppress(FileNotFoundError):
                os.utime(path)
        for path in self.folder.iterdir():
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    path.unlink()
