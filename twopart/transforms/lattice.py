"""Replaces each element by its index on a grid: whole minutes held as nanoseconds, decimals held as
floats, or floats held in wider ones. Whatever is not on the grid is listed, so it is always exact.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.errors import CorruptDataError
from twopart.immutable import value_type
from twopart.jit.kernel import I64, U64
from twopart.stream import Element, Stream
from twopart.transforms import grids
from twopart.transforms.base import Transform, require_input
from twopart.transforms.grids import Grid, Kind
from twopart.transforms.palette import look_up
from twopart.wording import counted

MOST_EXCEPTIONS = 8
"""The encoder lists at most one element in this many, beside floats that are only a little off."""
_NEAR_BITS = 8
MAX_CHANGES = 1 << 12
TABLE_WIDTH = 16
"""Indices up to this width can be looked up, and so can be amended."""


class Listed(NamedTuple):
    """Words that belong to some places, or to some indices."""

    places: I64 = np.empty(0, np.int64)
    """Ascending."""
    words: U64 = np.empty(0, np.uint64)

    @classmethod
    def read(cls, reader: ColumnReader, count: int, length: int, each: int = 1) -> "Listed":
        if not count:
            return _NONE
        places = np.cumsum(reader.column("a gap in a list", count, length) + 1) - 1
        if places[-1] >= length:
            raise CorruptDataError("damaged: a lattice lists a place past the last")
        return cls(places, reader.words(count * each, _word_contexts(each, count)))

    def write(self, writer: ColumnWriter) -> None:
        if count := len(self.places):
            writer.column(np.diff(self.places, prepend=-1) - 1)
            writer.column(self.words, _word_contexts(len(self.words) // count, count))

    @classmethod
    def corrections(cls, places: I64, wanted: NDArray[Any], made: NDArray[Any]) -> "Listed":
        """The zigzagged differences that turn `made` into `wanted`, at `places`.

        The sign is first rotated to the lowest bit, so that −0 and 0 differ by only 1.
        """
        change = (_rotated(wanted, 1) - _rotated(made, 1)).view(f"i{made.itemsize}")
        zigzag = (change << 1) ^ (change >> (8 * made.itemsize - 1))
        return cls(places, zigzag.view(made.dtype).astype(np.uint64))

    def correct(self, values: NDArray[Any]) -> None:
        if len(self.places):
            change = ((self.words >> 1) ^ -(self.words & 1)).astype(values.dtype)
            values[self.places] = _rotated(_rotated(values[self.places], 1) + change, -1)


_NONE = Listed()


def _word_contexts(each: int, count: int) -> I64 | None:
    """For `count` entries of `each` words: a word's context is its place in its entry."""
    return np.tile(np.arange(each), count) if each > 1 else None


def _rotated(values: NDArray[Any], left: int) -> NDArray[Any]:
    width = 8 * values.itemsize
    rotated: NDArray[Any] = (values << (left % width)) | (values >> (-left % width))
    return rotated


class Side(NamedTuple):
    changes: Listed = _NONE
    """The places from which another grid holds."""
    amendments: Listed = _NONE
    """Indices whose element is always a little off, as when it was rounded twice."""
    exceptions: Listed = _NONE
    """Places whose element is not that of their index."""


@value_type
class Lattice(Transform[Side | None]):
    NAME = "lattice"

    kind: Kind
    signed: bool
    width: int
    """Of an index."""
    grid: Grid
    fill: int | None = None
    """The fill value, if any. Under every grid it takes the index furthest from zero."""

    @classmethod
    def read(cls, reader: ColumnReader, element: Element) -> Self:
        number, signed, log_size, has_fill = reader.numbers(
            the_kind_of_grid=max(Kind), the_sign_flag=1, the_width=3, the_fill_flag=1
        )
        kind, width = Kind(number), 8 << log_size
        words = reader.words(kind.words + has_fill).tolist()
        require_input(kind.allows(width, element.width))
        if (has_fill and words[-1] >> element.width) or (
            kind == Kind.SCALED and words[0] >= 2 * grids.EXPONENT_BIAS
        ):
            raise CorruptDataError("damaged: the lattice's exponent or fill value is out of range")
        return cls(kind, bool(signed), width, tuple(words[: kind.words]), *words[kind.words :])

    def write(self, writer: ColumnWriter) -> None:
        has_fill = self.fill is not None
        writer.column((self.kind, self.signed, self.width.bit_length() - 4, has_fill))
        writer.column([*self.grid, *[self.fill or 0] * has_fill])

    def outputs(self, element: Element) -> Sequence[Element]:
        return (Element(self.width, self.width > 8),)

    def read_side(self, reader: ColumnReader, length: int) -> Side:
        table = 1 << self.width if self.width <= TABLE_WIDTH else 0
        changes, amendments, exceptions = reader.numbers(
            the_number_of_grids=min(length, MAX_CHANGES),
            the_number_of_amendments=table,
            the_number_of_exceptions=length,
        )
        if changes and amendments:
            raise CorruptDataError("damaged: a lattice of several grids has amendments")
        return Side(
            Listed.read(reader, changes, length, self.kind.words),
            Listed.read(reader, amendments, table),
            Listed.read(reader, exceptions, length),
        )

    def write_side(self, writer: ColumnWriter, side: Side | None) -> None:
        writer.column([len(own.places) for own in side or Side()])
        for own in side or ():
            own.write(writer)

    def _pieces(self, side: Side, length: int) -> tuple[I64, U64]:
        first = np.array(self.grid, np.uint64)
        return np.append(side.changes.places, length), np.concatenate((first, side.changes.words))

    def _fill_in(self, side: Side, indices: NDArray[Any], out: NDArray[Any]) -> None:
        """Give `out` the elements that `indices` stand for, without correcting the exceptions."""
        is_worth_a_table = self.kind != Kind.INTEGERS and len(out) >> self.width > 1
        if len(side.amendments.places) or (is_worth_a_table and not len(side.changes.places)):
            table = np.empty(1 << self.width, out.dtype)
            unsigned = np.arange(len(table), dtype=f"u{indices.itemsize}")
            self._fill_in(Side(), unsigned.view(indices.dtype), table)
            side.amendments.correct(table)
            look_up(indices.view(unsigned.dtype), table, out)
        else:
            grids.elements(self.kind, indices, *self._pieces(side, len(out)), self.fill, out)

    def misses(self, values: NDArray[Any]) -> I64:
        """The places of the unsigned `values` that are not on the grid."""
        indices = np.empty(len(values), f"{'i' if self.signed else 'u'}{self.width // 8}")
        return np.flatnonzero(self._indexed(Side(), values, indices) != values)

    def _indexed(self, side: Side, values: NDArray[Any], indices: NDArray[Any]) -> NDArray[Any]:
        """Fill `indices` for the unsigned `values`. Returns the elements that those stand for."""
        grids.indices(self.kind, values, *self._pieces(side, len(values)), indices)
        if self.fill is not None:
            known = np.iinfo(indices.dtype)
            hole = indices.dtype.type(known.min or known.max)
            np.putmask(indices, values == values.dtype.type(self.fill), hole)
        made = np.empty_like(values)
        self._fill_in(side, indices, made)
        return made

    def _amended(
        self,
        side: Side,
        values: NDArray[Any],
        indices: NDArray[Any],
        made: NDArray[Any],
        places: I64,
    ) -> Side:
        """`side` with an amendment for each index whose element is more often wrong than right."""
        indices, size = indices.view(f"u{indices.itemsize}"), 1 << self.width
        wrong = np.bincount(indices[places], minlength=size)
        amended = np.flatnonzero(2 * wrong > np.bincount(indices, minlength=size))
        examples = np.empty(size, np.int64)
        examples[indices[places]] = places
        examples = examples[amended]
        return side._replace(
            amendments=Listed.corrections(amended, values[examples], made[examples])
        )

    def forward(
        self, stream: Stream, side: Side | None
    ) -> tuple[Side | None, Sequence[Stream]] | None:
        """Finds the amendments and exceptions. With no `side` to hold them, any miss gives None."""
        (room,) = self.room(None, stream)
        values, indices = stream.native().ravel(), room.numbers(self.signed).ravel()
        made = self._indexed(side or Side(), values, indices)
        if not len(places := np.flatnonzero(made != values)):
            return side, (room,)
        if side is None:
            return None
        if self.kind == Kind.SCALED and self.width <= TABLE_WIDTH and not len(side.changes.places):
            side = self._amended(side, values, indices, made, places)
            self._fill_in(side, indices, made)
            places = np.flatnonzero(made != values)
        far = places
        if self.kind == Kind.SCALED and not len(side.changes.places):
            far = far[Listed.corrections(far, values[far], made[far]).words >> _NEAR_BITS > 0]
        if len(far) > len(values) // MOST_EXCEPTIONS:
            return None
        # A run of far exceptions repeats the index before it, or at the start the one after it.
        if len(far):
            lead = np.count_nonzero(far == np.arange(len(far)))
            starts = np.maximum.accumulate(np.where(np.diff(far, prepend=-2) > 1, far, 0))
            indices[far] = indices[np.where(starts, starts - 1, lead)]
            self._fill_in(side, indices, made)
        exceptions = Listed.corrections(places, values[places], made[places])
        return side._replace(exceptions=exceptions), (room,)

    def inverse(self, side: Side | None, streams: Sequence[Stream], out: Stream) -> None:
        with out.filled_natively() as values:
            self._fill_in(side or Side(), streams[0].numbers(self.signed).ravel(), values)
            (side or Side()).exceptions.correct(values)

    def describe(self, side: Side | None, element: Element) -> list[str]:
        if self.kind == Kind.NARROW:
            return [f"{self.width}-bit floats held in {element.width} bits"]
        if side and len(side.changes.places):
            return [f"values in steps, which change {counted(len(side.changes.places), 'time')}"]
        if self.kind == Kind.SCALED:
            return [
                f"floats in steps of {float(min(grids.scale_of(self.grid), Fraction(10**308))):.6g}"
            ]
        step, offset = self.grid
        if offset or step.bit_count() != 1:
            return [f"values in steps of {step:,}"]
        return [f"values whose lowest {counted(step.bit_length() - 1, 'bit')} can be left out"]
