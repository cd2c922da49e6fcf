"""For small inputs, where comparing plans would take most of the time: one plan, by rule."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from twopart.jit.kernel import ConstU8
from twopart.models.pipeline import Pipeline
from twopart.models.search.plans import Plan, distinct
from twopart.models.search.structure import Layout
from twopart.transforms.palette import Palette
from twopart.transforms.predict import FRACTION_BITS, Predictor

_FEW_COLOURS = 16
_LEAST_GAIN = 0.7
"""Bits an element. Trees see some of what prediction would, so it must win clearly."""


def _fixed_predictor(elements: NDArray[Any], layout: Layout) -> Predictor | None:
    """The best of a level, a line and a plane through the neighbours, if it beats the mean."""
    step, row = layout.geometry.channels, layout.geometry.row
    reach = max(2 * step, row + step)
    if len(elements) < 2 * reach + 16:
        return None
    signed = layout.kind == "i" or (layout.kind != "u" and layout.width > 8)
    values = elements.view(elements.dtype.str.replace("u", "i") if signed else elements.dtype)
    values = values.astype(np.float64)
    rules = [((step,), ()), ((step, 2 * step), (-1,))]
    rules += [((step, row, row + step), (1, -1))] if row else []
    errors = np.empty((len(rules) + 1, len(values) - reach))
    errors[-1] = values[reach:] - np.partition(values, len(values) // 2)[len(values) // 2]
    for error, (lags, weights) in zip(errors, rules, strict=False):
        error[:] = values[reach:] - values[reach - step : -step] * (1 - sum(weights))
        for lag, weight in zip(lags[1:], weights, strict=True):
            error -= weight * values[reach - lag : -lag]
    lengths = np.log2(1 + 2 * np.abs(errors)).sum(axis=1)
    lengths[-1] -= _LEAST_GAIN * errors.shape[1]
    if (best := int(lengths.argmin())) == len(rules):
        return None
    lags, weights = rules[best]
    return Predictor(signed, np.array(lags), np.array([weights], np.int64) << FRACTION_BITS)


def plan_by_rule(layout: Layout, data: ConstU8) -> Plan:
    order = layout.width, layout.little_endian
    plan = Plan(layout, Pipeline(*order))
    elements = plan.pipeline.elements(plan.aligned(data))
    if layout.width < 8 or len(elements) < 32:
        return plan
    colours = distinct(np.sort(elements))
    if colours <= (len(elements) // 8 if layout.width > 16 else _FEW_COLOURS):
        return Plan(layout, Pipeline(*order, Palette.of(elements)))
    flat = np.count_nonzero(elements[1:] == elements[:-1]) > len(elements) // 2
    return (
        plan if flat else Plan(layout, Pipeline(*order, None, _fixed_predictor(elements, layout)))
    )
