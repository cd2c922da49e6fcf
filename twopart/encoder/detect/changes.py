"""Where the data changes kind, by the description length of a few very simple codes.

The data is cut into blocks, and a sample of each is counted in small tables: of its bytes; of their
differences at each of some lags, given the difference before; and of how that varies with their
place. Neighbours are then merged, the cheapest first, until every merge left would cost too much.
"""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from twopart.encoder import constants
from twopart.encoder.detect.lags import busy_places, channels, differences_at, prominent_lags
from twopart.encoder.layout import Layout
from twopart.encoder.sampling import spots
from twopart.jit.kernel import F32, F64, I32, I64, U8, ConstU8, inline, kernel
from twopart.jit.logarithm import log2
from twopart.jit.words import at, put

_BLOCK_STRIPS = 4
"""Strips counted in each block, which is an eighth of the smallest."""
_PROBE_BYTES = 1 << 16
"""A row length is sought once in this many bytes, since each kind of data has its own."""
_PROBES = 6
"""And at most this many times, which bounds the cost for a large frame."""
_CELL_BITS = 1.0
"""The price of a count that is not zero. It cancels the bias of entropy measured on few bytes."""
_CONTEXT_DOUBT = 0.1
"""The share of a context's gain that is disbelieved, for the same reason."""
_SECOND_LAG = 0.2
"""A real model gets something from the worse of a near and a far lag too: about this weight."""
_CUT_GAIN = 0.007
"""The share that a cut must gain under the simple codes, to be priced under real ones."""
_CUT_NOISE = 200.0
"""Bits that a cut in uniform data can gain there by chance."""
_STRIP = 128
_CLASSES = 8
"""A difference is counted by its bit length."""
_CYCLE = 24
"""Bytes in which elements of 2, 3, 4, 6 and 8 bytes all recur."""
_LONGEST_CYCLE = 48
_NEAR_LAGS = (8, 16, 24, 32, 64)
"""In bits, as all lags here are."""
_FIRST = _NEAR_LAGS[-1] // 8 + 2
"""The first byte that has all its near lags before it."""
_TABLE = _CLASSES * _CLASSES
# Where each table starts among a block's counts.
_PLACES, _LAGS = 256, 256 + _LONGEST_CYCLE * _CLASSES
_f32 = np.float32


@inline
def _classify(data: ConstU8, first: int, count: int, lag: int, classes: U8) -> None:
    """Give `classes` the bit length of each byte's difference from the 8 bits `lag` before it.

    The bytes are `count` from `first` on. Near the start, the lag is cut short.
    """
    back = min(lag >> 3, first - 1)
    for index in range(count):
        pair = (np.uint16(at(data, first + index - back - 1)) << 8) | at(data, first + index - back)
        step = np.uint8(at(data, first + index) - np.uint8(pair >> (lag & 7)))
        size = min(step, np.uint8(-step))
        put(classes, index, (size > 0) + (size > 1) + (size > 3) + (size > 7) + (size > 15))
        put(classes, index, at(classes, index) + (size > 31) + (size > 63))


@inline
def _cells(data: ConstU8, first: int, lags: I64, table: int, classes: U8, cells: I32) -> None:
    """Give `cells` the cell of one `table` that each byte of the strip at `first` falls in."""
    if table == 0:
        for index in range(_STRIP):
            put(cells, index, at(data, first + index))
        return
    _classify(data, first - 1, _STRIP + 1, lags[table - 1], classes)
    if table == 1:
        cycle = lags[0] >> 3
        place = (first - 1) % cycle
        for index in range(_STRIP):
            place = place + 1 if place + 1 < cycle else 0
            put(cells, index, _PLACES + _CLASSES * place + at(classes, index + 1))
        return
    for index in range(_STRIP):
        cell = _CLASSES * at(classes, index) + at(classes, index + 1)
        put(cells, index, _LAGS + _TABLE * (table - 2) + cell)


@kernel
def _count(
    data: ConstU8, strips: I64, per_block: int, lags: I64, classes: U8, cells: I32, counts: I32
) -> None:
    """Count the `strips` of `data` into `counts`: a row of zeros, then running sums by block.

    A block has `per_block` strips. `lags` has the cycle of places, then a lag for each table of
    differences, and `classes` and `cells` are room for a strip.
    """
    row = _LAGS + _TABLE * (len(lags) - 1)
    for strip in range(len(strips)):
        own = row * (strip // per_block + 1)
        for cell in range(0 if strip % per_block else row):
            put(counts, own + cell, at(counts, own - row + cell))
        for table in range(1 + len(lags)):
            _cells(data, strips[strip], lags, table, classes, cells)
            for index in range(_STRIP):
                put(counts, own + at(cells, index), at(counts, own + at(cells, index)) + 1)


@kernel
def _score(
    data: ConstU8, first: int, lags: I64, odds: F32, classes: U8, cells: I32, scores: F32
) -> None:
    """Add to `scores` the `odds` of each cell that a byte of `data` falls in, from `first` on.

    It is whole strips long. `lags`, `classes` and `cells` are as for `_count`.
    """
    for done in range(0, len(scores), _STRIP):
        for table in range(1 + len(lags)):
            _cells(data, first + done, lags, table, classes, cells)
            for index in range(_STRIP):
                put(scores, done + index, at(scores, done + index) + at(odds, at(cells, index)))


@inline
def _term(count: int) -> float:
    """n·log₂n, less the price of a count that is not zero."""
    n = _f32(np.int32(count))
    return n * log2(n + _f32(1e-9)) - _f32(_CELL_BITS) * min(n, _f32(1))  # type: ignore[return-value]


@inline
def _entropies(sums: I32, terms: F32, first: int, rows: int) -> tuple[float, float, float]:
    """In bits: a table's entropy given the row, its entropy alone, and its raw low bits."""
    given = alone = low_bits = 0.0
    total = 0
    for row in range(first, first + _CLASSES * rows, _CLASSES):
        count = 0
        for cell in range(row, row + _CLASSES):
            count, given = count + at(sums, cell), given - at(terms, cell)
        given, total = given + _term(count), total + count
    for size in range(_CLASSES):
        count = 0
        for row in range(rows):
            count += at(sums, first + _CLASSES * row + size)
        alone, low_bits = alone - _term(count), low_bits + size * count
    return given, alone + _term(total), low_bits


@inline
def _length(counts: I32, first: int, end: int, sums: I32, terms: F32) -> tuple[float, int]:
    """The bits that blocks `first` to `end` take under their best codes, and a name for those.

    `counts` are running sums.
    """
    row, total, by_value = len(sums), 0, 0.0
    for cell in range(row):
        put(sums, cell, at(counts, row * end + cell) - at(counts, row * first + cell))
    for cell in range(row):
        put(terms, cell, _term(at(sums, cell)))
    for cell in range(_PLACES):
        total, by_value = total + at(sums, cell), by_value - at(terms, cell)
    near, far, name = by_value + _term(total), np.inf, 0
    for table in range((row - _LAGS) // _TABLE):
        given, alone, low_bits = _entropies(sums, terms, _LAGS + _TABLE * table, _CLASSES)
        bits = given + _CONTEXT_DOUBT * (alone - given) + low_bits
        name = table + 1 if bits < min(near, far) else name
        near, far = (min(near, bits), far) if table < len(_NEAR_LAGS) else (near, min(far, bits))
    given, alone, _ = _entropies(sums, terms, _PLACES, _LONGEST_CYCLE)
    # A real model uses near and far neighbours at once, and sees each byte's place in its element.
    both = min(near, far) + _SECOND_LAG * (abs(near - far) if far < np.inf else 0)
    return both + given - alone, name


@kernel
def _merge(counts: I32, sums: I32, terms: F32, bounds: I64, lengths: F64, names: I64) -> int:
    """Merge blocks while that is cheap. Returns the number of pieces left.

    `counts` is the running sum of the blocks' counts, from a row of zeros. `bounds` lists every
    block and the end, and is left with those that begin a piece. `lengths` starts as NaN, and gets
    for each piece its bits alone and together with the next; `names` gets their codes. `sums` and
    `terms` are room for a row.
    """
    count = len(bounds) - 1
    while True:
        for entry in range(2 * count - 1):
            if np.isnan(lengths[entry]):
                first, end = bounds[entry >> 1], bounds[(entry + 3) >> 1]
                lengths[entry], names[entry] = _length(counts, first, end, sums, terms)
        best, least, total = 0, np.inf, lengths[0]
        for piece in range(count - 1):
            loss = lengths[2 * piece + 1] - lengths[2 * piece] - lengths[2 * piece + 2]
            best, least = (piece, loss) if loss < least else (best, least)
            total += lengths[2 * piece + 2]
        if least > _CUT_GAIN * total + _CUT_NOISE:
            return count
        joined, count = (lengths[2 * best + 1], names[2 * best + 1]), count - 1
        for entry in range(2 * best, 2 * count):
            lengths[entry], names[entry] = lengths[entry + 2], names[entry + 2]
        for piece in range(best + 1, count + 1):
            bounds[piece] = bounds[piece + 1]
        lengths[max(2 * best - 1, 0)] = lengths[2 * best + 1] = np.nan
        lengths[2 * best], names[2 * best] = joined


def _lags(data: ConstU8) -> tuple[int, list[int]]:
    """The bytes in a record, and the bits in a row, as found in some parts of the data."""
    votes, records = Counter[int](), Counter[int]()
    n_words = len(data) // 8
    count = min(max(len(data) // _PROBE_BYTES, 2), _PROBES)
    reach = min(constants.LAG_REACH // 4, n_words // count // 4)
    for probe in range(count):
        first, stop = (n_words * each // count for each in (probe, probe + 1))
        places = busy_places(data, first + reach, stop, constants.LAG_PLACES // 8)
        for step, own in ((1, reach // 8), (8, reach)):
            lag = step * sum(prominent_lags(differences_at(data, places, step, own), 1))
            if lag > 8 * _CYCLE:
                votes[lag] += 1
                break
        near = differences_at(data, places, 8, _LONGEST_CYCLE // 8)
        records[channels(near)] += 1
    odd = [size for size, _ in records.most_common() if _CYCLE % size]
    return (*odd, _CYCLE)[0], [lag for lag, _ in votes.most_common(constants.LAGS)]


class Cut(NamedTuple):
    place: int
    gain: float
    """In bits of the sample."""
    share: float
    """The same as a share of both sides' length."""
    same_code: bool
    """Whether the same simple code is best on both sides, so that only its counts differ."""


class Changes:
    """Of data that is at least `SHORTEST` bytes long."""

    SHORTEST = 2 * constants.BLOCK_BYTES

    def __init__(self, data: ConstU8, known: Layout | None) -> None:
        """Rows and records are looked for, unless all the data has a `known` layout."""
        if known:
            row = known.geometry.row * known.element.width
            is_odd = _CYCLE % known.cycle and known.cycle <= _LONGEST_CYCLE
            cycle, rows = known.cycle if is_odd else _CYCLE, [row or 8 * known.cycle]
        else:
            cycle, rows = _lags(data)
        far = [lag for lag in rows if _NEAR_LAGS[-1] < lag < len(data)] if known else rows
        self._data, self._lags = data, np.array([8 * cycle, *_NEAR_LAGS, *far])
        self._scratch = np.empty(_STRIP + 1, np.uint8), np.empty(_STRIP, np.int32)
        blocks = min(len(data) // constants.BLOCK_BYTES, constants.BLOCKS)
        self.block_size = len(data) / blocks
        per_block = _BLOCK_STRIPS * (1 + (blocks == constants.BLOCKS and not known))
        strips = _FIRST + spots(blocks * per_block, len(data) - _STRIP - _FIRST)
        row = _LAGS + _TABLE * (len(self._lags) - 1)
        counts = np.zeros((blocks + 1, row), np.int32)
        _count(data, strips, per_block, self._lags, *self._scratch, counts.ravel())
        bounds, lengths = np.arange(blocks + 1), np.full(2 * blocks, np.nan)
        self._room = np.empty(row, np.int32), np.empty(row, np.float32)
        names = np.zeros(2 * blocks, np.int64)
        count = _merge(counts.ravel(), *self._room, bounds, lengths, names)
        self._lengths, self._names = lengths, names
        self._bounds, self._counts = bounds[: count + 1], counts
        self.rate = float(lengths[: 2 * count : 2].sum()) / (_STRIP * len(strips))
        """Bits a byte. It moves when the data changes kind."""

    def _log_shares(self, piece: int) -> F32:
        counts = self._counts[self._bounds[piece + 1]] - self._counts[self._bounds[piece]]
        tables = 1 + len(self._lags)
        # Only a cell's share of its own table matters, and every table counts every byte.
        shares: F32 = np.log2((counts + 0.5) / (counts.sum() / tables + _TABLE)).astype(np.float32)
        return shares

    def _leads(self, piece: int, rival: int, first: int, stop: int) -> F64:
        """The running lead in bits of the piece's tables over the rival's, byte by byte."""
        scores = np.zeros((stop - first) // _STRIP * _STRIP, np.float32)
        odds = self._log_shares(piece) - self._log_shares(rival)
        _score(self._data, first, self._lags, odds, *self._scratch, scores)
        return scores.cumsum(dtype=np.float64)

    def _place(self, block: int) -> int:
        return min(max(int(block * self.block_size), _FIRST), len(self._data))

    def _straddles(self, piece: int) -> bool:
        """Whether it is only the end of the piece before, and the start of the next."""
        if self._bounds[piece + 1] - self._bounds[piece] > 2:
            return False
        where = self._place(self._bounds[piece]), self._place(self._bounds[piece + 1])
        before, after = (self._leads(piece + side, piece, *where) for side in (-1, 1))
        # The margin allows for a piece's first row, which has no row above it and fits worse.
        return bool((before + after[-1] - after).max() > -8 * len(before))

    def cuts(self) -> list[Cut]:
        """Each is at the byte from which the next piece's tables fit better than its own."""
        pieces = [0]
        for piece in range(1, len(self._bounds) - 1):
            is_inner = piece < len(self._bounds) - 2 and pieces[-1] == piece - 1
            pieces += [] if is_inner and self._straddles(piece) else [piece]
        found = []
        for left, right in pairwise(pieces):
            first, stop = (
                self._place(self._bounds[left + 1] - 1),
                self._place(self._bounds[right] + 1),
            )
            place = first + 1 + int(self._leads(left, right, first, stop).argmax())
            apart, joint = self._apart_and_joint(left, right)
            same_code = bool(self._names[2 * left] == self._names[2 * right])
            found.append(Cut(place, joint - apart, 1 - apart / joint, same_code))
        return found

    def _apart_and_joint(self, left: int, right: int) -> tuple[float, float]:
        apart, joint = (
            float(self._lengths[2 * left] + self._lengths[2 * right]),
            self._lengths[2 * left + 1],
        )
        if right > left + 1:
            own = np.diff(self._counts[self._bounds[left : right + 2]], axis=0)
            both, lengths = np.concatenate((0 * own[0], own[0] + own[-1])), np.full(2, np.nan)
            _merge(both, *self._room, np.arange(2), lengths, np.zeros(2, np.int64))
            joint = lengths[0]
        return apart, max(float(joint), 1.0)
