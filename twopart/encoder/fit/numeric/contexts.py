"""One compiled call that chooses the scale's memory, buckets and flags, and grows the tables."""

from typing import NamedTuple

import numpy as np

from twopart.encoder.fit.numeric import tree
from twopart.encoder.fit.numeric.tree import SUM_ROWS, Counts
from twopart.encoder.layout import Geometry
from twopart.encoder.price import NS_A_NUMBER
from twopart.encoder.sampling import spot
from twopart.entropy.rans_lanes import PRECISION, SLOTS
from twopart.entropy.token_tables import BY_ESCAPE, TOKENS, apportion
from twopart.jit.groups import GROUP, TILE
from twopart.jit.kernel import F32, I32, I64, U16, U32, U64, inline, kernel
from twopart.jit.logarithm import log2
from twopart.jit.scratch import borrowed
from twopart.jit.words import at, own_copy, put
from twopart.models.numeric.coder import mark_cells
from twopart.models.numeric.predictor import (
    FLAG_CODES,
    MAX_GAIN,
    MAX_LAG,
    Clue,
    Flag,
    Linear,
    Scale,
    complete_scale,
)
from twopart.models.numeric.residuals import Pass, Scan
from twopart.models.numeric.settings import Record, Settings
from twopart.models.numeric.step import BUCKETS, FIRST_TAP, FLAGS, PADS
from twopart.models.numeric.tables import ALL_CELLS, CELLS, MAX_CONTEXTS, Tables
from twopart.models.numeric.tokens import ABSENT

ROOT_BITS = 4.0
"""What the root of one token's count costs in part one."""
_TABLE_BITS = 12.0
"""What a context costs there, beside its roots."""
_MISLED_BITS = 1.44
"""A fitted count flatters its sample by ½·log₂e bits, and costs other data as much."""
_NS_A_TABLE = 8000.0
"""Building one context's table of tokens."""
_NS_A_SCALE = 0.25
"""Working out an element's scale, which a single context does without."""
_BUCKET_TAIL = 0.03
"""The share of the scales that may lie beyond the buckets, at each end."""
_FLAG_GAIN = 0.0005
"""The share that a flag must gain, which is more than it does by chance."""
_FIRST_MEMORY = 2
"""It suits most images and signals."""
_NEXT_MEMORY = np.array([-1, 0, 4, -1, 5, -1])
"""By the best so far, the one to try next. If 4 fails, 1 is tried."""
_PIECES = 4
"""The most that a trial's sample is taken in. Each needs a run-up, to fill in its scale."""


def _packed(*flags: Flag) -> int:
    return Scale((), (), flags).settings()["flags"]  # type: ignore[no-any-return]


_TRIED_FLAGS = np.array(
    [
        _packed(*(Flag(clue, near) for near in (0, 1) for clue in (Clue.NEGATIVE, Clue.EXACT))),
        _packed(Flag(Clue.HALF), Flag(Clue.QUARTER), Flag(Clue.FALLING), Flag(Clue.NEGATIVE, 2)),
        _packed(*(Flag(Clue.FILLED, near) for near in range(FLAGS))),
    ]
)
"""By the first three trials. The last are for data with a fill value."""
_CODES = len(FLAG_CODES)


def first_scale(geometry: Geometry, length: int, linear: Linear, pairs: int) -> Scale:
    """For residuals that nearly all stay within so many `pairs` of tokens."""
    channels, row, lags, _ = geometry
    gain = min(max((127 // max(pairs - 1, 1)).bit_length() - 1, 0), MAX_GAIN)
    if 2 * channels < row < min(length // 2, MAX_LAG - channels):
        weights_of = dict(zip(linear.lags.tolist(), linear.weights[0].tolist(), strict=True))
        far = [lag for lag in lags if lag > 2 * row and weights_of.get(lag, 0) > 0]
        last = max(far, key=weights_of.__getitem__, default=row + channels)
        near, weights = (channels, row, row - channels, last), (5, 5, 3, 3)
    else:
        near = channels, 2 * channels, 1 if channels > 1 else 3, 3 * channels
        weights = 16, 0, 0, 0
    return Scale(near, weights, (), gain, _FIRST_MEMORY)


class _Marks(NamedTuple):
    """Of some records end to end, with what it takes to find their cells."""

    marks: U16
    steps: int
    """Of a record."""
    masks: U64
    offsets: I64
    errors: U16


@inline
def _count(s: Record, marks: U16, size: int, counts: I32) -> None:
    """Add to `counts`. Absent marks fall on each row's last token, which no element has."""
    for first in range(0, len(marks), max(s.lanes, GROUP)):
        for mark in marks[first : first + s.lanes]:
            cell = (mark >> 8) * size + min(mark & 255, size - 1)
            put(counts, cell, at(counts, cell) + 1)


@inline
def _sample(s: Record, given: _Marks, wanted: int, size: int, room: U16, counts: I32) -> None:
    """Count about `wanted` marks. With no `room`, it puts cells in all the marks themselves."""
    marks, steps, breadth = given.marks, given.steps, max(s.lanes, GROUP)
    records, taken = len(marks) // (steps * breadth), -(-wanted // (s.lanes * TILE)) * TILE
    run_up = (2 - min(given.offsets[PADS:FIRST_TAP]) // (s.stride * TILE)) * TILE
    pieces = max(min(taken // run_up, _PIECES), 1)
    if not len(room) or taken + pieces * run_up >= steps:
        pieces, run_up = min(-(-taken // steps), records) if len(room) else records, 0
    length = -(-taken // (pieces * TILE)) * TILE + run_up if run_up else steps
    length = min(length, steps)
    for piece in range(pieces):
        first = spot(piece, pieces, (steps - length) // TILE + 1) * TILE
        start = (spot(piece, pieces, records) * steps + first) * breadth
        some = marks[start : start + length * breadth]
        out = room[: len(some)] if len(room) else some
        masks = given.masks[first * breadth // GROUP :]
        mark_cells(s, masks, given.offsets, given.errors, some, out)
        tiles = (length - run_up) // TILE
        counted = tiles if len(room) else min(-(-taken // (pieces * TILE)), tiles)
        for number in range(counted):
            tile = run_up + TILE * spot(number, counted, tiles)
            _count(s, out[tile * breadth : (tile + TILE) * breadth], size, counts)


@inline
def _total(counts: I32, size: int, by_cell: I32) -> int:
    total = 0
    for cell in range(CELLS):
        put(counts, cell * size + size - 1, 0)
        in_cell = np.int32(0)
        for token in range(size):
            in_cell = np.int32(in_cell + at(counts, cell * size + token))
        put(by_cell, cell, in_cell)
        total += int(in_cell)
    return max(total, 1)


@inline
def _zoomed(s: Record, by_cell: I32, total: int) -> tuple[int, int]:
    """The floor and the bucket that just cover nearly all the scales."""
    first = last = below = 0
    for bucket in range(BUCKETS - 1):
        below += by_cell[bucket << FLAGS : (bucket + 1) << FLAGS].sum()
        first += below < _BUCKET_TAIL * total
        last += below < (1 - _BUCKET_TAIL) * total
    # The outer buckets also hold whatever lies beyond them.
    low = max(s.floor + s.bucket * (first if first else -2), 0)
    high = min(s.floor + s.bucket * (last + 1 + 2 * (last == BUCKETS - 1)), 256)
    return min(low, 255), max(-((low - high) // BUCKETS), 1)


@inline
def _best_flags(gains: F32, least: float) -> int:
    flags = 0
    for place in range(FLAGS):
        code = 0
        for other in range(len(gains)):
            code = other if gains[other] > gains[code] else code
        if gains[code] <= least:
            break
        flags, gains[code] = flags | (code << (4 * place)), 0
    return flags


@inline
def _ideal_bits(s: Record, leaf: F32, intervals: U32, raw_lengths: I64) -> float:
    bits = 0.0
    for token in range(len(leaf)):
        interval = at(intervals, token)
        if at(leaf, token) > 0:
            raw = at(raw_lengths, token) if interval < BY_ESCAPE else s.width
            width = np.float32((interval >> PRECISION) & (SLOTS - 1))
            bits += at(leaf, token) * (raw + PRECISION - log2(width))
    return bits


@kernel
def _fit(
    settings: Settings,
    masks: U64,
    offsets: I64,
    errors: U16,
    marks: U16,
    steps: int,
    raw_lengths: I64,
    elements: float,
    trial_size: int,
    table_size: int,
    bits_an_element: float,
    time_price: float,
    room: U16,
    integers: I32,
    floats: F32,
    intervals: U32,
    found: I64,
) -> float:
    """Choose the scale's `settings`, put cells in the `marks`, and grow the tables.

    `masks`, `offsets` and `errors` are of a `Pass` of so many `steps`, and `raw_lengths` is by
    token. The marks stand for so many `elements`, of about `bits_an_element`. Each setting is tried
    on `trial_size` marks, and the tables are counted on `table_size`. A nanosecond costs
    `time_price`. `found` gets the number of contexts, room for two trees with the tree in the
    first, and the roots. `room`, `integers`, `floats` and `intervals` are room. Returns the bits of
    part two and of the tables.
    """
    s, given, greatest = (
        own_copy(settings),
        _Marks(marks, steps, masks, offsets, errors),
        np.uint8(0),
    )
    for index in range(len(marks)):
        token = np.uint8(at(marks, index) + 256 - ABSENT)  # One more, and 0 if it is absent.
        greatest = max(np.uint8(greatest), token)
    size = (int(greatest) | 15) + 1
    tokens, by_cell = integers[CELLS : CELLS + CELLS * size], integers[:CELLS]
    gains, split_gains, sums = (
        floats[: _CODES + 1],
        floats[_CODES + 1 :][: FLAGS + 1],
        floats[_CODES + FLAGS + 2 :],
    )
    leaves, gains[:] = sums[SUM_ROWS * size :], 0
    nodes, stack = found[1 : 2 * MAX_CONTEXTS], found[2 * MAX_CONTEXTS : 4 * MAX_CONTEXTS]
    turn, least, memory, floor, bucket, is_final = 0, np.inf, s.memory, 0, 16, False
    s.flags, uniform = _TRIED_FLAGS[0], 0
    while True:
        complete_scale(s)
        tokens[:] = 0
        _sample(
            s,
            given,
            table_size if is_final else trial_size,
            size,
            room[: 0 if is_final else len(room)],
            tokens,
        )
        total = _total(tokens, size, by_cell)
        scale = max(elements / total, 1.0)
        # Part one is paid for once, so the sample bears only its share.
        entry_bits = (ROOT_BITS + time_price * NS_A_NUMBER) / scale + _MISLED_BITS * (1 - 1 / scale)
        leaf_bits = (_TABLE_BITS + time_price * _NS_A_TABLE) / scale + 1
        counts = Counts(tokens, by_cell, size, sums, entry_bits, leaf_bits)
        least_gain, contexts = _FLAG_GAIN * bits_an_element * total, 0
        leaf_bits += 0 if is_final else least_gain
        while (is_final or s.flags) and not contexts:
            contexts = tree.grow(counts, leaf_bits, stack, nodes, leaves, split_gains)
            leaf_bits *= 3
            # With one context, the decoder need not work out a scale.
            if (
                is_final
                and contexts > 1
                and split_gains[0] * scale <= time_price * _NS_A_SCALE * elements
            ):
                contexts, leaf_bits = 0, np.inf
        if is_final:
            break
        for place in range(FLAGS):
            gains[(s.flags >> (4 * place)) & 15] = split_gains[1 + place]
        tree.add_up(counts, ALL_CELLS)
        bits, uniform = tree.length_by_bucket(counts), uniform + (contexts == 1)
        # The first trial only shows where the scales lie.
        is_better = turn == 0 or bits / total < least
        if is_better:
            least, memory = bits / total if turn else np.inf, s.memory
            floor, bucket = _zoomed(s, by_cell, total)
        following = _NEXT_MEMORY[memory] if is_better else 1 if s.memory == 4 else -1
        following = following if turn else _FIRST_MEMORY
        turn, s.floor, s.bucket = turn + 1, floor, bucket
        s.flags = _TRIED_FLAGS[turn] if turn < 2 + s.has_fill else 0
        s.memory, is_final = following, following < 0 or (uniform == turn > 2 - (not s.has_fill))
        if is_final:
            gains[0] = 0
            s.memory, s.flags = memory, _best_flags(gains, least_gain)
    found[0], bits = contexts, contexts * _TABLE_BITS
    for context in range(contexts):
        leaf, roots = leaves[context * size :][:size], found[4 * MAX_CONTEXTS + context * TOKENS :]
        tree.take_roots(leaf, roots)
        apportion(roots[:TOKENS], intervals)
        bits += _ideal_bits(s, leaf, intervals, raw_lengths) * scale
        for count in leaf:
            bits += (count > 0) * (ROOT_BITS + _MISLED_BITS * (scale - 1))
    chosen = settings[0]
    chosen.memory, chosen.floor, chosen.bucket, chosen.flags = s.memory, s.floor, s.bucket, s.flags
    return float(bits)


def fit_contexts(
    scan: Scan,
    prepared: Pass,
    marks: U16,
    steps: int,
    sizes: tuple[float, int, int],
    bits_an_element: float,
    time_price: float,
) -> tuple[Scale, Tables, float]:
    """`sizes` are `_fit`'s `elements`, `trial_size` and `table_size`. Also gives its bits."""
    found = np.empty(MAX_CONTEXTS * (4 + TOKENS), np.int64)
    bits = _fit(
        *(*prepared[:3], prepared.errors, marks, steps),
        *(scan.tokens.raw_lengths(scan.element.width), *sizes, bits_an_element, time_price),
        borrowed("trial marks", steps * max(scan.lanes, GROUP), np.uint16),
        borrowed("counts", CELLS * (TOKENS + 1), np.int32),
        np.empty(_CODES + FLAGS + 2 + (SUM_ROWS + MAX_CONTEXTS) * TOKENS, np.float32),
        np.empty(TOKENS, np.uint32),
        found,
    )
    contexts, chosen, scale = int(found[0]), prepared.settings[0], scan.scale
    roots = found[4 * MAX_CONTEXTS :][: contexts * TOKENS].reshape(contexts, -1, 2)
    tables = Tables(found[1 : 2 * contexts], roots)
    if contexts == 1:
        return Scale(scale.lags, (0, 0, 0, 0)), tables, bits
    packed = int(chosen["flags"])
    flags = tuple(
        FLAG_CODES[(packed >> shift & 15) - 1] for shift in range(0, packed.bit_length(), 4)
    )
    settled = (int(chosen[name]) for name in ("memory", "floor", "bucket"))
    return Scale(scale.lags, scale.weights, flags, scale.gain, *settled), tables, bits
