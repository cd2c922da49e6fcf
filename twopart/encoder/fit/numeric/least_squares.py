"""Robust least squares on a swept matrix: fit the weights, drop the weak ones, round the rest.

A matrix has a row for the target and for each term. Rows are `stride_of(size)` apart.
"""

import math

import numpy as np

from twopart.encoder.fit.numeric.strips import STRIP
from twopart.jit.kernel import F64, I64, inline, reordering
from twopart.jit.logarithm import log2
from twopart.jit.vectors import add_multiple
from twopart.jit.words import at, put
from twopart.models.numeric.predictor import MAX_WEIGHT

_CLIFF = 16.0
"""Times the typical step: a neighbour this far off lies across an edge, and counts half."""
_SETTLED = 0.93
"""Reweighting stops once a round leaves more than this share of the typical error."""
_HEAVY_TAILS = 0.3
"""The weight of a point's squared error beside its strip's: Student's t of about 5 degrees."""
_FEWEST_ROUNDS, _MOST_ROUNDS = 2, 8
_BLOCK = 256
"""Points whose terms stay in the cache while all their products are summed."""
SCRATCH_ROWS = 4


@inline
def stride_of(size: int) -> int:
    return (size + 7) & -8


@inline
def _sweep(matrix: F64, size: int, pivot: int, sign: float) -> None:
    """Goodnight's sweep operator: bring a term into a regression, or with `sign` −1 take it out."""
    stride = stride_of(size)
    inverse = 1 / at(matrix, pivot * stride + pivot)
    for row in range(size):
        if row != pivot:
            factor, column = at(matrix, pivot * stride + row) * inverse, 0
            while column < stride:
                add_multiple(matrix, row * stride + column, pivot * stride + column, -factor)
                column += 8
            put(matrix, row * stride + pivot, sign * factor)
    for column in range(pivot * stride, (pivot + 1) * stride):
        put(matrix, column, at(matrix, column) * (sign * inverse))
    put(matrix, pivot * stride + pivot, -inverse)


@reordering
def _typical(errors: F64, present: F64) -> float:
    """About the geometric mean of the errors' sizes, over the points that are not fills."""
    bits = count = np.float32(0)
    for point in range(len(errors)):
        bits += log2(np.float32(1 + 2 * abs(at(errors, point))))
        count += np.float32(at(present, point))
    return (math.pow(2.0, float(bits) / max(float(count), 1.0)) - 1) / 2


@reordering
def _six_products(
    upper: F64, lower: F64, terms: F64, starts: tuple[int, int, int]
) -> tuple[float, ...]:
    """Of two rows, each with the `terms` from three `starts`. That takes few loads for each."""
    a = b = c = d = e = f = 0.0
    for point in range(len(upper)):
        first, second = at(terms, starts[0] + point), at(terms, starts[1] + point)
        third, high, low = at(terms, starts[2] + point), at(upper, point), at(lower, point)
        a, b, c = a + high * first, b + high * second, c + high * third
        d, e, f = d + low * first, e + low * second, f + low * third
    return a, d, b, e, c, f


@inline
def _cross_products(terms: F64, weights: F64, scaled: F64, matrix: F64) -> None:
    points, size = len(weights), len(terms) // len(weights)
    stride, last = stride_of(size), size - 1
    for entry in range(size * stride):
        put(matrix, entry, 0.0)
    for first in range(0, points, _BLOCK):
        count = min(_BLOCK, points - first)
        upper, lower = scaled[:count], scaled[count : 2 * count]
        for row in range(0, size, 2):
            above, below = row * points + first, min(row + 1, last) * points + first
            for point in range(count):
                put(upper, point, at(weights, first + point) * at(terms, above + point))
            for point in range(count):
                put(lower, point, at(weights, first + point) * at(terms, below + point))
            for column in range(row, size, 3):
                second, third = min(column + 1, last), min(column + 2, last)
                starts = column * points + first, second * points + first, third * points + first
                products = _six_products(upper, lower, terms, starts)
                for index in range(6):
                    if row + (index & 1) < size and column + (index >> 1) < size:
                        entry = (row + (index & 1)) * stride + column + (index >> 1)
                        put(matrix, entry, at(matrix, entry) + products[index])
    for row in range(size):
        for column in range(row):
            put(matrix, row * stride + column, at(matrix, column * stride + row))


@inline
def _weigh_by_strip(errors: F64, trust: F64, weights: F64) -> None:
    """As under Student's t at each strip's own scale, since the coder's tables follow the scale."""
    for first in range(0, len(errors), STRIP):
        scale = 1.0
        for point in range(first, first + STRIP):
            scale += abs(at(errors, point)) / STRIP
        for point in range(first, first + STRIP):
            spread = scale**2 + _HEAVY_TAILS * at(errors, point) ** 2
            put(weights, point, at(trust, point) / spread)


@inline
def regress(terms: F64, given: F64, by_strip: bool, errors: F64, scratch: F64, matrix: F64) -> None:
    """Fit the first row of `terms` from the others.

    Weighting by the last `errors` makes least squares minimise Σ|e|, and then Σ log(e² + c²), which
    is near a code length and is not swayed by edges. If `by_strip`, each strip has its own c.
    `matrix` gets the swept cross products: the weights are in its first row, after the weighted sum
    of squared errors. Each point starts with the `given` trust. `scratch` has SCRATCH_ROWS.
    """
    points, size = len(errors), len(terms) // len(errors)
    weights, trust, scaled = scratch[:points], scratch[points : 2 * points], scratch[2 * points :]
    present, diagonal = terms[(size - 1) * points :], stride_of(size) + 1
    for point in range(points):
        put(errors, point, at(terms, point))
        put(trust, point, 0.0)
    # Mallows' weights: a neighbour across a cliff would otherwise set its own weight, to zero.
    for term in range(size - 2):
        for point in range(points):
            size_of_term = abs(at(terms, term * points + point))
            put(trust, point, size_of_term if size_of_term > at(trust, point) else at(trust, point))
    nearness = 1 / (_CLIFF * (2 * _typical(trust, present) + 1))
    for point in range(points):
        put(trust, point, at(given, point) / (1 + (at(trust, point) * nearness) ** 2))
    typical = np.inf
    for turn in range(_MOST_ROUNDS):
        before, typical, is_late = typical, _typical(errors, present), turn > 0
        if turn >= _FEWEST_ROUNDS and 2 * typical + 1 > _SETTLED * (2 * before + 1):
            break
        for point in range(points):
            error = abs(at(errors, point))
            spread = error**2 + (2 * typical + 1) ** 2 if is_late else error + typical + 1
            put(weights, point, at(trust, point) / spread)
        if by_strip and is_late:
            _weigh_by_strip(errors, trust, weights)
        _cross_products(terms, weights, scaled, matrix)
        # The last term is the constant, so its square is the total weight.
        total = matrix[(size - 1) * diagonal]
        # Rounding to integers leaves a variance of 1/12, however good the fit.
        matrix[0] += total / 12 + 1e-30
        # A slight ridge keeps terms that copy each other, or are all zero, from dividing by zero.
        for term in range(1, size):
            square = matrix[term * diagonal]
            matrix[term * diagonal] += 1e-11 * square + 1e-3 * total / points + 1e-30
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
    ratio = abs(change**2 / (at(matrix, term * (stride_of(size) + 1)) * at(matrix, 0)))
    return (
        ratio / math.log(4) if ratio < 0.01 else float(log2(np.float32(1 + min(ratio, 1e30)))) / 2
    )


@inline
def loss_without(matrix: F64, size: int, barred: I64, copy: F64) -> float:
    """The bits an element that are lost without the `barred` terms. `copy` is room for `matrix`."""
    for entry in range(size * stride_of(size)):
        put(copy, entry, at(matrix, entry))
    for term in range(1, size - 2):
        if barred[term]:
            _sweep(copy, size, term, -1.0)
    return math.log2(abs(copy[0] / matrix[0])) / 2


@inline
def prune(matrices: F64, least: float, most: int, barred: I64, kept: I64) -> None:
    """Sweep out the weakest neighbour, again and again, while it saves under `least` bits.

    Any that is `barred` goes first, and at `most` so many stay. `matrices` has one from `regress`
    for each channel, and `kept` has a one for each term still in.
    """
    size = len(kept)
    area = size * stride_of(size)
    while True:
        are_too_many = kept[:-2].sum() > most
        weakest, smallest = 0, np.inf if are_too_many else least * len(matrices) / area
        for term in range(1, size - 2):
            if kept[term] and barred[term]:
                weakest = term
                break
            gain = 0.0
            for first in range(0, len(matrices) * kept[term], area):
                gain += _loss(matrices[first:], size, term, matrices[first + term])
            if kept[term] and gain < smallest:
                weakest, smallest = term, gain
        if not weakest:
            return
        kept[weakest] = 0
        for first in range(0, len(matrices), area):
            _sweep(matrices[first:], size, weakest, -1.0)


@inline
def quantise(matrix: F64, kept: I64, unit: float, least: float, weights: I64) -> None:
    """Give `weights` those of the `kept` terms in `matrix`, as whole multiples of `unit`.

    After each is rounded, the rest make up for it (Babai's method). One that saves under `least`
    bits becomes zero. All are within what part one can hold, whatever the matrix.
    """
    size = len(kept)
    for turn in range(1, size):
        term = size - 1 - turn if turn < size - 1 else turn  # The constant is last.
        weights[term] = 0
        if kept[term]:
            weight, most = np.rint(matrix[term] / unit), 2.0**61
            if term < size - 1:
                most = float(MAX_WEIGHT // size)
            if _loss(matrix, size, term, matrix[term]) > least and weight == weight:
                weights[term] = int(max(min(weight, most), -most))
            matrix[term] -= weights[term] * unit
            matrix[term * stride_of(size)] = matrix[term]
            _sweep(matrix, size, term, -1.0)
