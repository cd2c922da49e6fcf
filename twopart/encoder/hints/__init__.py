"""Hints from a dtype and shape, or from the headers of known formats: a file for each format."""

import re
from collections.abc import Callable

from twopart.container.header import Content, Form
from twopart.encoder.hints import npy
from twopart.encoder.hints.hint import Hint
from twopart.jit.kernel import ConstU8
from twopart.stream import BIT

_READERS: dict[bytes, Callable[[ConstU8, int], list[Hint]]] = {
    npy.MAGIC: npy.read,
}
"""By magic. Each takes the bytes from there on, and their place in the file."""
_MAGIC = re.compile(b"|".join(map(re.escape, _READERS)))
_ENDLESS = 1 << 63


def of_content(content: Content) -> list[Hint]:
    if content.form == Form.ARRAY:
        return [Hint.of_array(content.dtype, content.shape)]
    return [] if content.form == Form.BYTES else [Hint(0, 0, _ENDLESS, BIT)]


def of_headers(data: ConstU8, start: int, places: range) -> list[Hint]:
    """From the first header that begins at one of `places` in the file, if any.

    `data` is the file's bytes from `start` on.
    """
    first, last = max(places.start - start, 0), min(places.stop - start, len(data))
    found = first < last and _MAGIC.search(data.data, first, last + max(map(len, _READERS)) - 1)
    return _READERS[found[0]](data[found.start() :], start + found.start()) if found else []
