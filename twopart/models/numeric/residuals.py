"""Everything in a numeric model but its tables: what turns elements into residuals and contexts."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.entropy.token_tables import TOKENS
from twopart.errors import CorruptDataError
from twopart.immutable import immutable
from twopart.jit.groups import GROUP, TILE
from twopart.jit.kernel import I32, I64, U16, U64, ConstU8, Varied, kernel_for
from twopart.jit.scratch import borrowed
from twopart.models.numeric import coder
from twopart.models.numeric.predictor import MAX_LAG, Linear, Scale, complete_scale
from twopart.models.numeric.settings import Settings, settings
from twopart.models.numeric.step import FIRST_TAP, TAPS_AT_ONCE
from twopart.models.numeric.tables import CELLS
from twopart.models.numeric.tokens import MAX_MANTISSA_BITS, Tokens
from twopart.models.numeric.wavefront import (
    MAX_LANES,
    Wavefront,
    locate,
    masks_of,
    suits_rows,
    wavefront_of,
)
from twopart.stream import Element, Order

_SLIDE = 8 * TILE
"""The fewest steps between one slide of the histories and the next."""


@kernel_for("u4", "u8", nogil=False)
def _complete(
    settings: Settings,
    lags: I64,
    steps: int,
    biases: I64,
    given: I64,
    offsets: I64,
    weights: Varied,
) -> int:
    """Complete the `settings` for so many `steps`, and fill a `Pass`'s `offsets` and `weights`.

    `lags` are those to list for a group. `biases` and the `given` weights are a `Linear`'s, and
    `weights` starts as zeros. Returns the depth of the histories.
    """
    s, taps = settings[0], len(given) // len(biases)
    complete_scale(s)
    s.depth, s.listed = locate(s, lags, steps, offsets), len(lags)
    for row in range(len(biases)):
        bias = biases[row]
        for tap in range(taps):
            weights[row * s.listed + FIRST_TAP + tap] = given[row * taps + tap]
            bias -= given[row * taps + tap] * s.start
        weights[row * s.listed] = bias
    return int(s.depth)


class Pass(NamedTuple):
    """What a kernel needs to go over one record. It is one call's, and may be used again."""

    settings: Settings
    masks: U64
    offsets: I64
    weights: NDArray[Any]
    values: NDArray[Any]
    errors: U16
    tiles: NDArray[Any]
    rows: I64


class Residuals(NamedTuple):
    """Residuals and their marks, in order of step and then of lane."""

    settings: Settings
    values: NDArray[Any]
    marks: U16

    def counts(self) -> "Counts":
        cells = borrowed("counts", CELLS * TOKENS, np.int32)
        by_cell, by_token = np.empty(CELLS, np.int32), np.zeros(TOKENS, np.int32)
        coder.count(self.marks, cells, by_cell, by_token)
        return Counts(cells.reshape(CELLS, TOKENS), by_cell, by_token)


class Counts(NamedTuple):
    cells: I32
    """The count of each token in each cell."""
    by_cell: I32
    by_token: I32


@immutable
class Scan:
    element: Element
    lanes: int
    row: int
    """0 if each lane takes one stretch."""
    order: Order
    fill: int | None
    linear: Linear
    scale: Scale
    tokens: Tokens
    bridges: bool = False
    """Whether a fill value is replaced, for later predictions, by its own prediction.

    That suits a lone fill value but diverges in a region of them. Otherwise the mean of two
    neighbours replaces it.
    """

    @classmethod
    def read(cls, reader: ColumnReader, element: Element) -> Self:
        width = element.width
        if width < 8:
            raise CorruptDataError("damaged: the numeric model needs elements of whole bytes")
        others, row, order, has_fill, *tokens = reader.numbers(
            the_number_of_lanes=MAX_LANES - 1,
            the_length_of_a_row=MAX_LAG,
            the_order=max(Order),
            the_kind_of_fill=2,
            the_number_of_raw_bits=width - 1,
            the_number_of_mantissa_bits=MAX_MANTISSA_BITS,
        )
        lanes, fill = others + 1, int(reader.words(1)[0]) if has_fill else None
        linear, scale = Linear.read(reader, width), Scale.read(reader)
        if (
            (lanes > GROUP and lanes % GROUP)
            or (row and not suits_rows(lanes, row, linear.channels))
            or (fill or 0) >> width
        ):
            raise CorruptDataError("damaged: the numeric model's parts do not go together")
        return cls(
            element, lanes, row, Order(order), fill, linear, scale, Tokens(*tokens), has_fill == 2
        )

    def write(self, writer: ColumnWriter) -> None:
        writer.column(
            (
                self.lanes - 1,
                self.row,
                self.order,
                (self.fill is not None) * (1 + self.bridges),
                *self.tokens,
            )
        )
        writer.column([] if self.fill is None else [self.fill])
        self.linear.write(writer)
        self.scale.write(writer)

    def is_like(self, other: "Scan") -> bool:
        """Whether it finds the same residuals and cells."""

        def key(scan: Scan) -> tuple[object, ...]:
            linear = vars(scan.linear).values()
            arrays = (own.tolist() if isinstance(own, np.ndarray) else own for own in linear)
            return *(vars(scan) | {"linear": None}).values(), *arrays

        return key(self) == key(other)

    @property
    def word(self) -> type[np.unsignedinteger[Any]]:
        """What the arithmetic wraps round in."""
        return np.uint64 if self.element.width == 64 else np.uint32

    def wavefront(self, length: int) -> Wavefront:
        return wavefront_of(length, self.lanes, self.linear.channels, self.row)

    def settings(self, front: Wavefront) -> Settings:
        (width, little_endian), scale = self.element, self.scale
        fill = (self.fill or 0).to_bytes(width // 8, "little" if little_endian else "big")
        flip_negative, flip_positive = self.order.flips(width)
        return settings(
            **scale.settings(),
            size=width // 8,
            width=width,
            ones=(1 << width) - 1,
            half=(1 << (width - 1)) - 1,
            is_big_endian=width > 8 and not little_endian,
            rotates=self.order == Order.MAGNITUDE,
            flip_negative=flip_negative,
            flip_positive=flip_positive,
            has_fill=self.fill is not None,
            bridges=self.bridges,
            fill=int.from_bytes(fill, "little"),
            **front.fields,
            start=self.linear.start,
            opening=TILE * self.linear.opening,
            fraction_bits=self.linear.fraction_bits,
            raw_bits=self.tokens.raw_bits,
            mantissa_bits=self.tokens.mantissa_bits,
        )

    def prepare(self, front: Wavefront) -> Pass:
        own, linear, taps = self.settings(front), self.linear, len(self.linear.lags)
        pads = (front.channels, front.row - front.channels) if front.skew else (0, 0)
        lags = [*pads, *self.scale.lags, *linear.lags.tolist()]
        lags += [lags[-1]] * (-taps % TAPS_AT_ONCE) + [0]
        offsets = np.empty(front.breadth // GROUP * len(lags), np.int64)
        weights, steps = np.zeros(len(linear.biases) * len(lags), self.word), front.steps
        given = np.array(lags), steps, linear.biases, linear.weights.ravel()
        depth = _complete(own, *given, offsets, weights)
        size = (depth + min(max(depth, _SLIDE), steps) + TILE) * front.stride + 2 * GROUP
        return Pass(
            own,
            masks_of(front),
            offsets,
            weights,
            borrowed("values", size, self.word),
            borrowed("errors", size, np.uint16),
            borrowed("tiles", TILE * (front.breadth + TILE), self.word),
            np.empty(3 * front.lanes, np.int64),
        )

    def residuals(self, rows: ConstU8, length: int) -> Iterator[Residuals]:
        """The residuals of each record in `rows`."""
        front = self.wavefront(length)
        prepared = self.prepare(front)
        for record in range(len(rows)):
            found = predicted(prepared, front, rows[record : record + 1])
            coder.find_cells(*prepared[:3], prepared.errors, found.marks)
            yield found


def predicted(prepared: Pass, front: Wavefront, rows: ConstU8) -> Residuals:
    """The residuals of the records in `rows`, end to end. Their marks have no cells yet."""
    size = front.steps * front.breadth
    values = borrowed("residuals", len(rows) * size, prepared.values.dtype)
    marks = borrowed("marks", len(rows) * size, np.uint16)
    for index, data in enumerate(rows):
        own = slice(index * size, (index + 1) * size)
        coder.find_residuals(*prepared, data, values[own], marks[own])
    return Residuals(prepared.settings, values, marks)
