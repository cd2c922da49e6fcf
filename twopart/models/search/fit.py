"""Fits a forest to a bit string: a survey picks each plane's taps, then its tree is grown."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from twopart.coders import lanes
from twopart.coders.bitstring import LEAD, Strings
from twopart.coders.flats import Marks, mark
from twopart.coders.odds import FAIR, MODELLED, PHASE_TAPS, ZEROS, Taps, distance_of
from twopart.jit.kernel import I64, U64
from twopart.models.bernoulli import Bin
from twopart.models.context.counts import Sample
from twopart.models.context.forest import (
    MAX_FLAT_DISTANCES,
    MAX_FLAT_LOG_BINS,
    MAX_LOG_BINS,
    MAX_SPLITS,
    Forest,
    leaf_levels,
    level_index,
)
from twopart.models.context.tables import MAX_TAPS
from twopart.models.search.grow import Grower, Tree
from twopart.models.search.neighbours import Geometry, candidates
from twopart.theory.lengths import entropy_bits
from twopart.theory.quantizers import Quantizer, default_bins

_TAP_BITS = 9.0
"""About what naming a tap costs."""
_NEARLY_FAIR = 0.998
_FEWEST_FLAT_BITS = 4096


Lags = tuple[int, ...]


class Source(NamedTuple):
    """Bit strings to be modelled."""

    words: U64
    strings: Strings
    width: int

    @property
    def elements(self) -> int:
        return self.strings.number * self.strings.n_bits // self.width

    def live(self) -> tuple[bool, ...]:
        """Whether each plane holds a one."""
        seen = f"{np.bitwise_or.reduce(self.words):064b}"
        return tuple("1" in seen[plane :: self.width] for plane in range(self.width))

    def _changes(self) -> float:
        """The share of words whose first 16 bits, or first element, differ from an element before."""
        places = np.arange(LEAD, len(self.words) - LEAD, len(self.words) // 512 | 1)
        words, width = self.words[places], np.uint64(self.width)
        unlike = words ^ (words >> width | self.words[places - 1] << 64 - width)
        return np.count_nonzero(unlike >> np.uint64(64 - max(self.width, 16))) / len(places)

    def marks(self, lags: Lags) -> Marks:
        """Empty unless enough elements are flat for skipping them to pay."""
        if not lags or self.strings.n_bits < _FEWEST_FLAT_BITS or self._changes() > 0.9:
            return Marks()
        marks = mark(*self, np.array(lags) * self.width)
        pays = marks.n_flat > self.elements // 8 and marks.n_breaks < marks.n_flat // 8
        return marks if pays else Marks()


@dataclass
class Growth:
    """A tree for each live plane, and what they promise for the whole source."""

    source: Source
    period: int
    flat_lags: Lags
    marks: Marks
    scale: float
    bits: float
    """Estimated length of both parts."""
    taps: list[Taps]
    trees: dict[int, Tree] = field(default_factory=dict)
    fair: set[int] = field(default_factory=set)

    def gains(self, plane: int) -> Counter[int]:
        """Bits saved by each tap that the plane's tree asks about."""
        tree, taps = self.trees[plane], self.taps[plane]
        gains = np.bincount(tree.questions, tree.gains)[1:] * self.scale
        return Counter({tap: gain for tap, gain in zip(taps, gains.tolist(), strict=False) if gain})

    @property
    def n_leaves(self) -> int:
        return sum(len(tree.questions) + 1 for tree in self.trees.values()) // 2

    def rounding_loss(self) -> float:
        """Bits that 16-bit lanes would lose: a lane cannot charge a bit much under 2⁻¹⁰."""
        loss = float(self.marks.n_flat * len(self.trees))
        for tree in self.trees.values():
            leaves = tree.questions == 0
            totals, ones = tree.totals[leaves], tree.ones[leaves]
            rarity = np.minimum(ones, totals - ones) / np.maximum(totals, 1)
            loss += self.scale * float((totals / (1 + 3200 * rarity)).sum())
        return 1.05e-3 * loss

    def loss_a_lane(self) -> float:
        """Bits that each lane would cost: its state, and taps that at first read only zeros."""
        n_bits = self.source.strings.n_bits
        gains = (item for plane in self.trees for item in self.gains(plane).items())
        return 8 + sum(gain * max(distance_of(tap), 0) / n_bits for tap, gain in gains)


def grow(
    source: Source,
    period: int,
    taps: dict[int, Taps],
    fair: set[int],
    size: int,
    flat_lags: Lags,
    thrift: float = 1.0,
) -> Growth:
    """Trees for the planes in `taps`, from about `size` elements. The others are fair or zeros."""
    listed = [taps.get(plane, ()) for plane in range(source.width)]
    marks = source.marks(flat_lags)
    sample, grower = Sample(*source, period, marks, size), Grower(thrift)
    count = len(sample.places)
    bits = entropy_bits(marks.n_breaks, marks.n_flat) + len(fair) * sample.population
    growth = Growth(
        source,
        period,
        flat_lags if marks.n_flat else (),
        marks,
        sample.scale,
        bits,
        listed,
        fair=set(fair),
    )
    for plane, own in taps.items():
        tree = grower.grow(*sample.rows(plane, own), count, len(own), MAX_SPLITS // len(taps))
        used = np.count_nonzero(np.bincount(tree.questions)[1:])
        if (
            tree.bits + used * _TAP_BITS / sample.scale > _NEARLY_FAIR * count > 0
            and source.width > 1
        ):
            growth.fair.add(plane)
            growth.bits += sample.population
        else:
            growth.trees[plane] = tree
            growth.bits += tree.bits * sample.scale + used * _TAP_BITS
    return growth


def _lag_of(tap: int, plane: int, width: int) -> int:
    """How many elements back a tap reads; not positive for the element itself or the phase."""
    return -((plane - distance_of(tap)) // width)


def _all_lags(taps: dict[int, Taps], width: int) -> Lags:
    lags = {_lag_of(tap, plane, width) for plane, own in taps.items() for tap in own}
    return (1, *sorted(lag for lag in lags if lag > 1))[:MAX_FLAT_DISTANCES]


def flat_lags(growth: Growth, price: float) -> Lags:
    """Each lag makes fewer elements flat. It is kept if the breaks that it foresees save `price`
    bits for each further bit to be coded."""
    if not growth.marks.n_flat:
        return ()
    source, gains = growth.source, Counter[int]()
    for plane in growth.trees:
        for tap, gain in growth.gains(plane).items():
            gains[_lag_of(tap, plane, source.width)] += gain
    planes = len(growth.trees) + len(growth.fair)
    kept, now = [1], mark(*source, np.array([source.width]))
    for lag in [lag for lag, _ in gains.most_common(MAX_FLAT_DISTANCES - 1) if lag > 1]:
        then = mark(*source, np.array([1, lag]) * source.width, now)
        moved, foreseen = now.n_flat - then.n_flat, now.n_breaks - then.n_breaks
        saved = entropy_bits(now.n_breaks, now.n_flat) - entropy_bits(then.n_breaks, then.n_flat)
        # A wider element that breaks a run is coded again, by trees that do not know it did.
        saved += 2 * foreseen * (planes > 1) - entropy_bits(foreseen, moved)
        if saved > price * moved * planes + 2 * _TAP_BITS:
            kept, now = [*kept, lag], then
    return tuple(sorted(kept))


def survey(source: Source, geometry: Geometry, size: int, rounds: int = 1) -> Growth:
    """Trees over many candidate taps. A later round offers the best so far, and fresh ones."""
    live, reach = source.live(), source.strings.n_bits // source.width
    offers = candidates(geometry, live, reach, rounds - 1)
    taps = {
        plane: tuple(sorted(offers[plane][:MAX_TAPS]))
        for plane in range(source.width)
        if live[plane]
    }
    growth, offered = (
        grow(source, geometry.period, taps, set(), size, _all_lags(taps, source.width)),
        MAX_TAPS,
    )
    for _ in range(rounds - 1):
        fresh = MAX_TAPS // 2
        taps = best_taps(growth, MAX_TAPS - fresh)
        taps = {
            plane: tuple(sorted(own + offers[plane][offered : offered + fresh]))
            for plane, own in taps.items()
        }
        growth = grow(
            source, geometry.period, taps, growth.fair, size, _all_lags(taps, source.width)
        )
        offered += fresh
    return growth


def best_taps(growth: Growth, most: int, few_unless: float = 0.0) -> dict[int, Taps]:
    """Each plane's `most` best taps; only a few, which is faster, unless the rest save so much."""
    chosen = {}
    for plane in growth.trees:
        ranked = growth.gains(plane).most_common(most)
        if sum(gain for _, gain in ranked[lanes.FEW_TAPS :]) < few_unless:
            ranked = ranked[: lanes.FEW_TAPS]
        chosen[plane] = tuple(sorted(tap for tap, _ in ranked))
    return chosen


def _quantised(totals: I64, ones: I64) -> tuple[I64, I64]:
    """For each leaf, the log₂K near ½·log₂(its count) that is shortest, and k − 1."""
    near = np.frexp(totals)[1] // 2 + np.arange(-2, 2)[:, None]
    log_bins = np.clip(near, 0, MAX_LOG_BINS)
    angle = np.arctan2(np.sqrt(ones), np.sqrt(totals - ones)) * (2 / np.pi)
    last = (1 << log_bins) - 1
    index = np.minimum((angle * (last + 1)).astype(np.int64), last)
    levels = leaf_levels()[1][level_index(log_bins, index)]
    lengths = -ones * np.log2(levels) - (totals - ones) * np.log2(1 - levels)
    lengths += 0.7 * np.log2(np.minimum(index, last - index) + 1) + 0.5 * log_bins
    best = lengths.argmin(axis=0), np.arange(len(totals))
    return log_bins[best], index[best]


def forest_of(growth: Growth) -> Forest:
    width, marks = growth.source.width, growth.marks
    kinds = [FAIR if plane in growth.fair else ZEROS for plane in range(width)]
    taps: list[Taps] = [()] * width
    columns = [np.zeros((3, 1), np.int64)] * width
    for plane, tree in growth.trees.items():
        asked = np.bincount(tree.questions) > 0
        kinds[plane] = MODELLED
        taps[plane] = tuple(np.compress(asked[1:], growth.taps[plane][: len(asked) - 1]).tolist())
        columns[plane] = np.stack(((np.cumsum(asked) - 1)[tree.questions], tree.totals, tree.ones))
    questions, totals, ones = np.concatenate(columns, axis=1)
    flat = None
    if marks.n_flat:
        bins = min(default_bins(marks.n_flat), 1 << MAX_FLAT_LOG_BINS)
        flat = Bin.fitted(Quantizer("jeffreys", bins), marks.n_breaks, marks.n_flat)
    phased = any(own and own[0] < PHASE_TAPS for own in taps)
    shape = (growth.period if phased else 1, kinds, taps, [own.shape[1] // 2 for own in columns])
    return Forest(
        *shape,
        questions,
        *_quantised(totals[questions == 0], ones[questions == 0]),
        flat,
        growth.flat_lags,
    )
