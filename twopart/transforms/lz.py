"""A list of copies from earlier in the frame. The bytes left over, the literals, are modelled."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.errors import CorruptDataError
from twopart.jit.kernel import I32, I64, U8, ConstU8, inline, kernel
from twopart.jit.words import GOLDEN, at, i64, load_word, put, store_word, trailing_zeros

SHORTEST = 8
_RECENT = 2
"""Source codes under this name the latest distances; any other is this much over a distance − 1."""
_REACH = 40
"""Bytes that the longer of the two hashes reads."""


@inline
def _common(data: ConstU8, here: int, back: int) -> int:
    """How many bytes from `here` on equal those `back` earlier; the last few are left out."""
    end = here
    while end + 8 <= len(data):
        unlike = load_word(data, end) ^ load_word(data, end - back)
        if unlike:
            return end - here + i64(trailing_zeros(unlike) >> 3)
        end += 8
    return end - here


@kernel
def _find(data: ConstU8, least: int, seen: I32, copies: I64, literals: U8) -> int:
    """Greedy. A copy from a new distance must have `least` bytes. Returns the number of copies."""
    count = kept = done = here = 0
    latest = earlier = 1
    while here + _REACH <= len(data) and 3 * count < len(copies):
        short = load_word(data, here) * GOLDEN
        long = ((short ^ load_word(data, here + 12)) * GOLDEN) ^ load_word(data, here + _REACH - 8)
        slots = i64(short >> 40) & (len(seen) - 1), i64((long * GOLDEN) >> 40) & (len(seen) - 1)
        offered = latest, earlier, here - at(seen, slots[0]), here - at(seen, slots[1])
        put(seen, slots[0], here)
        put(seen, slots[1], here)
        best = back = start = end = 0
        for distance in offered:
            ahead = _common(data, here, distance) if 0 < distance <= here else 0
            if ahead:
                first, floor = here, max(max(done, distance), here - 4 * least)
                while first > floor and at(data, first - 1) == at(data, first - 1 - distance):
                    first -= 1
                known = (distance == latest) | (distance == earlier)
                worth = here + ahead - first - (max(least >> 2, SHORTEST) if known else least) + 1
                if worth > best:
                    best, back, start, end = worth, distance, first, here + ahead
        if not best:
            here += 1
            continue
        while start > max(done, back) and at(data, start - 1) == at(data, start - 1 - back):
            start -= 1
        source = 0 if back == latest else 1 if back == earlier else back - 1 + _RECENT
        copies[3 * count], copies[3 * count + 1] = start - done, end - start - SHORTEST
        copies[3 * count + 2] = source
        count += 1
        if source:
            latest, earlier = back, latest
        for place in range(done, start):
            put(literals, kept + place - done, at(data, place))
        kept += start - done
        done = here = end
    return count


@kernel
def _expand(skips: I64, lengths: I64, sources: I64, literals: ConstU8, out: U8) -> bool:
    """The sizes are known to add up. False if a copy starts before the frame."""
    here = used = 0
    latest = earlier = 1
    for copy in range(len(skips) + 1):
        skip = skips[copy] if copy < len(skips) else len(literals) - used
        for place in range(skip):
            put(out, here + place, at(literals, used + place))
        here, used = here + skip, used + skip
        if copy == len(skips):
            break
        if sources[copy]:
            latest, earlier = earlier if sources[copy] == 1 else sources[copy] - _RECENT + 1, latest
        if latest > here:
            return False
        end = here + lengths[copy] + SHORTEST
        while latest >= 8 and here + 8 <= end:
            store_word(out, here, load_word(out, here - latest))
            here += 8
        while here < end:
            put(out, here, at(out, here - latest))
            here += 1
    return True


def _class_of(values: I64) -> I64:
    return np.minimum(values, 2)


@dataclass(frozen=True)
class Copies:
    skips: I64
    """Literals before each copy."""
    lengths: I64
    """Less SHORTEST."""
    sources: I64

    @classmethod
    def find(cls, data: ConstU8, least: int) -> tuple["Copies", U8]:
        """The copies and the literals."""
        listed, literals = np.empty(3 * (len(data) // 16), np.int64), np.empty_like(data)
        seen = np.zeros(1 << min(len(data).bit_length() + 1, 22), np.int32)
        count = _find(data, least, seen, listed, literals)
        copies = cls(*(listed[column : 3 * count : 3].copy() for column in range(3)))
        kept = int(copies.skips.sum())
        left = data[kept + copies.copied :]
        literals[kept : kept + len(left)] = left
        return copies, literals[: kept + len(left)]

    @property
    def copied(self) -> int:
        return int(self.lengths.sum()) + SHORTEST * len(self.lengths)

    @cached_property
    def bits(self) -> int:
        writer = ColumnWriter()
        self.write(writer)
        return writer.bits

    def expand(self, literals: ConstU8, out: U8) -> None:
        if not _expand(self.skips, self.lengths, self.sources, literals, out):
            raise CorruptDataError("damaged: a copy starts before its frame")

    def write(self, writer: ColumnWriter) -> None:
        """After their number."""
        writer.column(self.skips)
        writer.column(self.sources, _class_of(self.skips))
        writer.column(self.lengths, 3 * _class_of(self.skips) + _class_of(self.sources))

    @classmethod
    def read(cls, reader: ColumnReader, count: int, size: int) -> "Copies":
        skips = reader.column("the gap before a copy", count, size)
        sources = reader.column("the distance of a copy", count, size + _RECENT, _class_of(skips))
        contexts = 3 * _class_of(skips) + _class_of(sources)
        copies = cls(skips, reader.column("the length of a copy", count, size, contexts), sources)
        if copies.copied + skips.sum() > size:
            raise CorruptDataError("damaged: the copies overrun their frame")
        return copies
