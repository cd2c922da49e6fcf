"""Whatever a caller passes as a base."""

import os
import stat
from typing import Any

import numpy as np

from twopart.api.file_identity import (
    FileId,
    are_shared,
    file_ids,
    files_of_object,
    mapped_files,
    open_files,
)
from twopart.api.inputs import as_numpy, packed
from twopart.api.positional_file import PositionalFile
from twopart.container.base import Base
from twopart.errors import InputError


def _of_file(path: str | os.PathLike[Any]) -> Base:
    status, name = os.stat(path), os.path.abspath(path)
    if not stat.S_ISREG(status.st_mode):
        raise InputError("a base must be a regular file, since it is read more than once")
    file = PositionalFile(path)

    def is_replaced() -> bool:
        now = os.stat(name)
        return not os.path.samestat(now, status) or now.st_size != file.size

    return Base(file.size, lambda *span: np.frombuffer(file.read(*span), np.uint8), is_replaced)


def _files_of(base: Any) -> set[FileId]:
    """The files that a base is known to be read from."""
    if isinstance(base, str | os.PathLike):
        return file_ids(base)
    return files_of_object(base) | mapped_files(base)


def _refuse_shared(read: set[FileId], written: set[FileId]) -> None:
    """A base is needed for as long as any file that was compressed against it."""
    if are_shared(read, written):
        raise InputError("the file to be written is the base itself, or holds it")


def as_base(given: Any, out: Any = None) -> Base | None:
    """From a path, or anything that `compress` takes.

    `out` is the array, path or file object that is about to be written. That will not change it.
    """
    if given is None or isinstance(given, Base):
        return given
    is_path = isinstance(out, str | bytes | os.PathLike)
    written = file_ids(out) if is_path else files_of_object(out) | mapped_files(out)
    if written:
        _refuse_shared(_files_of(given), written)
    if isinstance(given, str | os.PathLike):
        return _of_file(given)
    try:
        source = as_numpy(given)
        data = packed(source).data
    except InputError as error:
        raise InputError(f"the base is no path, and cannot be read as data: {error}") from error
    if written and source is not given:
        # Another package's array may be read from any file that this process has open.
        _refuse_shared(mapped_files(source) | (open_files() if is_path else set()), written)
    if isinstance(out, np.ndarray) and np.may_share_memory(data, out):
        data = data.copy()
    return Base(len(data), lambda start, count: data[start : start + count])
