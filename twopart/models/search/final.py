"""From a survey to the final forest, with the trades of length for speed that an effort allows."""

from dataclasses import dataclass, replace

from twopart.entropy import lanes
from twopart.entropy.bitslices import GROUP
from twopart.entropy.probability_table import Template
from twopart.models.context import body
from twopart.models.hypothesis import Hypothesis
from twopart.models.search import growth as trees
from twopart.models.search.chain import as_chain
from twopart.models.search.effort import Effort
from twopart.models.search.growth import Growth, Lags
from twopart.models.search.levels import forest_of
from twopart.models.search.offsets import best_offsets, run_lags
from twopart.models.search.plans import Plan

_ROUNDING_LOSS = 0.007
"""With under 0.3% for the lanes' states, this keeps a body within 1% of its ideal length."""
_BYTES_A_LANE = 700
_FIRST_LANES = 4
"""The first vector of lanes buys the most speed, so it may cost this many times the usual loss."""
_ALL_COUNTED = 1 << 20
"""Bits. A source this short is counted in full."""
_OVERSTATED = 5
"""Others stand in for an offset that is dropped, so its gain overstates what is lost."""
_BUSHY, _CLOSER = 250, 4
_FEWEST_COUNTED = 1 << 17
_FULL_FRAME = 1 << 26


@dataclass(frozen=True, eq=False)
class Fit:
    """A hypothesis, and what the encoder knows of it besides."""

    plan: Plan
    hypothesis: Hypothesis
    bits: float
    """Estimated length of both parts, for the source it was fitted to."""
    rate: float
    """The same for each bit of that source."""
    loss_a_lane: float | None
    """Bits; None if it is not to run on lanes."""
    effort: Effort

    def n_lanes(self, n_bits: int) -> int:
        if self.loss_a_lane is None:
            return 0
        bits, forest = self.rate * n_bits, self.hypothesis.forest
        affordable = max(self.effort.lane_loss * bits / self.loss_a_lane / 3, GROUP)
        most = int(min(affordable, bits / 8 / _BYTES_A_LANE, lanes.MAX_LANES)) // GROUP * GROUP
        for count in range(most, 0, -GROUP):
            covered = count * body.lane_steps(n_bits, count, forest)
            if covered > 0.97 * n_bits and body.runs_on_lanes(n_bits, count, forest):
                return count
        return 0


def _suits_lanes(growth: Growth, effort: Effort) -> bool:
    strings = growth.source.strings
    # The more of it that one stream would have to code, the more lanes are worth giving up for.
    coded = 1 - growth.marks.n_in_run / max(growth.source.elements, 1)
    tolerance = effort.lane_loss * max(_FIRST_LANES * coded, 1)
    unused = (
        growth.gains(plane).most_common()[lanes.MAX_LANE_TEMPLATE : effort.offsets]
        for plane in growth.trees
    )
    return (
        growth.bits > 8 * _BYTES_A_LANE * GROUP * strings.number
        and strings.n_bits > effort.one_stream_bits
        and growth.rounding_loss() < min(_ROUNDING_LOSS, effort.lane_loss) * growth.bits
        and GROUP * growth.loss_a_lane() < tolerance * growth.bits
        and sum(gain for own in unused for _, gain in own) < _OVERSTATED * tolerance * growth.bits
    )


def as_fit(plan: Plan, growth: Growth, laned: bool, effort: Effort) -> Fit:
    source, forest, predictor = growth.source, forest_of(growth), plan.pipeline.predictor
    row = plan.layout.geometry.row
    used = forest.reach >= (row - 1) * source.width or (predictor and row in predictor.lags)
    hypothesis = Hypothesis(plan.pipeline, forest, row if used else 0).as_received()
    rate = growth.bits / max(source.elements * source.width, 1)
    loss = growth.loss_a_lane() / source.strings.number if laned else None
    return Fit(plan, hypothesis, growth.bits, rate, loss, effort)


def regrown(
    plan: Plan,
    earlier: Growth,
    offsets: dict[int, Template],
    lags: Lags,
    laned: bool,
    effort: Effort,
) -> Fit:
    """Trees on these offsets, from enough elements that their levels are all but exact."""
    source, planes = earlier.source, max(len(offsets), 1)
    wanted = 2000 * earlier.n_leaves * source.elements / max(earlier.bits, 1)
    if source.elements * planes <= _ALL_COUNTED or effort.rounds > 1:
        wanted = source.elements
    size = int(min(wanted, effort.counted_bits / max(planes, 4))) + _FEWEST_COUNTED // planes
    growth = trees.grow(source, earlier.period, offsets, earlier.fair, size, lags)
    if lags != earlier.run_lags and lags and growth.bits > 1.1 * earlier.bits:
        growth = trees.grow(source, earlier.period, offsets, earlier.fair, size, earlier.run_lags)
    growth = as_chain(growth, size)
    return as_fit(
        plan, growth, laned and growth.rounding_loss() < _ROUNDING_LOSS * growth.bits, effort
    )


def finish(plan: Plan, survey: Growth, effort: Effort) -> Fit:
    if effort.offsets > lanes.MAX_LANE_TEMPLATE and survey.n_leaves > _BUSHY and survey.scale > 3:
        # Large trees rank their lesser offsets by chance, unless they see more of the data.
        size = _CLOSER * effort.survey_size(survey.source.width)
        offered = best_offsets(survey, 2 * effort.offsets)
        survey = trees.grow(
            survey.source, survey.period, offered, survey.fair, size, survey.run_lags
        )
    laned = _suits_lanes(survey, effort)
    most = min(effort.offsets, lanes.MAX_LANE_TEMPLATE) if laned else effort.offsets
    if not laned and survey.source.elements * survey.source.width <= _ALL_COUNTED:
        most += most // 3  # A short source has small trees, so more offsets cost little time.
    # Speed matters only where there is enough data to feel it.
    fullness = min(survey.source.strings.n_bits / _FULL_FRAME, 1)
    slight = laned * max(fullness, 0.3) * effort.lane_loss / 4 * survey.bits
    stored = {plane for plane, tree in survey.trees.items() if survey.saving(tree) < slight / 2}
    stored = stored if laned and fullness > 0.3 else set()
    offsets = {
        plane: own
        for plane, own in best_offsets(survey, most, slight).items()
        if plane not in stored
    }
    lags = () if laned else run_lags(survey, effort.flat_price)
    bit_records = survey.source.strings.number > 1 and survey.source.width == 1 and survey.trees
    if bit_records and survey.independent_bits() < (1 + effort.lane_loss) * survey.bits:
        offsets, lags = {0: ()}, ()  # The Bernoulli code is many times faster.
    survey = replace(survey, fair=survey.fair | stored)
    return regrown(plan, survey, offsets, lags, laned, effort)
