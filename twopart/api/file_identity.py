"""Which files stand behind a path, a file object or an array, whatever names they go by."""

import mmap
import os
import stat
from contextlib import suppress
from typing import Any

import numpy as np

FileId = tuple[int, int]
"""A device and an inode."""
_ANY_FILE = -1, -1
"""Stands for the file of a memory map, where the system does not tell which that is."""
_MAPS = "/proc/self/maps"
_DESCRIPTORS = "/dev/fd"


def file_ids(*files: Any) -> set[FileId]:
    """Of those paths and descriptors that lead to a regular file."""
    found = set()
    for file in files:
        with suppress(OSError):
            if stat.S_ISREG((status := os.stat(file)).st_mode):
                found.add((status.st_dev, status.st_ino))
    return found


def files_of_object(file: Any) -> set[FileId]:
    """The file whose descriptor it has, if any."""
    with suppress(AttributeError, OSError, ValueError):
        return file_ids(file.fileno())
    return set()


def open_files() -> set[FileId]:
    with suppress(OSError):
        return file_ids(*map(int, os.listdir(_DESCRIPTORS)))
    return set()


def _paths_mapped_at(address: int) -> list[bytes]:
    """The kernel's record follows a rename, and covers maps made by any library."""
    with open(_MAPS, "rb") as maps:
        for line in maps:
            span, *fields = line.rstrip(b"\n").split(maxsplit=5)
            start, stop = (int(bound, 16) for bound in span.split(b"-"))
            if start <= address < stop:
                return [name.replace(b"\\012", b"\n") for name in fields[4:] if name[:1] == b"/"]
    return []


def mapped_files(data: Any) -> set[FileId]:
    """The file that an array or a buffer is a memory map of, if any."""
    owner, name = data, None
    while isinstance(owner, np.ndarray | memoryview):
        name = name or getattr(owner, "filename", None)
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    if owner is None or isinstance(owner, bytes | bytearray):
        return set()
    if not os.path.exists(_MAPS):
        return file_ids(name) if name else {_ANY_FILE} if isinstance(owner, mmap.mmap) else set()
    try:
        array = data if isinstance(data, np.ndarray) else np.asarray(memoryview(data))
    except (TypeError, ValueError):
        return set()
    return file_ids(*_paths_mapped_at(array.ctypes.data))


def are_shared(ours: set[FileId], theirs: set[FileId]) -> bool:
    """Whether some file may be in both."""
    return bool(ours and theirs and (ours & theirs or _ANY_FILE in ours | theirs))
