"""Fits a linear predictor by reweighted least squares, and keeps the lags that pay."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twopart.encoder import constants
from twopart.encoder.fit.neighbours import neighbours
from twopart.encoder.plan import Step, Trial, applied
from twopart.jit.kernel import F64, I64, inline, kernel
from twopart.jit.logarithm import log2
from twopart.jit.words import at, put
from twopart.stream import Stream
from twopart.transforms.predict import FRACTION_BITS, MAX_LAG, MAX_LAGS, MAX_WEIGHT, Predictor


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


@kernel
def _regress(terms: F64, size: int, errors: F64, matrix: F64) -> float:
    """Fit the first of each row of `size` `terms` from the others. Returns the errors' mean bits.

    Weighting by the last `errors` makes least squares minimise Σ|e|, and then Σ log(e² + c²), which
    is near a code length and is not swayed by edges. `matrix` gets the swept cross products: the
    weights are in its first row, after the weighted sum of squared errors.
    """
    bits = 0.0
    for power in (0, 1, 1, 2, 2):
        typical = (2.0**bits - 1) / 2
        for cell in range(len(matrix)):
            put(matrix, cell, 0.0)
        for point in range(len(errors) if power else 0):
            error, first = errors[point], point * size
            weight = 1 / (error + typical + 1 if power == 1 else error**2 + (2 * typical + 1) ** 2)
            for row in range(size):
                scaled = weight * at(terms, first + row)
                for column in range(size):
                    product = scaled * at(terms, first + column)
                    put(matrix, row * size + column, at(matrix, row * size + column) + product)
            matrix[0] += weight / 4  # Rounding leaves this much error, however good the fit.
        for term in range(1, size):
            matrix[term * (size + 1)] += 1e-10 * matrix[term * (size + 1)] + 1e-6
        for term in range(1, size):
            _sweep(matrix, size, term, 1.0)
        bits = 0.0
        for point in range(len(errors)):
            error = terms[point * size]
            for term in range(1, size):
                error -= at(matrix, term) * at(terms, point * size + term)
            errors[point] = abs(error)
            bits += float(log2(np.float32(1 + 2 * abs(error)))) / len(errors)
    return bits


@kernel
def _prune(matrices: F64, least: float, kept: I64) -> None:
    """Sweep out the weakest term, again and again, while it saves under `least` bits an element.

    `matrices` has one from `_regress` for each channel. `kept` has a one for each term still in.
    """
    size = len(kept)
    while True:
        weakest, smallest = 0, least * len(matrices) / size**2
        for term in range(1, size):
            gain = 0.0
            for first in range(0, len(matrices), size**2):
                added = matrices[first + term] ** 2 / -matrices[first + term * (size + 1)]
                gain += math.log2(1 + abs(added / matrices[first])) / 2
            if kept[term] and gain < smallest:
                weakest, smallest = term, gain
        if not weakest:
            return
        kept[weakest] = 0
        for first in range(0, len(matrices), size**2):
            _sweep(matrices[first:], size, weakest, -1.0)


def _spread(errors: NDArray[Any]) -> float:
    """About the bits that errors of these sizes take."""
    return float(np.log2(1 + 2 * np.abs(errors.astype(float))).mean())


def _step(predictor: Predictor, stream: Stream, trial: Trial) -> Step | None:
    time = constants.NS_A_PREDICTION + constants.NS_A_LAG * len(predictor.lags)
    return applied(predictor, time, stream, trial)


def fit_predictor(stream: Stream, trial: Trial) -> Step | None:
    """None where prediction would not make the elements smaller."""
    if stream.element.width < 8:
        return None
    channels, length = trial.layout.geometry.channels, stream.length
    near = neighbours(trial.layout.geometry)[1]
    near = near[(near < min(length // 4, MAX_LAG)) & (near != channels)]
    most = min(MAX_LAGS, math.ceil(constants.LAGS_A_BUDGET * trial.budget ** (1 / 3)))
    lags = np.append(channels, near)[:most]
    first = -(-int(lags.max()) // channels)
    usable = max(length // channels - first, 0)
    points = max(trial.budget // constants.BUDGET_A_POINT // channels, 8 * len(lags))
    points = min(points, usable * stream.records)
    if points < 4 * len(lags):
        return None
    record, place = np.divmod(np.arange(points) * (usable * stream.records) // points, usable)
    places = (first + place) * channels + np.arange(channels)[:, None]
    taken = stream.values[record[:, None], places[..., None] - np.append(0, lags)]
    unsigned = taken.astype(taken.dtype.newbyteorder("="))
    readings = unsigned, unsigned.view(f"i{unsigned.itemsize}")
    spreads = [_spread(np.subtract(own[..., 0], own[..., 1], dtype=np.int64)) for own in readings]
    signed = spreads[1] < spreads[0]
    values = readings[signed].astype(np.int64)
    terms = (np.delete(values, 1, axis=2) - values[..., 1:2]).astype(float, order="C")
    matrices, size = np.empty((channels, len(lags) ** 2)), len(lags)
    pairs = zip(terms, matrices, strict=True)
    bits = np.mean([_regress(own.ravel(), size, np.empty(points), matrix) for own, matrix in pairs])
    if not bits < _spread(values[..., 0] - np.sort(values[..., 0])[:, points // 2, None]):
        return None
    count = stream.records * length * trial.scale
    time = trial.time_price(float(bits) * count) * constants.NS_A_LAG
    least = max(time + constants.WEIGHT_BITS * channels / count, 1 / points)
    kept = np.ones(size, np.int64)
    _prune(matrices.ravel(), least, kept)
    weights = np.nan_to_num(matrices[:, np.flatnonzero(kept)[1:]]) * (1 << FRACTION_BITS)
    rounded = weights.clip(-MAX_WEIGHT, MAX_WEIGHT).round().astype(np.int64)
    return _step(Predictor(signed, lags[kept > 0], rounded), stream, trial)


def _fit_difference(lag: int, stream: Stream, trial: Trial) -> Step | None:
    """A plain difference keeps what weights would blur: repeats, few step sizes, low zeros."""
    if stream.element.width < 4 or not 0 < lag < min(stream.length, MAX_LAG):
        return None
    if stream.element.width >= 8:
        spacing = (stream.records * stream.length >> 10) | 1
        values = stream.values.ravel()
        later, earlier = values[lag::spacing], values[:-lag:spacing]
        steps = later - earlier
        distinct = [np.count_nonzero(np.diff(np.sort(own))) + 1 for own in (steps, later)]
        few = distinct[0] * constants.FEWER_STEPS < distinct[1]
        if not (
            few or 2 * np.count_nonzero(steps) < len(steps) or not np.bitwise_or.reduce(steps) & 1
        ):
            return None
    return _step(Predictor(False, np.array([lag]), np.empty((1, 0), np.int64)), stream, trial)


def fit_difference(stream: Stream, trial: Trial) -> Step | None:
    """From the element before, in the same channel."""
    return _fit_difference(trial.layout.geometry.channels, stream, trial)


def fit_row_difference(stream: Stream, trial: Trial) -> Step | None:
    return _fit_difference(trial.layout.geometry.row, stream, trial)
