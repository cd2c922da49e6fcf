"""Fits a predictor's weights, and keeps only the lags that pay for themselves."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from twopart.jit.kernel import F64, kernel
from twopart.jit.words import at, put
from twopart.models.search.neighbours import Geometry, neighbours
from twopart.transforms.predict import FRACTION_BITS, MAX_LAG, MAX_WEIGHT, Predictor

_WEIGHT_BITS = 16
_LEAST_GAIN = 0.002
"""Bits an element that a lag must save to be worth its time."""


def _spread(errors: NDArray[Any]) -> float:
    """About the bits that errors of these sizes take."""
    return float(np.log2(1 + 2 * np.abs(errors)).mean())


@kernel
def _add_products(terms: F64, weights: F64, points: int, sums: F64) -> None:
    """For each channel, Σ weight·x·xᵀ. BLAS would start threads, and stall among busy cores."""
    count = len(terms) // len(weights)
    for point in range(len(weights)):
        for row in range(count):
            scaled = weights[point] * at(terms, point * count + row)
            first = (point // points * count + row) * count
            for column in range(count):
                product = scaled * at(terms, point * count + column)
                put(sums, first + column, at(sums, first + column) + product)


def fit_predictor(
    elements: NDArray[Any], geometry: Geometry, kind: str, points: int, n_lags: int
) -> Predictor | None:
    """None where prediction would not make the elements smaller. `elements` are unsigned."""
    count, channels = len(elements), geometry.channels
    near = [lag for _, lag in neighbours(geometry) if lag < min(count // 4, MAX_LAG)]
    lags = np.array([channels, *(lag for lag in near if lag != channels)][:n_lags])
    first = -(-int(lags.max()) // channels)
    records = count // channels - first
    if records < 4 * len(lags):
        return None
    points = min(max(points // channels, 256), records)
    starts = (first + np.arange(points) * records // points) * channels
    places = starts + np.arange(channels)[:, None]
    taken = elements[places[..., None] - np.concatenate(([0], lags))]
    unsigned = taken.astype(taken.dtype.newbyteorder("="))
    readings = {False: unsigned, True: unsigned.view(f"i{unsigned.itemsize}")}
    wide = {signed: values.astype(np.int64) for signed, values in readings.items()}
    steps = {signed: (values - values[..., 1:2]).astype(float) for signed, values in wide.items()}
    signed = kind == "i" or (
        kind != "u" and _spread(steps[True][..., 0]) < _spread(steps[False][..., 0])
    )
    terms = np.ascontiguousarray(np.delete(steps[signed], 1, axis=2))
    targets, others = terms[..., :1], terms[..., 1:]

    # Weighting by the last errors makes least squares minimise Σ|e|, and then Σ log(e² + c²),
    # which is near a code length and is not swayed by edges.
    errors, middle = targets, points // 2
    for power in (1, 1, 2, 2):
        sizes = np.abs(errors)
        typical = np.partition(sizes, middle, axis=1)[:, middle, None]
        weight = 1 / (sizes**power + (power * typical + 1) ** power)
        products = np.zeros((channels, len(lags), len(lags)))
        _add_products(terms.ravel(), weight.ravel(), points, products.ravel())
        gram, moments = products[:, 1:, 1:], products[:, 1:, :1]
        gram += np.eye(len(lags) - 1) * (1e-10 * gram + 1e-6)
        errors = targets - np.einsum("cpl,clo->cpo", others, np.linalg.solve(gram, moments))
    values = wide[signed][..., 0].astype(float)
    if _spread(errors) > _spread(values - np.median(values, axis=1, keepdims=True)) - 0.05:
        return None

    kept = np.arange(len(lags) - 1)
    size = (weight * (errors**2 + 0.25)).sum(axis=(1, 2))
    least = max(_LEAST_GAIN, _WEIGHT_BITS * channels / count, 1 / points)
    weights = np.empty((channels, 0))
    while len(kept):
        inverse = np.linalg.inv(gram[:, kept[:, None], kept])
        weights = (inverse @ moments[:, kept])[..., 0]
        gains = (0.72 * weights**2 / inverse.diagonal(0, 1, 2) / size[:, None]).mean(axis=0)
        if gains.min() > least:
            break
        dropped = np.argsort(gains)[: max(np.count_nonzero(gains <= least) // 2, 1)]
        kept, weights = np.delete(kept, dropped), weights[:, :0]
    scaled = np.clip(np.nan_to_num(weights) * (1 << FRACTION_BITS), -MAX_WEIGHT, MAX_WEIGHT)
    return Predictor(bool(signed), lags[[0, *kept + 1]], scaled.round().astype(np.int64))
