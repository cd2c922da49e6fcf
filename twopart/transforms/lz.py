"""LZ77 matches, sent as side information. The bytes left over, the literals, are handed on."""

from collections.abc import Sequence

import numpy as np

from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.errors import CorruptDataError
from twopart.immutable import immutable, value_type
from twopart.jit.kernel import I64, U8, ConstU8, inline, kernel
from twopart.jit.words import at, load_word, put, store_word
from twopart.stream import BYTE, Element, Stream
from twopart.transforms.base import Transform, require_input
from twopart.wording import counted

SHORTEST = 4
REPEAT_CODES = 2
"""Offset codes 0 and 1 repeat the last offset and the one before. Any other is offset + 1."""


@inline
def _copy(source: ConstU8, first: int, out: U8, here: int, count: int, by_words: bool) -> None:
    """Copy `count` bytes in ascending order. Unless `by_words`, they may overlap closely."""
    done = 0
    while by_words and done + 8 <= count:
        store_word(out, here + done, load_word(source, first + done))
        done += 8
    for place in range(done, count):
        put(out, here + place, at(source, first + place))


@kernel
def _gather(literal_lengths: I64, lengths: I64, data: ConstU8, literals: U8) -> None:
    """Fill `literals` from `data`, in which `literal_lengths` and match `lengths` take turns."""
    here = used = 0
    for match in range(len(lengths) + 1):
        count = literal_lengths[match] if match < len(lengths) else len(literals) - used
        _copy(data, here, literals, used, count, True)
        here, used = here + count + (lengths[match] if match < len(lengths) else 0), used + count


@kernel
def _expand(
    literal_lengths: I64,
    lengths: I64,
    offset_codes: I64,
    literals: ConstU8,
    history: ConstU8,
    out: U8,
) -> bool:
    """Fill `out` from `literals` and matches. False if a match starts before `history` does.

    `literal_lengths`, `lengths` and `offset_codes` are a `Matches`, known to add up to the sizes.
    """
    here = used = 0
    latest = earlier = 1
    for match in range(len(lengths) + 1):
        count = literal_lengths[match] if match < len(lengths) else len(literals) - used
        _copy(literals, used, out, here, count, True)
        here, used = here + count, used + count
        if match == len(lengths):
            break
        code = offset_codes[match]
        if code:
            latest, earlier = earlier if code == 1 else code - REPEAT_CODES + 1, latest
        if latest > len(history) + here:
            return False
        end, count = here + lengths[match], min(max(latest - here, 0), lengths[match])
        _copy(history, len(history) + here - latest, out, here, count, True)
        here, period = here + count, latest
        while here < end:
            # A match that overlaps itself is periodic, so it can be copied from twice as far back.
            count = min(period, end - here) if period < 64 else end - here
            _copy(out, here - period, out, here, count, period >= 8)
            here, period = here + count, 2 * period
    return True


def _class_of(values: I64) -> I64:
    return np.minimum(values, 2)


@value_type
class Matches:
    literal_lengths: I64
    """Before each match."""
    lengths: I64
    offset_codes: I64

    @property
    def _length_contexts(self) -> I64:
        return 3 * _class_of(self.literal_lengths) + _class_of(self.offset_codes)

    def write(self, writer: ColumnWriter, to_the_end: bool) -> None:
        """After their number. The length of a last match that runs `to_the_end` goes unsaid."""
        said = len(self.lengths) - to_the_end
        writer.column(self.literal_lengths)
        writer.column(self.offset_codes, _class_of(self.literal_lengths))
        writer.column(self.lengths[:said] - SHORTEST, self._length_contexts[:said])

    @classmethod
    def read(
        cls, reader: ColumnReader, count: int, size: int, shortest: int, to_the_end: bool
    ) -> "Matches":
        before = reader.column("the literals before a match", count, size)
        codes = reader.column("the offset of a match", count, 1 << 32, _class_of(before))
        matches, said = cls(before, np.zeros(count, np.int64), codes), count - to_the_end
        contexts = matches._length_contexts[:said]
        matches.lengths[:said] = reader.column("a match's length", said, size, contexts) + shortest
        left = size - int(before.sum() + matches.lengths.sum())
        if left < shortest * to_the_end:
            raise CorruptDataError("damaged: the matches overrun their segment")
        matches.lengths[said:] = left
        return matches


@value_type
class Parse:
    """The matches in a stream of `size` bytes."""

    matches: Matches
    size: int

    @property
    def n_literals(self) -> int:
        return self.size - int(self.matches.lengths.sum())


@immutable
class LZ(Transform[Parse]):
    NAME = "copies"
    SUITS_RECORDS = False

    def outputs(self, element: Element) -> Sequence[Element]:
        require_input(element.width == 8)
        return (BYTE,)

    def read_side(self, reader: ColumnReader, length: int) -> Parse:
        (code,) = reader.numbers(the_number_of_matches=2 * (length // SHORTEST))
        count, to_the_end = (code + 1) // 2, bool(code % 2)
        return Parse(Matches.read(reader, count, length, SHORTEST, to_the_end), length)

    def write_side(self, writer: ColumnWriter, side: Parse) -> None:
        matches = side.matches
        to_the_end = side.size > 0 and side.n_literals == int(matches.literal_lengths.sum())
        writer.column([2 * len(matches.lengths) - to_the_end])
        matches.write(writer, to_the_end)

    def lengths(self, side: Parse, length: int) -> Sequence[int]:
        return (side.n_literals,)

    def forward(self, stream: Stream, side: Parse) -> tuple[Parse, Sequence[Stream]]:
        (literals,) = self.room(side, stream)
        matches = side.matches
        _gather(matches.literal_lengths, matches.lengths, stream.data[0], literals.data[0])
        return side, (literals,)

    def inverse(self, side: Parse, streams: Sequence[Stream], out: Stream) -> None:
        columns = side.matches.literal_lengths, side.matches.lengths, side.matches.offset_codes
        if not _expand(*columns, streams[0].data[0], out.history, out.data[0]):
            raise CorruptDataError("damaged: a match starts before its frame")

    def describe(self, side: Parse, element: Element) -> list[str]:
        copied, repeats = side.size - side.n_literals, len(side.matches.lengths)
        return [f"{counted(copied, 'byte')} copied from earlier, in {counted(repeats, 'repeat')}"]
