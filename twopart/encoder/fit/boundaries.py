"""Grows the boundary model's trees on the decisions of a volume."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from twopart.container.pipeline import Pipeline
from twopart.encoder import constants
from twopart.encoder.detect.intruders import intruders
from twopart.encoder.detect.labels import change_shares, slice_axis, volume_of
from twopart.encoder.fit.context.levels import trees_of
from twopart.encoder.fit.context.tree import DEPTH, grow_tree, tree_scratch
from twopart.encoder.plan import Code, Finished, Fit, Then, Trial, applied
from twopart.encoder.price import NS_A_LOOK_UP, NS_A_RECORD, Cost, sent
from twopart.entropy.probability_table import MODELLED
from twopart.jit.kernel import F64, I64, U8, U32, U64, kernel
from twopart.jit.words import at, put, u64
from twopart.models.boundaries.decisions import CANDIDATE, CONTEXT_BITS, PLANES, plane_of
from twopart.models.boundaries.model import MAX_AREA, Boundaries, decisions_of
from twopart.models.context.trees import MAX_SPLITS
from twopart.stream import Stream
from twopart.transforms.transpose import Transpose

_BOUNDARY_SPLIT_BITS = 16.0
"""What a split must gain. Half as much gives 1% in size, for deeper and slower look-ups."""
_TEMPLATE_POWER = 0.22
"""The budget to this power: the context bits for a common decision. The default's 13 take one
look-up, which decodes a fifth sooner than all of them, for about 5% in size."""
_INTRUDING = 0.25
"""With this share of the changes in repeats or in noise, LZ, a far lag or a cut may do better."""
_USUAL_LABEL_SHARE = 0.45
"""Of the code. With more, regions are tiny or graded, and trees or weights may do better."""
_OFFERED = np.tile(np.arange(CONTEXT_BITS), (PLANES, 1))


@kernel
def _sort(decisions: U64, starts: I64, by_plane: U64) -> None:
    """A counting sort of `decisions` into `by_plane`. `starts` is zeros, and gets their bounds."""
    for decision in decisions:
        put(starts, plane_of(decision) + 2, at(starts, plane_of(decision) + 2) + 1)
    for plane in range(2, len(starts)):
        starts[plane] += starts[plane - 1]
    for decision in decisions:
        place = at(starts, plane_of(decision) + 1)
        put(by_plane, place, decision)
        put(starts, plane_of(decision) + 1, place + 1)


@kernel
def _sample(decisions: U64, mask: int, out: U64) -> None:
    """Fill `out` with evenly spread `decisions`, keeping only their bits in `mask`."""
    step = (len(decisions) << 20) // max(len(out), 1)
    for index in range(len(out)):
        put(out, index, at(decisions, (index * step) >> 20) & u64(mask))


@kernel
def _grow(
    decisions: U64,
    count: int,
    stack: I64,
    lengths: F64,
    tallies: U32,
    octets: U8,
    tree: I64,
    gains: F64,
) -> int:
    """Grow `tree` and its `gains` on the first `count` of `decisions`. Returns its nodes.

    `stack`, `lengths`, `tallies` and `octets` are from `tree_scratch`.
    """
    how = CONTEXT_BITS, _BOUNDARY_SPLIT_BITS, False
    return grow_tree(
        decisions, False, count, count, *how, stack, lengths, tallies, octets, tree, gains
    )


def _tree(decisions: U64, count: int, offered: int) -> tuple[I64, F64, float]:
    """From `count` decisions, with only the `offered` bits: its nodes, their gains, its bits."""
    room, scratch = np.empty(2 * count + 16, np.uint64), tree_scratch()
    _sample(decisions, offered | (-1 << CONTEXT_BITS), room[:count])
    nodes = 2 * min(MAX_SPLITS // PLANES, count + DEPTH + 1)
    tree, gains = np.empty(3 * nodes, np.int64), np.empty(nodes)
    nodes = _grow(room, count, *scratch, tree, gains)
    return tree[: 3 * nodes].reshape(-1, 3), gains[:nodes], scratch[1][0]


def _plane_tree(decisions: U64, trial: Trial) -> tuple[I64, Cost]:
    """With many decisions, a first look picks the few context bits that it may use."""
    offered, glance = -1, trial.effort.budget // constants.GROWTH
    if len(decisions) > glance:
        tree, gains, _ = _tree(decisions, glance, offered)
        totals = np.bincount(tree[:, 0], gains, CONTEXT_BITS + 1)[1:]
        best = np.argsort(-totals, kind="stable")[: int(trial.effort.budget**_TEMPLATE_POWER)]
        offered = int((1 << best).sum())
    count = min(len(decisions), trial.budget)
    tree, _, bits = _tree(decisions, count, offered)
    scale = (len(decisions) + 1) / (count + 1)
    return tree, Cost(bits * scale, 0, constants.LEAF_DOUBT * (len(tree) + 1) / 2 * (scale - 1))


def _walked(width: int, height: int, stream: Stream, trial: Trial) -> Stream | None:
    """The stream with the decisions of each codable record, or None. Cached for the round."""
    if (key := (_walked, width, height, id(stream.data))) not in trial.steps:
        trial.steps[key] = [own for own in decisions_of(stream, width, height) if own is not None]
    return stream._replace(derived=trial.steps[key]) if trial.steps[key] else None


def _timed(cost: Cost, stream: Stream) -> Cost:
    deciding = constants.NS_A_SERIAL_BIT * sum(map(len, stream.derived))
    painting = constants.NS_A_BIT_MOVED * stream.data.size
    return cost + Cost(0, deciding + painting + NS_A_RECORD * (stream.records - 1))


def _code(model: Boundaries, stream: Stream, cost: Cost) -> Code:
    reuse = partial(_as_it_is, model), partial(_fit, model.width, model.height)
    return Code(Pipeline(model), [], [stream], cost, reuse)


def _as_it_is(model: Boundaries, stream: Stream, trial: Trial) -> Fit | None:
    if not (walked := _walked(model.width, model.height, stream, trial)):
        return None
    (decisions,) = walked.derived
    step = len(decisions) // (constants.GROWTH * trial.budget) | 1
    cost = Cost(model.ideal_bits(decisions[::step].copy()) * step)
    return Finished(_code(model, walked, _timed(cost, walked)))


class _BoundaryFit(NamedTuple):
    width: int
    height: int
    stream: Stream
    grown: tuple[I64, ...]
    cost: Cost
    unexplained: float
    """The share that trees or repeats may save."""

    def finish(self) -> Code:
        trees = trees_of([MODELLED] * PLANES, _OFFERED, self.grown)
        model, _ = sent(Boundaries(self.width, self.height, trees), self.stream.element)
        return _code(model, self.stream, self.cost)


def _fit(width: int, height: int, stream: Stream, trial: Trial) -> Fit | None:
    walked = _walked(width, height, stream, trial)
    if not walked or len(walked.derived) < stream.records * (1 - constants.DRIFT):
        return None
    decisions = np.concatenate(walked.derived) if stream.records > 1 else walked.derived[0]
    starts, by_plane = np.zeros(PLANES + 2, np.int64), np.empty_like(decisions)
    _sort(decisions, starts, by_plane)
    planes = np.split(by_plane, starts[1:PLANES])
    grown, costs = zip(*(_plane_tree(own, trial) for own in planes), strict=True)
    cost, size = sum(costs, Cost()), stream.element.size
    on_labels = sum(each.bits for each in costs[CANDIDATE:]) / (cost.bits + 1)
    intruding = max(intruders(stream.data.ravel(), size, size * width * height))
    unexplained = max(on_labels - _USUAL_LABEL_SHARE, intruding - _INTRUDING, 0.0)
    return _BoundaryFit(width, height, walked, grown, _timed(cost, walked), unexplained)


def fit_boundaries(stream: Stream, trial: Trial) -> Fit | None:
    """For a whole stream, under a layout from `label_layout`. It chooses the slices' axis."""
    geometry = trial.layout.geometry
    volumes = [volume_of(own, geometry) for own in stream.values[:: stream.records // 8 + 1]]
    shape = volumes[0].shape
    axis = slice_axis(np.sum([change_shares(own) for own in volumes], axis=0), shape)
    height, width = shape[:axis] + shape[axis + 1 :]
    if not geometry.lags:  # A row that is cut short would otherwise start another slice.
        height += stream.length > height * width
    height = min(height, MAX_AREA // max(width, 1))
    if min(width, height, *shape[1:]) < 2:
        return None
    plan = partial(_fit, width, height)
    if not axis:
        return plan(stream, trial)
    transpose = Transpose(shape[axis], math.prod(shape[axis + 1 :]))
    return Then(partial(applied, transpose, NS_A_LOOK_UP), (plan,))(stream, trial)
