"""What a dtype or a header says of some bytes. It is only a proposal, and may be wrong."""

import math
import struct
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from twopart.encoder import constants
from twopart.jit.kernel import ConstU8
from twopart.stream import BIT, Element
from twopart.transforms.elements import MAX_ROW

ENDLESS = 1 << 63
LOOSE_BYTES = 128
"""Fewer bytes than this are cheaper left loose, as a .npy header is, than given a model."""


class Hint(NamedTuple):
    start: int
    """Where its header begins. Like `first` and `stop`, this is a place in the file."""
    first: int
    """Of the elements."""
    stop: int
    element: Element | None
    """None if they are not plain numbers."""
    kind: str = "u"
    strides: tuple[int, ...] = ()
    """Elements in a step along each axis but the last, ascending."""
    is_tensor: bool = False
    """Whether it is from a checkpoint, and so likely to be a network's weights."""

    @classmethod
    def of_array(
        cls, dtype: np.dtype[Any], shape: tuple[int, ...], start: int = 0, first: int = 0
    ) -> "Hint":
        """Bools are taken to be packed, a bit each."""
        stop = first + math.prod(shape) * dtype.itemsize
        size = {"c": dtype.itemsize // 2, "U": 4, "S": 1}.get(dtype.kind, dtype.itemsize)
        if size not in (1, 2, 4, 8) or dtype.names or not dtype.itemsize:
            return cls(start, first, stop, None)
        shape = (*shape, dtype.itemsize // size)
        steps = {math.prod(shape[axis:]) for axis in range(1, len(shape))}
        # No frame holds two of a longer row.
        strides = tuple(sorted(own for own in steps - {math.prod(shape)} if 1 < own < MAX_ROW))
        if dtype.kind == "b":
            return cls(start, first, first + (math.prod(shape) + 7) // 8, BIT, "u", strides)
        kind = "f" if dtype.kind in "fcV" else "i" if dtype.kind in "imM" else "u"
        element = Element(8 * size, size > 1 and dtype.byteorder != ">")
        return cls(start, first, stop, element, kind, strides)

    def with_stride(self, step: int) -> "Hint":
        """With one more axis, whose step need not divide the others or be a multiple of them."""
        added = {step} if 1 < step < MAX_ROW else set()
        return self._replace(strides=tuple(sorted({*self.strides, *added})))


class Lead(NamedTuple):
    """A place in the file where another header may begin."""

    place: int
    stop: int = ENDLESS
    """Where the member of an archive ends. Nothing that it says reaches further."""
    read: "Reader | None" = None
    """None if it may be of any format."""


def into_member(first: int, stop: int) -> list[Lead]:
    """A lead into a member of an archive; an empty list if the member is small."""
    return [Lead(first, stop)] * (stop - first >= constants.SMALLEST_MEMBER)


Reader = Callable[[ConstU8, int], Iterable[Hint | Lead]]
"""Takes the frame's bytes from a header on, and their place in the file. It may raise one of
`UNSOUND`, and then what it has yielded stands."""
UNSOUND = ValueError, LookupError, ArithmeticError, struct.error
