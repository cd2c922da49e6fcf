"""Fits linear predictors by reweighted least squares, and keeps the taps that pay.

The target is an element less its first neighbour. The terms are the other neighbours less the
first; then the first less a typical value; and a constant.
"""

import math

import numpy as np

from twopart.encoder import constants
from twopart.encoder.fit.numeric.strips import STRIP, Reading, Strips, ordinal_at, source_of
from twopart.jit.groups import TILE
from twopart.jit.kernel import F64, I64, U64, ConstVaried, inline, kernel, reordering
from twopart.jit.logarithm import log2
from twopart.jit.scratch import borrowed
from twopart.jit.words import at, i64, put
from twopart.models.numeric.predictor import MAX_FRACTION_BITS, MAX_TAPS, MAX_WEIGHT, Linear
from twopart.models.numeric.wavefront import PADDING, Wavefront

_MOST_ROUNDS = 8


@kernel
def _gather(
    data: ConstVaried,
    is_big_endian: bool,
    flips: U64,
    places: I64,
    lags: I64,
    usual: U64,
    bases: U64,
    terms: F64,
    trust: F64,
) -> None:
    """Give `terms` a row for the target and for each term, over the strips at `places`.

    `data`, `is_big_endian` and `flips` are their source. The first of `lags` is also the number of
    channels. `usual` has the typical value, and then the fill value if there is one. A neighbour
    that is the fill counts as the first that is not, and such a target has only zeros for terms.
    `bases` is room for a row. `trust` gets 1 for a point with no such neighbour, and else little.
    """
    points, size, step = len(bases), len(lags) + 2, lags[0]
    has_fill, start, fill = len(usual) > 1, usual[0], usual[len(usual) - 1]
    source = is_big_endian, flips[0], flips[1]
    for point in range(points):
        place, base = at(places, point // STRIP) + point % STRIP * step, start
        for lag in lags:
            value = ordinal_at(data, place - lag, source)
            if not (has_fill and value == fill):
                base = value
                break
        is_there = not (has_fill and ordinal_at(data, place, source) == fill)
        is_beside = has_fill and ordinal_at(data, place - step, source) == fill
        put(bases, point, base)
        put(trust, point, constants.BESIDE_A_FILL if is_beside else 1.0)
        put(terms, (size - 2) * points + point, i64(base - start) * is_there)
        put(terms, (size - 1) * points + point, is_there)
    for first in range(0, points, STRIP):
        for term in range(len(lags)):
            place = places[first // STRIP] - lags[term] * (term > 0)
            for point in range(first, first + STRIP):
                value = ordinal_at(data, place + (point - first) * step, source)
                change = i64(value - at(bases, point)) * at(terms, (size - 1) * points + point)
                is_fill = has_fill & (value == fill)
                put(terms, term * points + point, 0.0 if is_fill else change)
                put(trust, point, constants.BESIDE_A_FILL if is_fill else at(trust, point))


@inline
def _sweep(matrix: F64, size: int, pivot: int, sign: float) -> None:
    """Goodnight's sweep operator: bring a term into a regression, or with `sign` −1 take it out."""
    inverse = 1 / matrix[pivot * size + pivot]
    for row in range(size):
        if row != pivot:
            factor = matrix[row * size + pivot] * inverse
            for column in range(size):
                change = factor * at(matrix, pivot * size + column)
                put(matrix, row * size + column, at(matrix, row * size + column) - change)
            matrix[row * size + pivot] = sign * factor
    for column in range(size):
        matrix[pivot * size + column] *= sign * inverse
    matrix[pivot * size + pivot] = -inverse


@reordering
def _dot(a: F64, b: F64, first: int) -> float:
    total = 0.0
    for index in range(len(a)):
        total += at(a, index) * at(b, first + index)
    return total


@reordering
def _typical(errors: F64, terms: F64) -> float:
    """About half the geometric mean of the errors' sizes, where the constant is 1."""
    bits = count = np.float32(0)
    for point in range(len(errors)):
        bits += log2(np.float32(1 + 2 * abs(at(errors, point))))
        count += np.float32(at(terms, len(terms) - len(errors) + point))
    return (math.pow(2.0, float(bits) / max(float(count), 1.0)) - 1) / 2


@kernel
def _regress(terms: F64, given: F64, rounds: int, errors: F64, scratch: F64, matrix: F64) -> None:
    """Fit the first row of `terms` from the others, in at least so many `rounds`, and fill in
    `errors`.

    Weighting by the last errors makes least squares minimise Σ|e|, and then Σ log(e² + c²), which
    is near a code length and is not swayed by edges. `matrix` gets the swept cross products: the
    weights are in its first row, after the weighted sum of squared errors. Each point starts
    with the `given` trust, and `scratch` is three rows.
    """
    points, size = len(errors), len(terms) // len(errors)
    weights, scaled, trust = scratch[:points], scratch[points : 2 * points], scratch[2 * points :]
    for point in range(points):
        put(errors, point, at(terms, point))
        put(trust, point, 0.0)
    # Mallows' weights: a neighbour across a cliff would otherwise set its own weight, to zero.
    for term in range(size - 2):
        for point in range(points):
            put(trust, point, max(at(trust, point), abs(at(terms, term * points + point))))
    cliff = constants.CLIFF * (2 * _typical(trust, terms) + 1)
    for point in range(points):
        put(trust, point, at(given, point) / (1 + (at(trust, point) / cliff) ** 2))
    typical = np.inf
    for turn in range(_MOST_ROUNDS):
        before, typical, is_late = typical, _typical(errors, terms), turn > 0
        if turn >= rounds and 2 * typical + 1 > constants.SETTLED * (2 * before + 1):
            break
        for point in range(points):
            error = abs(at(errors, point))
            put(
                weights,
                point,
                at(trust, point)
                / (error**2 + (2 * typical + 1) ** 2 if is_late else error + typical + 1),
            )
        for row in range(size):
            for point in range(points):
                put(scaled, point, at(weights, point) * at(terms, row * points + point))
            for column in range(row + 1):
                matrix[row * size + column] = matrix[column * size + row] = _dot(
                    scaled, terms, column * points
                )
        matrix[0] += (
            matrix[size * size - 1] / 12 + 1e-30
        )  # Rounding leaves this, however good the fit.
        for term in range(1, size):
            matrix[term * (size + 1)] += (
                1e-11 * matrix[term * (size + 1)] + 1e-3 * matrix[size * size - 1] / points + 1e-30
            )
        for term in range(1, size):
            _sweep(matrix, size, term, 1.0)
        for point in range(points):
            put(errors, point, at(terms, point))
        for term in range(1, size):
            weight = matrix[term]
            for point in range(points):
                put(errors, point, at(errors, point) - weight * at(terms, term * points + point))


@inline
def _loss(matrix: F64, size: int, term: int, change: float) -> float:
    """The bits an element that are lost if a weight is moved by `change`, and the others adapt."""
    return math.log2(1 + abs(change**2 / matrix[term * (size + 1)] / matrix[0])) / 2


@kernel
def _prune(matrices: F64, least: float, barred: I64, kept: I64) -> None:
    """Sweep out the weakest neighbour, again and again, while it saves under `least` bits.

    Any that is `barred` goes first. `matrices` has one from `_regress` for each channel, and `kept`
    has a one for each term still in.
    """
    size = len(kept)
    while True:
        weakest, smallest = 0, least * len(matrices) / size**2
        for term in range(1, size - 2):
            gain = -np.inf if barred[term] else 0.0
            for first in range(0, len(matrices) * kept[term], size**2):
                gain += _loss(matrices[first:], size, term, matrices[first + term])
            if kept[term] and gain < smallest:
                weakest, smallest = term, gain
        if not weakest:
            return
        kept[weakest] = 0
        for first in range(0, len(matrices), size**2):
            _sweep(matrices[first:], size, weakest, -1.0)


@kernel
def _round(matrices: F64, kept: I64, unit: float, least: float, weights: F64) -> None:
    """Give `weights` those of the `kept` terms in `matrices`, as whole multiples of `unit`.

    After each is rounded, the rest make up for it (Babai's method). One that saves under `least`
    bits becomes zero.
    """
    size = len(kept)
    for channel in range(len(weights) // size):
        matrix = matrices[channel * size**2 :]
        for turn in range(1, size):
            term = size - 1 - turn if turn < size - 1 else turn  # The constant is last.
            if kept[term]:
                weight = np.rint(matrix[term] / unit) * (
                    _loss(matrix, size, term, matrix[term]) > least
                )
                if term < size - 1:
                    weight = max(min(weight, MAX_WEIGHT / size), -MAX_WEIGHT / size) // 1
                weights[channel * size + term] = weight
                matrix[term] -= weight * unit
                matrix[term * size] = matrix[term]
                _sweep(matrix, size, term, -1.0)


def misses(front: Wavefront, lags: I64) -> I64:
    """1 for each lag that a wavefront often cannot give: its lane is not there yet, or it is so far
    to one side that it falls off the end of its row."""
    up = (lags + front.row // 2) // front.row
    left = lags - up * front.row
    aside = max(PADDING * front.channels, front.row // constants.FAR_ASIDE)
    missed: I64 = ((left <= -up * front.skew) | (np.abs(left) > aside)).astype(np.int64)
    return missed * bool(front.skew)


def missing_at_first(front: Wavefront, lags: I64) -> I64:
    """1 for each lag that the opening does without: in a stretch all but the nearest, and in rows
    those of the furthest slice."""
    reach = int(lags.max())
    near = (
        max(reach // 2, constants.NEAR_ROWS * front.row) if front.skew else PADDING * front.channels
    )
    return (lags > near).astype(np.int64)


class Regression:
    """For each channel, on its strips. The errors of three predictors are kept, to price them."""

    def __init__(self, strips: Strips, lags: I64, reading: Reading, rounds: int) -> None:
        (order, start, fill), width = reading, strips.stream.element.width
        self._lags, self._start, self._size = lags, start, len(lags) + 2
        shape = strips.channels, len(strips.values)
        self._matrices = np.empty((strips.channels, self._size**2))
        self.errors, self.differences, self.levels, self.present, trust = np.empty((5, *shape))
        """Under the fit, the first neighbour, and the start; and 0 where the element is a fill."""
        terms, scratch = (
            borrowed("terms", self._size * shape[1], float).reshape(-1, shape[1]),
            np.empty(3 * shape[1]),
        )
        fills = order.ordinals(np.array([] if fill is None else [fill], np.uint64), width)
        usual, bases = np.append(np.uint64(start), fills), np.empty(shape[1], np.uint64)
        source = *source_of(strips.stream), np.array(order.flips(width), np.uint64)
        for channel, matrix in enumerate(self._matrices):
            _gather(
                *source, strips.places[channel], lags, usual, bases, terms.ravel(), trust[channel]
            )
            _regress(terms.ravel(), trust[channel], rounds, self.errors[channel], scratch, matrix)
            self.differences[channel], self.present[channel] = terms[0], terms[-1]
            np.add(terms[0], terms[-2], out=self.levels[channel])
        holes = self.present.reshape(-1, STRIP) == 0
        self.bridges = fill is not None and bool(
            2 * (holes[:, 1:] & holes[:, :-1]).sum() < holes.sum()
        )
        """Whether fill values mostly come alone."""
        # Then their neighbours will be predicted nearly as well as any others, if those are many.
        if self.bridges and constants.GROWTH * np.count_nonzero(trust == 1) > trust.size:
            latest = np.maximum.accumulate(np.where(trust.ravel() == 1, np.arange(trust.size), 0))
            self.errors = self.errors.ravel()[latest].reshape(shape)

    @property
    def overfit(self) -> float:
        """The bits an element by which the errors flatter the fit. It misleads as much again."""
        return self._size / len(self.errors[0]) / math.log(4)

    def loss_without(self, barred: I64) -> float:
        """In bits an element, beyond what those taps gain by chance."""
        if not (count := np.count_nonzero(barred)):
            return 0.0
        matrices = self._matrices.copy()
        _prune(matrices.ravel(), 0.0, barred, np.ones(self._size, np.int64))
        loss = float(np.log2(np.abs(matrices[:, 0] / self._matrices[:, 0])).mean()) / 2
        return max(loss - self.overfit * count / self._size, 0.0)

    def linear(
        self, count: float, tap_bits: float, precisions: range, front: Wavefront, row: int
    ) -> Linear:
        """For `count` elements. A tap must save `tap_bits` on each, beside its own part one.

        The weights have one of the `precisions`, in bits, or else the greatest below them.
        """
        (channels, points), lags = self.errors.shape, self._lags
        least, kept = (
            max(constants.WEIGHT_BITS * channels / count, 1 / points),
            np.ones(self._size, np.int64),
        )
        matrices = self._matrices.copy()
        # A long history is slow, and needs an opening, so far taps must gain more, together.
        barred, far = (
            misses(front, lags),
            (lags > constants.NEAR_ROWS * max(row, channels * MAX_TAPS)).astype(np.int64),
        )
        barred |= far * (self.loss_without(far) < constants.FAR_TAPS * tap_bits + least)
        _prune(matrices.ravel(), tap_bits + least, barred, kept)
        # Rounding should move a weight less than its standard error does.
        diagonal = np.abs(matrices[:, :: self._size + 1])
        doubt = (diagonal[:, :-2] * diagonal[:, :1])[:, 1:][:, kept[1:-2] > 0].min(initial=1.0)
        needed = math.log2(min(count / channels, 4 * points) / max(doubt, 1e-30)) / 2
        fraction_bits = max(
            min(max(math.ceil(needed), precisions.start), precisions.stop - 1, MAX_FRACTION_BITS), 0
        )
        taps, fits, opening = np.flatnonzero(kept[:-2]), [(matrices, kept)], 0
        reach = int(lags[taps].max())
        far = missing_at_first(front, np.minimum(lags, reach))
        if far[taps].any() and (
            front.skew or front.lanes * reach > constants.BLIND_ELEMENTS * channels
        ):
            fits.append((matrices.copy(), kept.copy()))
            _prune(fits[1][0].ravel(), 0.0, far, fits[1][1])
            opening = front.tiles_for(reach) if front.skew else -(-reach // TILE)
        rounded = np.zeros((len(fits), channels * self._size))
        for (matrices, kept), own in zip(fits, rounded, strict=True):
            _round(matrices.ravel(), kept, 0.5**fraction_bits, least / 2, own)
        whole = (
            np.nan_to_num(rounded)
            .clip(-(2.0**62), 2.0**62)
            .astype(np.int64)
            .reshape(-1, self._size)
        )
        whole[:, 0] = whole[:, -2] - whole[:, 1:-2].sum(axis=1)
        biases = whole[:, -1] + ((1 << fraction_bits) >> 1)
        return Linear(self._start, biases, lags[taps], whole[:, taps], fraction_bits, opening)
