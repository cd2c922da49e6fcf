"""File names as text that is safe to print."""

import os
import shlex
from contextlib import suppress

PIPE = "-"
SUFFIX = ".2p"
RAW_SUFFIX = ".2praw"


def suffix_of(name: str) -> str:
    """In lower case. A name that is only a suffix has none."""
    return os.path.splitext(name)[1].lower()


def is_named_as_compressed(path: str, suffix: str = SUFFIX) -> bool:
    """A file system may turn .2p into .2P, but other data is named so too: the content decides."""
    if suffix_of(path) != suffix or path.endswith(suffix):
        return suffix_of(path) == suffix
    from twopart.container.header import MAGIC

    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return file.read(len(MAGIC)) == MAGIC
    return False


def draft_name() -> str:
    """The temporary name of an output that is not yet complete."""
    return f".twopart-{os.urandom(8).hex()}.tmp"


def is_draft(name: str) -> bool:
    return name.startswith(".twopart-") and name.endswith(".tmp")


def printable(text: str) -> str:
    """`text` with control characters and bytes that are not UTF-8 written as \\xNN."""
    return "".join(
        char if char.isprintable() else "".join(f"\\x{byte:02x}" for byte in os.fsencode(char))
        for char in text
    )


def shown(name: str) -> str:
    """An input's name, for a message or a title."""
    return "stdin" if name == PIPE else printable(name)


def shell_word(name: str) -> str:
    """A name as a shell must be given it, never to be taken for an option."""
    if name.startswith("-") and name != PIPE:
        name = os.path.join(os.curdir, name)
    if name.isprintable():
        return shlex.quote(name)
    return "$'" + printable(name.replace("\\", "\\\\").replace("'", "\\'")) + "'"
