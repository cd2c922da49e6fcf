"""One compiled call that chooses a predictor and lanes from strips, and says what they cost."""

import math
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twopart.encoder.fit.neighbours import neighbours
from twopart.encoder.fit.numeric.estimate import COUNTS, GAINS, Estimate, estimate, rough_bits
from twopart.encoder.fit.numeric.lanes import choose_lanes
from twopart.encoder.fit.numeric.least_squares import SCRATCH_ROWS, regress, stride_of
from twopart.encoder.fit.numeric.reading import Reading
from twopart.encoder.fit.numeric.regression import Numbers, gather
from twopart.encoder.fit.numeric.strips import STRIP, Source, strip_place, strips_in
from twopart.encoder.fit.numeric.weights import WEIGHT_BITS, Fitted, choose_weights
from twopart.encoder.layout import Geometry
from twopart.encoder.plan import Trial
from twopart.encoder.sampling import spot
from twopart.jit.kernel import F64, I32, I64, U64, ConstU8, inline, kernel
from twopart.jit.parameters import Array, record_dtype
from twopart.jit.scratch import borrowed
from twopart.jit.words import at, put, u64
from twopart.models.numeric.predictor import MAX_LAG, MAX_TAPS
from twopart.models.numeric.settings import Record
from twopart.stream import Order, Stream

TIME_WEIGHT = 16
"""Among its own settings this model prices time so many times higher, for about 0.3% in size."""
_LAGS_A_BUDGET = 0.42
"""Times the budget's cube root: the lags offered, since a fit's time is cubic in them."""
_POINTS_A_ROOT = 7
"""Times the budget's root: the points that a predictor is fitted on."""
_ELEMENTS_A_POINT = 48
"""A long stream affords more points than that: one for so many elements,"""
_MOST_POINTS = 10
"""up to this many times as many. With half of those it is offered half as many lags again."""
_POINTS_A_TAP = 0.22
"""Each tap needs the budget to this power in points, or the fit learns the noise."""
_LONGEST_TAP = 0.625
"""Of a record or window. A longer lag leaves too few points that have that neighbour."""
_LEAST_BUSY = 0.1
"""If fewer of the elements than this differ from the one before, trees are left to it."""
_ELEMENTS_A_LAG = 32
"""In each channel. With fewer, a weight for another channel could not repay its part one."""
_FEW_CHANNELS = 4
"""With more, each has so few points in any trial that new data loses as much as they flatter."""
_ESTIMATED_POINTS = 2048
"""The most whose errors are priced."""
_FAR_BEHIND_BITS = 2.0
"""A predictor whose errors are roughly this much longer than another's is not priced closely."""
_WILD_BITS = 4
"""Its largest errors are then taken to have this many bits more than the mean."""
_LEVELS, _STEPS, _WEIGHTED, _MAGNITUDES, _PRESENT, _ROWS = range(6)
"""The rows of errors: under no tap, one tap, weights, and no tap with the sign moved."""


class _Task(NamedTuple):
    size: int
    is_big_endian: int
    length: int
    records: int
    window: int
    channels: int
    row: int
    order: int
    middle: int
    has_fill: int
    fill: int
    points: int
    """For each channel."""
    is_final: int
    by_strip: int
    scale: float
    time_share: float
    """The share of the code's length that a nanosecond is worth."""


class Survey(NamedTuple):
    bits: float
    """For each element, under the best predictor."""
    plain_bits: float
    step_bits: float
    weighted_bits: float
    mask_bits: float
    """Of `bits`, those that say where the fills are."""
    step_top: int
    taps: int
    """0, 1, or the number of lags and one more."""
    order: int
    start: int
    """Modulo 2⁶⁴."""
    raw_bits: int
    mantissa_bits: int
    top: int
    bridges: int
    """Whether fill values mostly come alone."""
    repeated: float
    """The share of the elements that equal one of their nearest neighbours, and are no fill."""
    lanes: int
    row: int
    """0 unless the lanes take rows."""
    lane_bits: float
    """What the lanes' states and blind starts add."""
    nanoseconds: float
    fraction_bits: int
    opening: int


_TASK, _SURVEY = record_dtype(_Task), record_dtype(Survey)


@inline
def _note_errors(
    terms: F64, errors: F64, trust: F64, targets: U64, width: int, first: int, count: int, rows: F64
) -> int:
    """Copy `count` strips of one channel's errors into `rows`, from point `first` on.

    Returns how many of those points equal one of their nearest neighbours.
    """
    points, total = len(errors), len(rows) // _ROWS
    level, present, repeated = len(terms) - 2 * points, len(terms) - points, 0
    second, third = min(points, level - points), min(2 * points, level - points)
    for strip in range(count):
        origin = STRIP * spot(strip, count, points // STRIP)
        for point in range(origin, origin + STRIP):
            place, step, stored = first + point - origin, at(terms, point), at(targets, point)
            put(rows, _LEVELS * total + place, step + at(terms, level + point))
            put(rows, _STEPS * total + place, step)
            put(rows, _WEIGHTED * total + place, at(errors, point))
            turned = ((stored << (65 - width)) >> (64 - width)) | (stored >> (width - 1))
            put(rows, _MAGNITUDES * total + place, float(turned))
            # A point beside a fill is marked by a half.
            put(
                rows,
                _PRESENT * total + place,
                at(terms, present + point) / (1 + (trust[point] < 1)),
            )
            is_equal = (step == 0) | (second > 0) & (
                (step == at(terms, second + point)) | (step == at(terms, third + point))
            )
            repeated += is_equal & (trust[point] == 1)
        first += STRIP
    return repeated


@inline
def _bridge(errors: F64, present: F64) -> bool:
    """Whether fill values mostly come alone.

    Then their neighbours will be predicted nearly as well as any others, and if those are many
    they are given the others' errors.
    """
    holes = pairs = trusted = 0
    for point in range(len(errors)):
        is_hole = at(present, point) == 0
        holes, trusted = holes + is_hole, trusted + (at(present, point) == 1)
        pairs += is_hole and point % STRIP > 0 and at(present, point - 1) == 0
    bridges, latest = 2 * pairs < holes, errors[0]
    for point in range(len(errors)):
        if at(present, point) == 1:
            latest = at(errors, point)
        elif at(present, point):
            put(present, point, 1.0)
            if bridges and 4 * trusted > len(errors):
                put(errors, point, latest)
    return bridges


@inline
def _centre_magnitudes(magnitudes: F64, present: F64, width: int, counts: I32) -> int:
    """Subtract, and return, the median's exponent. Tokens must not straddle a float's exponents."""
    low_bits = width - (11 if width == 64 else 8)
    unit, half, exponent = float(1 << low_bits), 0.0, 0
    counts[:2049] = 0
    for point in range(len(magnitudes)):
        counts[int(at(magnitudes, point) / unit)] += int(at(present, point))
        half += at(present, point) / 2
    while counts[exponent] < half:
        half, exponent = half - counts[exponent], exponent + 1
    for point in range(len(magnitudes)):
        put(magnitudes, point, at(magnitudes, point) - exponent * unit)
    return exponent << low_bits


@inline
def _choose_predictor(
    task: Record, fitted: Fitted, rows: F64, counts: I32, gains: F64, found: Record
) -> None:
    total, width, n_lags = len(rows) // _ROWS, 8 * task.size, fitted.size - 2
    present, least = rows[_PRESENT * total :], np.inf
    if task.has_fill:
        found.bridges = _bridge(rows[_WEIGHTED * total :][:total], present)
    tap_bits = WEIGHT_BITS * task.channels / (task.records * task.length * task.scale) / 2
    roughly = rough_bits(rows[_WEIGHTED * total :][:total], present)
    for row in range(_PRESENT):
        errors, start = rows[row * total :][:total], task.middle
        if row == _MAGNITUDES:
            # Only floats of both signs, under any other order, are spread so widely.
            if width == 8 or found.plain_bits < width / 2:
                break
            start = _centre_magnitudes(errors, present, width, counts)
        bits = rough_bits(errors, present)
        if bits > roughly + _FAR_BEHIND_BITS and row != _WEIGHTED:
            own = Estimate(bits, 0, 0, min(int(bits) + _WILD_BITS, width), 0.0)
        else:
            own = estimate(errors, present, width, counts, gains)
        bits, taps = own.bits, n_lags + 1 if row == _WEIGHTED else int(row == _STEPS)
        if row == _WEIGHTED:
            bits += fitted.overfit * (1 + (task.is_final or task.channels > _FEW_CHANNELS))
            found.weighted_bits, found.mask_bits = bits, own.mask_bits
        elif row == _STEPS:
            found.step_bits, found.step_top = bits, own.top
        elif row == _LEVELS:
            found.plain_bits = bits
        if bits + tap_bits * taps < least:
            least, found.bits, found.taps, found.start = bits + tap_bits * taps, bits, taps, start
            found.order = Order.MAGNITUDE.value if row == _MAGNITUDES else task.order
            found.raw_bits, found.mantissa_bits, found.top = (
                own.raw_bits,
                own.mantissa_bits,
                own.top,
            )


@kernel
def _survey(
    data: ConstU8,
    tasks: Annotated[NDArray[Any], Array(_TASK)],
    lags: I64,
    words: U64,
    floats: F64,
    counts: I32,
    integers: I64,
    surveys: Annotated[NDArray[Any], Array(_SURVEY)],
) -> None:
    """Fill the one record in `surveys` for the one in `tasks`, whose stream is `data`.

    The predictor may use `lags`. If the task is final, `integers` gets its weights as
    `choose_weights` leaves them. `words`, `floats` and `counts` are room.
    """
    task, found = tasks[0], surveys[0]
    channels, points, size, width = task.channels, task.points, len(lags) + 2, 8 * task.size
    source = Source(data, task.size, task.is_big_endian > 0, channels)
    numbers = Numbers(task.order, u64(task.middle), task.has_fill > 0, u64(task.fill))
    strips = strips_in(task.length, task.records, task.window, channels, max(lags))
    area = size * stride_of(size)
    noted = max(min(points, _ESTIMATED_POINTS // channels) // STRIP, 1)
    matrices, floats = floats[: channels * area], floats[channels * area :]
    terms, rest = floats[: size * points], floats[size * points :]
    trust, errors, rest = rest[:points], rest[points : 2 * points], rest[2 * points :]
    rows, scratch = (
        rest[: _ROWS * channels * noted * STRIP],
        rest[_ROWS * channels * noted * STRIP :],
    )
    places, repeated = integers[: points // STRIP], 0
    for channel in range(channels):
        matrix = matrices[channel * area :]
        for index in range(len(places)):
            places[index] = strip_place(strips, index, len(places), channel, channels)
        gather(source, numbers, places, lags, words, terms, trust)
        regress(terms, trust, task.by_strip > 0, errors, scratch, matrix)
        first = channel * noted * STRIP
        repeated += _note_errors(terms, errors, trust, words, width, first, noted, rows)
    found.repeated = repeated / (channels * noted * STRIP)
    fitted = Fitted(matrices, size, points, size / points / math.log(4), lags)
    _choose_predictor(task, fitted, rows, counts, scratch, found)
    choose_lanes(task, fitted, integers, floats, found)
    if task.is_final and found.taps > 1:
        choose_weights(task, fitted, integers, floats, found)


@lru_cache(maxsize=256)
def _offered(geometry: Geometry, longest: int, most: int, room: int) -> tuple[I64, int]:
    """The `most` likeliest lags, then the nearest other channels; and the longest of them."""
    channels, near = geometry.channels, neighbours(geometry)[1]
    lags = dict.fromkeys([channels, *near[near <= longest][:most].tolist(), *range(1, channels)])
    offered = list(lags)[: min(most + channels - 1, most + most**2 // 8, room)]
    return np.array(offered), max(offered)


def _signed(word: int) -> int:
    return word - (word >> 63 << 64)


def survey(stream: Stream, trial: Trial, reading: Reading) -> tuple[Survey, I64, I64] | None:
    """What was found, the lags that were offered, and for a final trial the weights.

    None unless the elements are enough to fit on, and more than runs of one value.
    """
    geometry, budget, is_final = trial.layout.geometry, trial.budget, trial.is_final
    channels, window = geometry.channels, 8 * trial.window // trial.layout.element.width
    if reading.busy <= _LEAST_BUSY:
        return None
    points = usual = int(_POINTS_A_ROOT * budget**0.5)
    if is_final:
        affordable = stream.records * stream.length // _ELEMENTS_A_POINT
        points = min(max(usual, affordable), _MOST_POINTS * usual)
    is_long = 2 * points > _MOST_POINTS * usual
    # A grey image gains only 0.2% from more lags.
    has_more_lags = is_long and (channels > 1 or not geometry.row)
    most = math.ceil((1.5 if has_more_lags else 1) * _LAGS_A_BUDGET * budget ** (1 / 3))
    longest = min(int(_LONGEST_TAP * (window or stream.length)), MAX_LAG)
    in_a_channel = int(stream.records * stream.length * trial.scale / channels)
    most_taps = min(max(in_a_channel // _ELEMENTS_A_LAG, most), MAX_TAPS)
    lags, reach = _offered(geometry, longest, most, most_taps)
    points = max(points // channels, int(len(lags) * budget**_POINTS_A_TAP))
    points = int(points / max(min(2 * reading.busy, 1), 1 / 4))  # Runs show nothing.
    available = strips_in(stream.length, stream.records, window, channels, reach).in_all
    if not (points := STRIP * min(-(-points // STRIP), available)):
        return None
    size = len(lags) + 2
    task = _Task(
        *(stream.element.size, not stream.element.little_endian, stream.length, stream.records),
        *(window, channels, geometry.row, reading.order, _signed(reading.middle)),
        *(
            reading.fill is not None,
            _signed(reading.fill or 0),
            points,
            is_final,
            is_long,
        ),
        *(
            trial.scale,
            TIME_WEIGHT * trial.time_price(1.0),
        ),
    )
    floats = 3 * channels * size * stride_of(size) + (size + 2 + SCRATCH_ROWS) * points
    floats += _ROWS * (_ESTIMATED_POINTS + STRIP * channels) + GAINS
    integers, found = (
        np.empty(points // STRIP + (2 * channels + 4) * size, np.int64),
        np.zeros(1, _SURVEY),
    )
    words, counts = np.empty(3 * points, np.uint64), np.empty(COUNTS, np.int32)
    room = words, borrowed("terms", floats, np.float64), counts, integers
    _survey(stream.data.ravel(), np.array([task], _TASK), lags, *room, found)
    return Survey._make(found.item(0)), lags, integers
