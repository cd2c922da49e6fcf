"""Everything in a numeric model but its tables: what turns elements into residuals and contexts."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from twopart.entropy.columns import ColumnReader, ColumnWriter
from twopart.entropy.token_tables import TOKENS
from twopart.errors import CorruptDataError
from twopart.immutable import immutable
from twopart.jit.groups import GROUP, TILE
from twopart.jit.kernel import I32, I64, U16, U64, ConstU8
from twopart.jit.scratch import borrowed
from twopart.models.numeric import coder
from twopart.models.numeric.predictor import MAX_LAG, Linear, Scale
from twopart.models.numeric.settings import Settings, settings
from twopart.models.numeric.step import FIRST_TAP, TAPS_AT_ONCE
from twopart.models.numeric.tables import CELLS
from twopart.models.numeric.tokens import MAX_MANTISSA_BITS, Tokens
from twopart.models.numeric.wavefront import MAX_LANES, Wavefront, suits_rows
from twopart.stream import Element, Order

_SLIDE = 8 * TILE
"""The fewest steps between one slide of the histories and the next."""
_wavefront = lru_cache(maxsize=4)(Wavefront.of)
"""Frames, chunks and the trials of a fit mostly have the same one, and so share its masks."""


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

    @property
    def word(self) -> type[np.unsignedinteger[Any]]:
        """What the arithmetic wraps round in."""
        return np.uint64 if self.element.width == 64 else np.uint32

    def wavefront(self, length: int) -> Wavefront:
        return _wavefront(length, self.lanes, self.linear.channels, self.row)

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
        offsets, depth = front.offsets(own, np.array(lags))
        own["depth"], own["listed"] = depth, len(lags)
        weights = np.zeros((len(linear.biases), len(lags)), self.word)
        weights[:, FIRST_TAP : FIRST_TAP + taps] = linear.weights
        start = np.uint64(linear.start).view(np.int64)
        weights[:, 0] = linear.biases - linear.weights.sum(axis=1) * start
        size = (depth + min(max(depth, _SLIDE), front.steps) + TILE) * front.stride + 2 * GROUP
        return Pass(
            own,
            front.masks,
            offsets,
            weights.ravel(),
            borrowed("values", size, self.word),
            borrowed("errors", size, np.uint16),
            borrowed("tiles", TILE * (front.breadth + TILE), self.word),
            np.empty(3 * front.lanes, np.int64),
        )

    def residuals(self, rows: ConstU8, length: int) -> Iterator[Residuals]:
        """The residuals of each record in `rows`."""
        front = self.wavefront(length)
        prepared = self.prepare(front)
        for data in rows:
            yield _residuals(prepared, front, [(data, 0, front.steps)], front.steps)

    def sampled(
        self, rows: ConstU8, length: int, most: int, pieces: int, roughly: bool
    ) -> Residuals:
        """About `most` residuals: of whole records if they are short, or else of some `pieces`.

        With `roughly`, one long piece is taken where each piece's run-up would be longer than it.
        """
        front = self.wavefront(length)
        rows = rows[:: max(min(len(rows) * length // most, len(rows) // pieces), 1)]
        prepared, steps, pieces = self.prepare(front), front.steps, max(pieces // len(rows), 1)
        taken = -(-most // (len(rows) * pieces * front.lanes * TILE)) * TILE
        # A piece needs a run-up, in which its neighbours and then its scale are filled in.
        run_up = -(-int(prepared.settings["depth"][0]) // TILE) * TILE + 2 * TILE
        if roughly and run_up > taken:
            taken, pieces = taken * pieces, 1
        if pieces * (taken + run_up) >= steps:
            taken, ends = steps, [steps]
        else:
            middles = (steps * (2 * own + 1) // (2 * pieces) for own in range(pieces))
            ends = [-(-(middle + taken // 2) // TILE) * TILE for middle in middles]
            ends = ends if pieces > 1 else [max(ends[0], taken + run_up)]
        spans = [(data, max(end - taken - run_up, 0), end) for data in rows for end in ends]
        return _residuals(prepared, front, spans, taken)


def _residuals(
    prepared: Pass, front: Wavefront, spans: list[tuple[ConstU8, int, int]], taken: int
) -> Residuals:
    """Of the last `taken` steps of each span, which is a record, a first step and an end."""
    size = taken * front.breadth
    values = borrowed("residuals", len(spans) * size, prepared.values.dtype)
    marks = borrowed("marks", len(spans) * size, np.uint16)
    for index, (data, begin, end) in enumerate(spans):
        own = slice(index * size, (index + 1) * size)
        coder.find_residuals(*prepared, begin, end, data, values[own], marks[own])
    return Residuals(prepared.settings, values, marks)
