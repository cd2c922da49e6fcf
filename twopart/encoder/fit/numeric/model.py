"""The plan that ends in a numeric model."""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from twopart.container.pipeline import Pipeline
from twopart.encoder import constants
from twopart.encoder.fit.neighbours import neighbours
from twopart.encoder.fit.numeric.contexts import Sample, first_scale, with_contexts
from twopart.encoder.fit.numeric.estimate import Estimate
from twopart.encoder.fit.numeric.regression import Regression, misses, missing_at_first
from twopart.encoder.fit.numeric.strips import Strips
from twopart.encoder.layout import Geometry
from twopart.encoder.plan import Code, Finished, Fit, Trial
from twopart.encoder.price import Cost, sent
from twopart.jit.groups import GROUP
from twopart.jit.kernel import I64
from twopart.models.numeric.model import Numeric
from twopart.models.numeric.predictor import MAX_LAG, MAX_TAPS, Linear, Scale
from twopart.models.numeric.residuals import Scan
from twopart.models.numeric.wavefront import MAX_LANES, Wavefront, suits_rows
from twopart.stream import Order, Stream

_LANES = (1, 2, 4, 8, 16, GROUP, 2 * GROUP, MAX_LANES)
_STATE_BITS = 24
"""A lane starts from 16 bits, and ends in a word that is on average half used."""


@lru_cache(maxsize=256)
def _offered(geometry: Geometry, longest: int, most: int) -> I64:
    """The `most` likeliest lags, and as many as that affords of the other channels of the same
    instant."""
    channels, near = geometry.channels, neighbours(geometry)[1]
    lags = dict.fromkeys([channels, *near[near <= longest][:most].tolist(), *range(1, channels)])
    return np.array(list(lags)[: min(most + channels - 1, most + most**2 // 8, MAX_TAPS)])


def _nanoseconds(front: Wavefront, width: int, taps: int) -> float:
    a_group = (constants.NS_A_GROUP + constants.NS_A_TAP * taps) * (1 + (width == 64) * 0.6)
    return constants.NS_A_RECORD + front.steps * (
        constants.NS_A_WAIT + front.breadth // GROUP * a_group
    )


class _Choice(NamedTuple):
    """Of a predictor: none, the element before, or weights."""

    estimate: Estimate
    order: Order
    start: int
    taps: int


def _strips(stream: Stream, channels: int, lags: I64, budget: int, window: int) -> Strips | None:
    """Runs of one value show nothing, so they take a larger sample. If there is little else, they
    are left to the trees, which have a mode for them."""
    points = int(constants.POINTS_A_ROOT * budget**0.5) // channels
    points, reach = max(points, int(len(lags) * budget**constants.POINTS_A_TAP)), int(lags.max())
    strips = Strips.of(stream, channels, reach, points, window)
    if strips and (busy := strips.busy()) < 0.5:
        strips = Strips.of(
            stream, channels, reach, int(points / max(2 * busy, 1 / constants.GROWTH)), window
        )
        return strips if strips and strips.busy() > constants.LEAST_BUSY else None
    return strips


def _by_magnitude(strips: Strips, fill: int | None) -> _Choice:
    """Tokens must not straddle a float's exponents, so the start is a whole one."""
    width, spare = strips.stream.element.width, 11 if strips.stream.element.width == 64 else 8
    ordinals = Order.MAGNITUDE.ordinals(strips.values, width)
    present = np.ones(len(ordinals), bool) if fill is None else strips.values != np.uint64(fill)
    others = np.sort(ordinals[present])
    start = (
        int(others[len(others) // 2]) >> (width - spare) << (width - spare) if len(others) else 0
    )
    estimate = Estimate.of(ordinals.astype(float) - start, present.astype(float), width)
    return _Choice(estimate, Order.MAGNITUDE, start, 0)


def fit_numeric(stream: Stream, trial: Trial) -> "_NumericFit | None":
    """None unless the elements are whole bytes, and enough to fit on."""
    geometry, width = trial.layout.geometry, stream.element.width
    most = math.ceil(constants.LAGS_A_BUDGET * trial.budget ** (1 / 3))
    window = 8 * trial.window // trial.layout.element.width
    lags = _offered(geometry, min(5 * (window or stream.length) // 8, MAX_LAG), most)
    if width < 8 or not (strips := _strips(stream, geometry.channels, lags, trial.budget, window)):
        return None
    is_final = trial.is_whole and constants.GROWTH * trial.budget > trial.effort.budget
    order, start, fill = reading = strips.reading(thorough=is_final)
    # Many channels have many weights, whose fit is slow and gains little from more rounds.
    rounds = 2 + (is_final and geometry.channels <= constants.GROWTH)
    fitted = Regression(strips, lags, reading, rounds)
    plain, steps, weighted = (
        Estimate.of(errors, fitted.present, width)
        for errors in (fitted.levels, fitted.differences, fitted.errors)
    )
    weighted = weighted._replace(bits=weighted.bits + fitted.overfit * (1 + is_final))
    taps = ((plain, 0), (steps, 1), (weighted, len(lags) + 1))
    choices = [_Choice(estimate, order, start, count) for estimate, count in taps]
    if width > 8 and plain.top > width - 3:  # As floats of both signs are, under any other order.
        choices.append(_by_magnitude(strips, fill))
    return _NumericFit(stream, trial, fitted, choices, fill, lags, is_final)


@dataclass
class _NumericFit:
    stream: Stream
    trial: Trial
    fitted: Regression
    choices: list[_Choice]
    fill: int | None
    lags: I64
    is_final: bool
    """Whether it is priced by real passes, rather than estimated."""

    @property
    def _count(self) -> float:
        return self.stream.records * self.stream.length * self.trial.scale

    @cached_property
    def _chosen(self) -> _Choice:
        a_tap = constants.WEIGHT_BITS * self.trial.layout.geometry.channels / self._count
        return min(self.choices, key=lambda own: own.estimate.bits + a_tap * own.taps / 2)

    @property
    def estimated_bits(self) -> float:
        """Of part two."""
        return self._chosen.estimate.bits * self._count + 1

    @cached_property
    def _time_price(self) -> float:
        """Among its own settings, this model values time more: speed is what it is for."""
        return constants.HASTE * self.trial.time_price(self.estimated_bits)

    @cached_property
    def _front(self) -> tuple[Cost, Wavefront]:
        """The cheapest wavefront, and what it adds to the cost."""
        stream, (channels, row, *_) = self.stream, self.trial.layout.geometry
        many = self.trial.scale if stream.records > 1 else 1
        length, records = round(stream.length * self.trial.scale / many), stream.records * many
        plain, steps, bits = (own.estimate.bits for own in (*self.choices[:2], self._chosen))
        lags = self.lags[: self._chosen.taps]
        reach, without_taps = int(lags.max(initial=0)), max(min(plain, steps) - bits, 0)

        @cache
        def lost_by(has_rows: bool) -> float:
            """Bits: for each stretch, which starts with no neighbours; or for all
            rows."""
            lost = min(reach, 3 * channels) * (plain - bits + 2)
            if has_rows:
                lost = (length / row * channels + row) * without_taps
            if len(lags) > 1:
                lost += length * self.fitted.loss_without(misses(front, lags))
                lost += min(reach, length) * self.fitted.loss_without(missing_at_first(front, lags))
            return lost

        # A body is to stay within 1% of its ideal length.
        options, most = [], constants.ROUNDING_SHARE * bits * length / _STATE_BITS + 2
        for lanes in (own for own in _LANES if own <= most):
            front = Wavefront.of(length, lanes, channels, 0)
            lost = min(lost_by(False), front.row * (plain - bits + 1))
            options.append(
                (front.lanes * (lost + constants.BLIND_SCALE * min(row, front.row)), front)
            )
            if 0 < row <= min(length // lanes, MAX_LAG) and suits_rows(lanes, row, channels):
                front = Wavefront.of(length, lanes, channels, row)
                options.append((lost_by(True), front))
        least = min(lost for lost, _ in options)
        options = [own for own in options if own[0] <= least + constants.MOST_FOR_LANES * bits * length]
        costs = [
            (
                Cost(
                    records * (lost + front.lanes * _STATE_BITS),
                    records * _nanoseconds(front, stream.element.width, len(lags)),
                ),
                front,
            )
            for lost, front in options
        ]
        return min(costs, key=lambda own: own[0].bits + self._time_price * own[0].nanoseconds)

    @cached_property
    def cost(self) -> Cost:
        if self.is_final:
            return self._code.cost
        estimate, _, _, taps = self._chosen
        weights = constants.WEIGHT_BITS * taps * self.trial.layout.geometry.channels / 2
        part_one = (
            constants.NUMERIC_BITS
            + weights
            + 2 * constants.ROOT_BITS * estimate.pairs(estimate.tokens)
        )
        bits = estimate.bits * self._count
        return Cost(bits + part_one) + self._front[0]

    def _linear(self, front: Wavefront) -> Linear:
        _, _, start, taps = self._chosen
        channels, word = self.trial.layout.geometry.channels, max(self.stream.element.width, 32)
        if taps > 1:
            tap_bits = self._time_price * constants.NS_A_TAP / GROUP
            # The last weight to be rounded has no others to make up for it. And the weighted sum
            # must fit in a word, even for a step twice as large as most.
            steps, weighted = (own.estimate for own in self.choices[1:3])
            precisions = range(int(steps.bits - weighted.bits) + 6, word - 2 - steps.top)
            return self.fitted.linear(
                self._count, tap_bits, precisions, front, self.trial.layout.geometry.row
            )
        return Linear(
            start, np.zeros(1, np.int64), np.full(taps, channels), np.zeros((1, taps), np.int64)
        )

    def _scan(self) -> Scan:
        stream, (estimate, order, _, _) = self.stream, self._chosen
        front = self._front[1]
        linear = self._linear(front)
        tokens = estimate.tokens_for(estimate.bits * self._count)
        scale = first_scale(
            self.trial.layout.geometry, stream.length, linear, estimate.pairs(tokens)
        )
        return Scan(
            stream.element,
            front.lanes,
            front.row * bool(front.skew),
            order,
            self.fill,
            linear,
            scale,
            tokens,
            self.fitted.bridges,
        )

    def _sample_size(self, budgets: float) -> int:
        """It takes more elements to learn as much from, if each has few bits."""
        more = min(
            max(constants.SAMPLED_BITS / (self._chosen.estimate.bits + 1e-9), 1),
            2 * constants.GROWTH,
        )
        return int(budgets * self.trial.budget * more) + 1

    def _with_tables(self, scan: Scan) -> Code:
        sample = Sample.of(scan, self.stream, self._sample_size(constants.TABLE_SAMPLE))
        tree = sample.tree(self._time_price)
        # With one context, the decoder need not work out a scale.
        if tree.gain * sample.scale <= self._time_price * constants.NS_A_SCALE * self._count:
            scan, tree = replace(scan, scale=Scale(scan.scale.lags, (0, 0, 0, 0))), tree.stump()
        model, bits = sent(Numeric(scan, tree.tables()), self.stream.element)
        # Tables fitted on a sample do a little worse on the rest.
        misled = 1.44 * np.count_nonzero(tree.leaves) * (sample.scale - 1)
        realism = (tree.bits + sample.raw_bits()) * sample.scale / self.estimated_bits
        return _code(model, self.stream, sample, bits + misled, realism)

    @cached_property
    def _code(self) -> Code:
        size = self._sample_size(constants.TRIAL_SAMPLE)
        return self._with_tables(with_contexts(self._scan(), self.stream, size, self._time_price))

    def finish(self) -> Code:
        return self._code

    def like(self, earlier: Scan) -> Code:
        """With new weights and tables, but the `earlier` scale if that still suits the tokens."""
        scan = self._scan()
        suits = [(own.tokens, own.scale.gain, own.fill) for own in (scan, earlier)]
        if suits[0] != suits[1] or not any(earlier.scale.weights):
            return self._code
        return self._with_tables(replace(scan, scale=earlier.scale))


def _code(
    model: Numeric, stream: Stream, sample: Sample, extra_bits: float, realism: float
) -> Code:
    """`realism` is the length of the data that the model was fitted to, over its estimate."""
    scan, front = model.scan, model.scan.wavefront(stream.length)
    bits = model.ideal_bits(sample.counts) * sample.scale + extra_bits
    bits += stream.records * front.lanes * _STATE_BITS
    time = stream.records * _nanoseconds(front, stream.element.width, len(scan.linear.lags))
    reuse = partial(_as_it_is, model, realism), partial(_refitted, model, realism)
    return Code(Pipeline(model), [], [stream], Cost(bits, time), reuse)


def _as_it_is(model: Numeric, realism: float, stream: Stream, trial: Trial) -> Fit | None:
    """Priced by its ideal length on a sample. The trial remembers that."""
    if stream.length and model not in trial.steps:
        sample = Sample.of(model.scan, stream, constants.TABLE_SAMPLE * trial.budget)
        trial.steps[model] = Finished(_code(model, stream, sample, 0, realism))
    fit: Fit | None = trial.steps.get(model)
    return fit


def _refitted(model: Numeric, realism: float, stream: Stream, trial: Trial) -> Fit | None:
    """None unless an estimate shows that this may gain what it takes in time."""
    fit, before = fit_numeric(stream, trial), _as_it_is(model, realism, stream, trial)
    share = 1 - constants.WORTH_A_REFIT * trial.effort.time_share
    if not (fit and before) or realism * fit.estimated_bits > share * before.cost.bits:
        return None
    return Finished(fit.like(model.scan))
