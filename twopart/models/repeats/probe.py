"""A quick look for repeats, at a sample of places that equal content would both be in."""

from typing import NamedTuple

import numpy as np

from twopart.jit.kernel import F64, I32, ConstU8, Word, kernel
from twopart.jit.vectors import load_words
from twopart.jit.words import GOLDEN, ONE, ZERO, at, i64, load_word, put, trailing_zeros, u64

_SIDE = 48
"""A match is followed this far each way."""
_LONG = 2 * _SIDE
_ANCHORS = 4096
_DENSE = 4096
_NAMING_BITS = 32
"""About what it costs to say where a repeat comes from."""


@kernel
def _probe(data: ConstU8, threshold: Word, seen: I32, found: F64) -> None:
    """Count anchors by how many bytes of their match differ from the byte before them.

    Runs say nothing, since contexts already see them. A match of full length counts as _LONG.
    """
    budget = 4 * len(seen)
    for block in range(_SIDE + 1, len(data) - 72 - _SIDE, 64):
        anchors = ZERO
        for offset in range(8):
            anchors |= (load_words(data, block + offset) * GOLDEN + GOLDEN < threshold) << (
                8 * offset
            )
        while anchors and budget:
            bit = trailing_zeros(anchors)
            anchors &= anchors - ONE
            here = block + 8 * (bit & 7) + (bit >> 3)
            budget -= 1
            if at(data, here) == at(data, here + 1):
                continue
            word = load_word(data, here)
            slot = i64(((word ^ (word >> 29)) * GOLDEN) >> 40) & (len(seen) - 1)
            back, novel = here - at(seen, slot), 0
            put(seen, slot, here)
            if back < here and load_word(data, here - back) == word:
                first, end = here, here + 8
                while first > here - _SIDE and at(data, first - 1) == at(data, first - 1 - back):
                    first -= 1
                while end < here + _SIDE and at(data, end) == at(data, end - back):
                    end += 1
                for place in range(first, end):
                    novel += at(data, place) != at(data, place - 1)
                if end - first == _LONG and novel > _LONG // 4:
                    novel = _LONG
            found[novel] += 1


class Repeats(NamedTuple):
    shares: F64
    """Of anchors, by the novel bytes in their match."""

    @classmethod
    def of(cls, data: ConstU8) -> "Repeats":
        """Content with a short period may hold no sparse anchor, so a piece is probed densely."""
        counts = np.zeros((2, _LONG + 1))
        middle = max(len(data) - _DENSE, 0) // 2
        for found, piece in zip(counts, (data, data[middle : middle + _DENSE]), strict=True):
            anchors = min(_ANCHORS, len(piece)) + len(piece) // 1024
            threshold = u64(min((anchors << 64) // max(len(piece), 1), 2**64 - 1))
            _probe(piece, threshold, np.zeros(2 << anchors.bit_length(), np.int32), found)
            if found.sum() > _ANCHORS // 8 or len(data) <= _DENSE:
                break
        return cls(found / max(found.sum(), 1))

    @property
    def long(self) -> float:
        """The share of the data that lies in long repeats."""
        return float(self.shares[_LONG])

    def saving(self, bits_a_novel_byte: float) -> float:
        """A rough share of the code that pointing at repeats would save."""
        worth = np.arange(1, _LONG + 1) * max(bits_a_novel_byte, 1e-9)
        worth[-1] *= 16
        return float(self.shares[1:] @ np.maximum(1 - _NAMING_BITS / worth, 0))
