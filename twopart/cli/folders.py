"""The files in folders, for `-r`."""

import os
from collections.abc import Iterable, Iterator

from twopart.cli.names import PIPE, is_draft, is_named_as_compressed


def files_under(names: Iterable[str], compressed: bool) -> Iterator[str]:
    """`names`, with each folder replaced by its regular files that are, or are not, .2p files."""
    for name in names:
        if name != PIPE and os.path.isdir(name):
            yield from _walk(name, compressed)
        else:
            yield name


def _walk(top: str, compressed: bool) -> Iterator[str]:
    """In order of name, and through no link."""
    unreadable: list[OSError] = []
    for folder, folders, names in os.walk(top, onerror=unreadable.append):
        folders.sort()
        for name in sorted(names):
            path = os.path.join(folder, name)
            wanted = is_named_as_compressed(path) == compressed and not is_draft(name)
            # What cannot be examined is passed on, for its job to report.
            plain = os.path.isfile(path) and not os.path.islink(path)
            if wanted and (plain or not os.path.lexists(path)):
                yield path
    yield from (error.filename for error in unreadable)
