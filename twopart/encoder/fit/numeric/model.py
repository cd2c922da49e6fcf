"""The plan that ends in a numeric model."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from twopart.container.pipeline import Pipeline
from twopart.encoder.fit.numeric.contexts import ROOT_BITS, first_scale, fit_contexts
from twopart.encoder.fit.numeric.lanes import STATE_BITS, nanoseconds
from twopart.encoder.fit.numeric.reading import Reading, reading_of
from twopart.encoder.fit.numeric.survey import TIME_WEIGHT, Survey, survey
from twopart.encoder.fit.numeric.weights import WEIGHT_BITS
from twopart.encoder.handover import SHARING_BYTES
from twopart.encoder.plan import Code, Finished, Fit, Trial
from twopart.encoder.price import Cost, sent
from twopart.entropy.token_tables import MAX_PAIRS
from twopart.jit.kernel import I64
from twopart.models.numeric.model import Numeric
from twopart.models.numeric.predictor import Linear
from twopart.models.numeric.residuals import Scan, predicted
from twopart.models.numeric.tokens import Tokens
from twopart.stream import Order, Stream

_FIXED_BITS = 200
"""What the model's fixed fields cost in part one."""
_MANTISSA_STEPS = (1 << 13, 1 << 17)
"""Bits of code past which tokens keep one, and two, bits after the leading one."""
_TRIAL_SAMPLE = 0.15
"""In budgets: the most elements on which a setting of the scale is tried. It is at most half."""
_TABLE_SAMPLE = 2
"""In budgets: the elements that the tables are counted on."""
_SAMPLED_BITS = 3.0
"""Elements of fewer bits than this each tell less, so more of them are sampled."""
_NEAR_NEIGHBOURS = 4
"""About how many times 2^−bits is the chance that an element equals one of its nearest three."""
_EQUAL_MARGIN = 0.33
"""The share of further equal elements that the model's own flags take care of."""
_MOSTLY_EQUAL = 0.55
"""With a greater share equal to a neighbour, the elements are labels or packed bits."""
_MASK_MARGIN = 0.08
"""Of the code. If it takes more to say where the fills are, trees may say it far better."""
_THIN_BITS = 1.5
"""An element. Below it, as in a label map, trees may halve the length."""


class NumericFit(NamedTuple):
    cost: Cost
    found: Survey
    code: Code | None
    """Only a final trial makes it."""

    @property
    def unexplained(self) -> float:
        """The share that trees may save, where elements take few bits or equal a neighbour."""
        found = self.found
        by_chance = _NEAR_NEIGHBOURS * 2.0 ** -min(found.bits, found.step_bits)
        by_equality = found.repeated - by_chance - _EQUAL_MARGIN
        by_runs = found.repeated - _MOSTLY_EQUAL
        by_mask = found.mask_bits / (found.bits + 1e-9) - _MASK_MARGIN
        return max(by_equality, by_runs, by_mask, 1 - found.bits / _THIN_BITS, 0.0)

    def finish(self) -> Code:
        assert self.code
        fitted, (stream,) = cast(Numeric, self.code.pipeline.stage), self.code.streams
        model, _ = sent(fitted, stream.element)
        if not model.scan.is_like(fitted.scan):
            stream = stream._replace(derived=None)
        reuse = partial(_as_it_is, model), fit_numeric
        return Code(Pipeline(model), [], [stream], self.cost, reuse)


def _pairs(tokens: Tokens, top: int) -> int:
    """How many of these tokens' pairs nearly all residuals stay within."""
    return tokens.pairs(max(top, tokens.raw_bits) + 1)


def _tokens(found: Survey, code_bits: float) -> Tokens:
    """A sample cannot show what finer tokens gain on a long code, within each context."""
    tokens = Tokens(found.raw_bits, found.mantissa_bits)
    for mantissa_bits, least_bits in enumerate(_MANTISSA_STEPS, 1):
        finer = Tokens(found.raw_bits, mantissa_bits)
        if code_bits > least_bits and finer > tokens and _pairs(finer, found.top) < MAX_PAIRS:
            tokens = finer
    return tokens


def _linear(found: Survey, lags: I64, integers: I64, channels: int) -> Linear:
    start, size = found.start % 2**64, len(lags) + 2
    if found.taps <= 1:
        weights = np.zeros((1, found.taps), np.int64)
        return Linear(start, np.zeros(1, np.int64), lags[: found.taps], weights)
    taps = integers[: size - 2].nonzero()[0]
    rows = integers[3 * size :][: channels * (1 + bool(found.opening)) * size].reshape(-1, size)
    biases, weights = rows[:, -1].copy(), rows.take(taps, axis=1)
    return Linear(start, biases, lags[taps], weights, found.fraction_bits, found.opening)


def _code(model: Numeric, stream: Stream, bits: float) -> Code:
    front, taps = model.scan.wavefront(stream.length), len(model.scan.linear.lags)
    bits += stream.records * front.lanes * STATE_BITS
    cost = Cost(bits, stream.records * nanoseconds(front, stream.element.width, taps))
    return Code(Pipeline(model), [], [stream], cost, (partial(_as_it_is, model), fit_numeric))


def _finished(
    stream: Stream, trial: Trial, reading: Reading, found: Survey, linear: Linear
) -> Code:
    """It predicts all the elements once, and the coder is handed those residuals."""
    count, budget = stream.records * stream.length, trial.budget
    tokens = _tokens(found, found.bits * count)
    scale = first_scale(trial.layout.geometry, stream.length, linear, _pairs(tokens, found.top))
    reads = Order(found.order), reading.fill, linear, scale, tokens, bool(found.bridges)
    scan = Scan(stream.element, found.lanes, found.row, *reads)
    more = min(max(_SAMPLED_BITS / (found.bits + 1e-9), 1), 8)
    trial_size = min(count / 2, _TRIAL_SAMPLE * budget)
    sizes = count, int(more * trial_size) + 1, int(more * _TABLE_SAMPLE * budget)
    front = scan.wavefront(stream.length)
    prepared = scan.prepare(front)
    residuals = predicted(prepared, front, stream.data[:: max(count // sizes[2], 1)])
    time_price = TIME_WEIGHT * trial.time_price(found.bits * count)
    scale, tables, bits = fit_contexts(
        scan, prepared, residuals.marks, front.steps, sizes, found.bits, time_price
    )
    if stream.records == 1:
        stream = stream._replace(derived=(front, residuals))
    bits += _FIXED_BITS + WEIGHT_BITS * linear.weights.size * 0.75
    return _code(Numeric(replace(scan, scale=scale), tables), stream, bits)


def fit_numeric(stream: Stream, trial: Trial) -> NumericFit | None:
    """None unless the elements are whole bytes. A final trial's cost is that of real residuals."""
    if stream.element.width < 8:
        return None
    reading, channels = reading_of(stream, trial), trial.layout.geometry.channels
    if not (surveyed := survey(stream, trial, reading)):
        return None
    found = surveyed[0]
    if trial.is_final:
        code = _finished(stream, trial, reading, found, _linear(*surveyed, channels))
        return NumericFit(code.cost, found, code)
    bits = found.bits * stream.records * stream.length * trial.scale + found.lane_bits
    bits += _FIXED_BITS + WEIGHT_BITS * found.taps * channels / 2
    bits += 2 * ROOT_BITS * _pairs(Tokens(found.raw_bits, found.mantissa_bits), found.top)
    return NumericFit(Cost(bits, found.nanoseconds), found, None)


def _as_it_is(model: Numeric, stream: Stream, trial: Trial) -> Fit | None:
    """Only for a frame that may share the model. Any other sends it, and is fitted as quickly."""
    if not 0 < 2 * trial.size <= SHARING_BYTES or not stream.length:
        return None
    residuals = next(model.scan.residuals(stream.data, stream.length))
    known = stream._replace(derived=(model.scan.wavefront(stream.length), residuals))
    return Finished(_code(model, known, model.ideal_bits(residuals.counts())))
