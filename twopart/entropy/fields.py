"""Plain fields between the codes: bytes, and integers of seven bits a byte."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from twopart.errors import CorruptDataError, LimitError
from twopart.jit.kernel import ConstU8

Piece = bytes | ConstU8


def varint(value: int) -> bytes:
    """Lowest seven bits first; a byte's top bit says that another follows."""
    if value < 128:
        return bytes((value,))
    groups = [((value >> shift) & 127) | 128 for shift in range(0, value.bit_length() or 1, 7)]
    groups[-1] &= 127
    return bytes(groups)


def within(name: str, value: int, limit: int) -> int:
    if value > limit:
        raise LimitError(f"{name} is {value}, over the limit of {limit}")
    return value


@contextmanager
def enough_memory(what: str) -> Iterator[None]:
    """For work whose size the input declares."""
    try:
        yield
    except MemoryError:
        raise LimitError(f"there is not enough memory for {what}") from None


def from_the_future(what: str) -> CorruptDataError:
    """For a tag that this release does not know."""
    return CorruptDataError(f"written by a newer twopart, or altered since: it uses {what}")


class Cursor:
    """Reads fields from memory, without copying."""

    def __init__(self, data: bytes | memoryview | ConstU8) -> None:
        self._data = memoryview(data)  # type: ignore[arg-type]
        self.position = 0

    def some(self, count: int) -> memoryview:
        """The next `count` bytes; fewer only at the end."""
        taken = self._data[self.position : self.position + count]
        self.position += len(taken)
        return taken

    def tail(self, count: int) -> tuple[bytes, int] | None:
        """The data's last `count` bytes and its size, where those can be had cheaply."""
        return bytes(self._data[max(len(self._data) - count, 0) :]), len(self._data)

    def take(self, count: int) -> memoryview:
        taken = self.some(count)
        if len(taken) < count:
            raise CorruptDataError("truncated: the data ends too soon")
        return taken

    def array(self, count: int) -> ConstU8:
        return np.frombuffer(self.take(count), np.uint8)

    def rest(self) -> ConstU8:
        return self.array(len(self._data) - self.position)

    def byte(self) -> int:
        return self.take(1)[0]

    def varint(self, name: str, limit: int) -> int:
        value = 0
        for shift in range(0, 63, 7):
            byte = self.byte()
            value |= (byte & 127) << shift
            if byte < 128 and (byte or not shift):
                return within(name, value, limit)
            if not byte:
                break
        raise CorruptDataError(f"damaged: {name} is not a well-formed number")
