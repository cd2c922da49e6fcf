"""Part two of a context model: one stream, or lanes and a one-stream tail."""

from collections.abc import Callable
from math import lcm

import numpy as np

from twopart.entropy import bitstring, lanes
from twopart.entropy.bitslices import SHORTEST_SEGMENT, from_slices, to_slices
from twopart.entropy.bitstring import LEAD, Strings
from twopart.entropy.fields import Cursor, Piece
from twopart.entropy.range_coder import Reader, Writer, padded
from twopart.errors import CorruptDataError
from twopart.jit.kernel import U64, ConstU8
from twopart.models.bernoulli.serial import CoinReader, CoinWriter
from twopart.models.context import serial
from twopart.models.context.counts import Sample
from twopart.models.context.forest import Forest
from twopart.models.context.run_mode import Marks, mark
from twopart.theory.lengths import ideal_body_bits

_START = np.zeros(1, np.int64)
_ACCOUNTED = 1 << 21
"""Bits whose contexts are in memory at once while the ideal length is added up."""


def marks_of(words: U64, strings: Strings, forest: Forest) -> Marks:
    run_mode = forest.run_mode
    return mark(words, strings, forest.width, run_mode.distances) if run_mode else Marks()


def encode_stream(words: U64, n_bits: int, forest: Forest) -> ConstU8:
    if forest.coin:
        data, writer = np.empty((n_bits + 7) // 8, np.uint8), Writer()
        bitstring.to_bytes(words, data)
        CoinWriter(writer, forest.coin, n_bits).write(data)
        return writer.finish()[0]
    strings = Strings(n_bits)
    marks = marks_of(words, strings, forest)
    return serial.encode(words, strings, forest.serial_table, forest.run_mode, marks)[0]


def lane_steps(n_bits: int, n_lanes: int, forest: Forest) -> int:
    """The length of each lane's segment, or 0 if too short. All lanes start at phase 0."""
    unit = lcm(64, forest.width * forest.period)
    steps = n_bits // n_lanes // unit * unit
    return steps if steps >= SHORTEST_SEGMENT else 0


def runs_on_lanes(n_bits: int, n_lanes: int, forest: Forest) -> bool:
    few_offsets = forest.largest_template <= lanes.MAX_LANE_TEMPLATE
    return few_offsets and not forest.break_bin and lane_steps(n_bits, n_lanes, forest) > 0


def encode_lanes(words: U64, n_bits: int, forest: Forest, n_lanes: int) -> list[Piece] | None:
    steps, probabilities = lane_steps(n_bits, n_lanes, forest), forest.lane_table
    rest = Strings(n_bits - steps * n_lanes, LEAD + steps * n_lanes // 64)
    tail = serial.encode(words, rest, forest.tail_table, None, Marks())[0]
    return lanes.encode(to_slices(words, n_lanes, steps), n_lanes, probabilities, tail)


def _decode_stream(words: U64, strings: Strings, forest: Forest, code: ConstU8) -> int:
    probabilities = forest.serial_table if strings.first_word == LEAD else forest.tail_table
    length = int(
        serial.decode(words, strings, probabilities, forest.run_mode, padded(code), _START)[0]
    )
    if length < 0 or (length + 7) // 8 != len(code):
        raise CorruptDataError("damaged: the arithmetic code does not end properly")
    return length


def decode(
    cursor: Cursor, laned: bool, n_bits: int, forest: Forest
) -> tuple[U64, int, Callable[[U64], float]]:
    """The bit string, the body's length in bits, and a function of the string for its ideal."""
    if not laned:
        if forest.coin:
            data, reader = np.empty((n_bits + 7) // 8, np.uint8), Reader(cursor.rest())
            CoinReader(reader, forest.coin, n_bits).read(data)
            words, length = bitstring.from_bytes(data), reader.finish_last()
        else:
            words = bitstring.blank(n_bits)
            length = _decode_stream(words, Strings(n_bits), forest, cursor.rest())
        return words, length, lambda words: _ideal_bits(words, 0, n_bits, forest)
    body = lanes.LanedBody(cursor, forest.width, n_bits)
    if not runs_on_lanes(n_bits, body.lanes, forest) or body.steps % (forest.width * forest.period):
        raise CorruptDataError("damaged: this model cannot run on these lanes")
    slices, tail = body.decode(forest.lane_table)
    covered = body.steps * body.lanes
    words = bitstring.blank(n_bits, covered)
    from_slices(slices, body.lanes, words)
    _decode_stream(words, Strings(n_bits - covered, LEAD + covered // 64), forest, tail)

    def ideal(words: U64) -> float:
        total, length = _ideal_bits(words, covered, n_bits, forest), body.steps // 64
        segment = bitstring.blank(body.steps)
        for first in range(LEAD, LEAD + covered // 64, length):
            segment[LEAD:-LEAD] = words[first : first + length]
            total += _ideal_bits(segment, 0, body.steps, forest)
        return total

    return words, body.bits, ideal


def _ideal_bits(words: U64, start: int, end: int, forest: Forest) -> float:
    marks, total = marks_of(words, Strings(end), forest), 0.0
    for first in range(start, end, _ACCOUNTED):
        piece = Strings(min(_ACCOUNTED, end - first), LEAD + first // 64)
        total += Sample(words, piece, forest.width, forest.period, marks, None).ideal_bits(forest)
    if forest.break_bin:
        total += ideal_body_bits(marks.n_breaks, marks.n_in_run, forest.break_bin.level)
    return total
