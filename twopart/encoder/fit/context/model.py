"""The plans that end in a context model."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from twopart.container.pipeline import Pipeline
from twopart.encoder import constants
from twopart.encoder.fit.context.decoder import Decoder, decoders, most_lanes, nanoseconds
from twopart.encoder.fit.context.growth import Growth, Lags, Source, grow
from twopart.encoder.fit.context.levels import forest_of
from twopart.encoder.fit.context.run_lags import every_lag, paying_lags
from twopart.encoder.fit.neighbours import NO_OFFSET, neighbours, ranked_offsets
from twopart.encoder.plan import Code, Finished, Fit, Trial
from twopart.encoder.price import LANE_WASTE, MATERIAL, Cost, sent
from twopart.entropy.probability_table import FAIR, MODELLED, ZEROS, offset_at
from twopart.immutable import cached
from twopart.jit.kernel import I64
from twopart.models.context import body
from twopart.models.context.counts import Sample
from twopart.models.context.model import ContextModel
from twopart.models.context.tables import MAX_TEMPLATE
from twopart.stream import Stream
from twopart.theory.lengths import ideal_body_bits

_SAMPLE_POWER = 0.7
"""A sample has budget / width to this power elements. At 1, wide elements get too few to fit on."""
_PLANE_BITS = 3
"""What a plane's kind and sizes cost in part one."""
_MARKOV_ORDER = 10
"""The longest chain that is grown in order. Its tree may have 2¹⁰ leaves."""
_BUSHY = 1.4
"""A tree gets a second look if its leaves, squared, exceed this times its sample's bits."""
_ONE_LOOK = 1 << 17
"""The budget that affords that look. Each fourfold budget affords one more."""
_BITS_A_LEAF = 2000
"""Bits of code sampled for each leaf of the last tree. Twice as many gain about 0.1%."""
_FINAL_SAMPLE = (2, 64)
"""The least and the most for that sample, in budgets."""


def _sample_size(budget: int, width: int) -> int:
    """Elements. Wide ones have many planes to pay for, but each plane still needs a sample."""
    return int(budget / width**_SAMPLE_POWER) + 1


def _offered(source: Source, live: tuple[bool, ...], trial: Trial, count: int) -> I64:
    length = source.strings.n_bits // source.width
    # Strings that are longer than every lag get the same offsets, and so share a cached answer.
    length = min(length, int(neighbours(trial.layout.geometry)[1].max()) + 1)
    return ranked_offsets(trial.layout.geometry, live, length, count)


def fit_context(stream: Stream, trial: Trial) -> Fit:
    """Trees that choose among the likeliest offsets of the layout."""
    source = Source.of(stream)
    live = source.live()
    templates = _offered(source, live, trial, MAX_TEMPLATE)
    lags = every_lag(templates) if source.has_runs() else ()
    how = (
        np.where(live, MODELLED, ZEROS),
        templates,
        lags,
        _sample_size(trial.budget, source.width),
    )
    growth = grow(source, trial.layout.geometry.period, *how, excerpts=trial.scale)
    return _ContextFit(stream, trial, growth)


def fit_markov(stream: Stream, trial: Trial) -> Fit:
    """A Markov chain of bits, which greedy growth can miss or blur.

    Where a bit depends on the parity of earlier ones, no single offset shows any gain. And a lag
    beyond a chain's order may hint at the state better than any one lag within it.
    """
    templates, order = np.full((1, MAX_TEMPLATE), NO_OFFSET), _MARKOV_ORDER
    templates[0, :order] = offset_at(1) + np.arange(order)
    source = Source.of(stream)
    lags = every_lag(templates) if source.has_runs() else ()
    how = (np.array([MODELLED]), templates, lags, trial.budget)
    growth = grow(source, 1, *how, in_order=True, excerpts=trial.scale)
    return _ContextFit(stream, trial, growth, in_order=True, is_chosen=True)


@dataclass
class _ContextFit:
    stream: Stream
    trial: Trial
    growth: Growth
    in_order: bool = False
    is_chosen: bool = False
    """Whether the templates and run lags are to stay as they are, rather than be improved on."""

    @cached
    def _decoders(self) -> list[Decoder]:
        return decoders(self.growth, self.trial, self.in_order)

    @cached
    def cost(self) -> Cost:
        planes = _PLANE_BITS * (self.stream.element.width + 3)
        # Scaling a sample's cost repeats its trees' cost, so the excess is counted as doubt.
        unseen = self.growth.scale * self.trial.scale - 1
        return self._decoders[0].cost + Cost(
            planes, 0, constants.LEAF_DOUBT * self.growth.n_leaves * unseen
        )

    def _looked_at_closer(self) -> "_ContextFit":
        """Large trees rank their lesser offsets by chance, unless they see more of the data.

        Each further look drops the worst offsets, and offers untried ones in their place.
        """
        growth, trial, source = self.growth, self.trial, self.growth.source
        looks = max(trial.effort.budget.bit_length() - _ONE_LOOK.bit_length(), 0) // 2
        bushy = growth.n_leaves**2 > _BUSHY * growth.bits / growth.scale
        looks += bushy and trial.budget >= _ONE_LOOK
        if self.is_chosen or not looks:
            return self
        size = _sample_size(trial.budget, source.width) * (constants.GROWTH if bushy else 1)
        fresh = MAX_TEMPLATE // 3
        offered = _offered(source, source.live(), trial, MAX_TEMPLATE + looks * fresh)
        for first in range(MAX_TEMPLATE, offered.shape[1], fresh):
            best = np.argsort(-growth.gains, axis=1, kind="stable")[:, :-fresh]
            kept = np.take_along_axis(
                np.where(growth.gains > 0, growth.templates, NO_OFFSET), best, 1
            )
            templates = np.sort(np.hstack((kept, offered[:, first : first + fresh])), axis=1)
            templates[:, 1:][templates[:, 1:] == templates[:, :-1]] = NO_OFFSET
            growth = grow(source, growth.period, growth.kinds, templates, growth.run_lags, size)
        return _ContextFit(self.stream, trial, growth)

    def _final_growth(self, decoder: Decoder) -> Growth:
        """On the offsets that pay, from enough elements that the levels are all but exact."""
        earlier, source = self.growth, self.growth.source
        planes = max(int(np.count_nonzero(decoder.kinds == MODELLED)), 1)
        budget = self.trial.effort.budget
        wanted = _BITS_A_LEAF * earlier.n_leaves * earlier.coded / max(earlier.bits, 1)
        least, most = (share * budget for share in _FINAL_SAMPLE)
        size = int(min(max(wanted, least / planes), most / max(planes, 4)))
        templates = np.where(decoder.kept, earlier.templates, NO_OFFSET)

        def grown(lags: Lags) -> Growth:
            return grow(source, earlier.period, decoder.kinds, templates, lags, size, self.in_order)

        lags = () if decoder.lanes else earlier.run_lags
        if not lags or (self.is_chosen and not self.in_order):
            return grown(lags)
        growth = grown(paying_lags(earlier, self.trial.time_price(earlier.bits)))
        if not growth.marks.n_in_run:  # Too few lags leave runs that break too often to be used.
            return grown(lags)
        # They may also pool runs that break at very different rates, as of zeros and of ones.
        if growth.bits > decoder.cost.bits * (1 + constants.SLIGHT):
            other = grown(lags)
            return other if other.bits + constants.OFFSET_BITS * len(lags) < growth.bits else growth
        return growth

    def _code_for(self, decoder: Decoder) -> Code:
        growth = self._final_growth(decoder)
        forest, rounds_well = (
            forest_of(growth),
            growth.rounding_loss < LANE_WASTE * growth.bits,
        )
        lanes = body.fitting_lanes(self.stream.n_bits, decoder.lanes * rounds_well, forest)
        model, _ = sent(ContextModel(forest, lanes), self.stream.element)
        return _code(model, self.in_order, self.stream, growth.bits, growth.coded)

    def finish(self) -> Code:
        """The other decoder gets its turn if the first costs more, in the end, than it promised."""
        chosen, price = self._looked_at_closer(), self.trial.price
        first, *others = chosen._decoders
        code = chosen._code_for(first)
        for other in others:
            if price(other.cost) - chosen.cost.doubt < price(code.cost) * (1 - MATERIAL):
                code = min(code, chosen._code_for(other), key=lambda own: price(own.cost))
        return code


def _code(model: ContextModel, in_order: bool, stream: Stream, bits: float, coded: int) -> Code:
    forest = model.forest
    sizes = np.array([len(template) for template in forest.trees.templates])
    time = nanoseconds(
        np.array(forest.trees.kinds), sizes, stream.records * stream.length, coded, model.lanes
    )
    reuse = partial(_as_it_is, model, in_order), partial(_regrown, model, in_order)
    return Code(Pipeline(model), [], [stream], Cost(bits, time), reuse)


def _as_it_is(model: ContextModel, in_order: bool, stream: Stream, trial: Trial) -> Fit | None:
    """Priced by its ideal length, on the sample that `_regrown` sees."""
    source, forest = Source.of(stream), model.forest
    marks = body.marks_of(source.words, source.strings, forest)
    sample = Sample(*source, forest.period, marks, _sample_size(trial.budget, source.width))
    bits = sample.ideal_bits(forest) * sample.scale
    if forest.break_bin:
        bits += ideal_body_bits(marks.n_breaks, marks.n_in_run, forest.break_bin.level)
    lanes_fit = body.fitting_lanes(stream.n_bits, model.lanes, forest) > 0
    if not model.can_code(source.words) or (
        model.lanes and not (lanes_fit and model.lanes <= most_lanes(2 * bits))
    ):
        return None
    return Finished(_code(model, in_order, stream, bits, sample.population))


def _regrown(model: ContextModel, in_order: bool, stream: Stream, trial: Trial) -> Fit:
    """New trees on the same templates."""
    source, forest = Source.of(stream), model.forest
    templates = np.full((source.width, MAX_TEMPLATE), NO_OFFSET)
    for row, template in zip(templates, forest.trees.templates, strict=True):
        row[: len(template)] = template
    kinds, live = np.array(forest.trees.kinds), np.array(source.live())
    # A number that outgrows its planes once will soon use those in between too.
    outgrown = (
        np.maximum.accumulate(live & (kinds == ZEROS)) & np.maximum.accumulate(live[::-1])[::-1]
    )
    kinds[(kinds == FAIR) | (outgrown & (kinds == ZEROS))] = MODELLED
    how = (kinds, templates, forest.run_lags, _sample_size(trial.budget, source.width), in_order)
    return _ContextFit(stream, trial, grow(source, forest.period, *how), in_order, is_chosen=True)
