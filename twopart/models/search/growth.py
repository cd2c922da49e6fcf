"""Grows a tree for each plane of a bit string, and estimates what they will cost."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from twopart.entropy.bitstring import LEAD, Strings
from twopart.entropy.gaps import count_ones
from twopart.entropy.probability_table import Template, distance_of
from twopart.jit.kernel import U64
from twopart.models.context.counts import Sample
from twopart.models.context.forest import (
    MAX_SPLITS,
)
from twopart.models.context.run_mode import Marks, mark
from twopart.models.search.tree import Grower, Tree
from twopart.theory.lengths import entropy_bits

TAP_BITS = 9.0
"""About what naming an offset costs."""
_NEARLY_FAIR = 0.998
_FAIR_RUN = 5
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
        """The share of words whose first 16 bits, or first element, are not one run."""
        places = np.arange(LEAD, len(self.words) - LEAD, (len(self.words) // 512) | 1)
        words, width = self.words[places], np.uint64(self.width)
        unlike = words ^ ((words >> width) | (self.words[places - 1] << (64 - width)))
        return np.count_nonzero(unlike >> np.uint64(64 - max(self.width, 16))) / len(places)

    def marks(self, lags: Lags) -> Marks:
        """Empty unless enough elements are flat for skipping them to pay."""
        if not lags or self.elements * self.width < _FEWEST_FLAT_BITS or self._changes() > 0.9:
            return Marks()
        marks = mark(*self, np.array(lags) * self.width)
        pays = marks.n_in_run > self.elements // 8 and marks.n_breaks < marks.n_in_run // 8
        return marks if pays else Marks()


@dataclass
class Growth:
    """A tree for each live plane, and what they promise for the whole source."""

    source: Source
    period: int
    run_lags: Lags
    marks: Marks
    scale: float
    bits: float
    """Estimated length of both parts."""
    offsets: list[Template]
    trees: dict[int, Tree] = field(default_factory=dict)
    fair: set[int] = field(default_factory=set)

    def gains(self, plane: int) -> Counter[int]:
        """Bits saved by each offset that the plane's tree asks about."""
        tree, offsets = self.trees[plane], self.offsets[plane]
        gains = np.bincount(tree.questions, tree.gains)[1:] * self.scale
        return Counter(
            {offset: gain for offset, gain in zip(offsets, gains.tolist(), strict=False) if gain}
        )

    @property
    def n_leaves(self) -> int:
        return sum(len(tree.questions) + 1 for tree in self.trees.values()) // 2

    def saving(self, tree: Tree) -> float:
        """Bits that a plane's tree saves over storing the plane."""
        return self.marks.n_in_run + (float(tree.totals[0]) - tree.bits) * self.scale

    def independent_bits(self) -> float:
        """The source's length under the Bernoulli model."""
        source = self.source
        return entropy_bits(count_ones(source.words.view(np.uint8)), source.elements * source.width)

    def rounding_loss(self) -> float:
        """Bits that 16-bit lanes would lose: a lane cannot charge a bit much under 2⁻¹⁰."""
        loss = float(self.marks.n_in_run * len(self.trees))
        for tree in self.trees.values():
            leaves = tree.questions == 0
            totals, ones = tree.totals[leaves], tree.ones[leaves]
            rarity = np.minimum(ones, totals - ones) / np.maximum(totals, 1)
            loss += self.scale * float((totals / (1 + 3200 * rarity)).sum())
        return 1.05e-3 * loss

    def loss_a_lane(self) -> float:
        """Bits that each lane would cost: its state, and offsets that at first read only zeros."""
        n_bits = self.source.strings.n_bits
        gains = (item for plane in self.trees for item in self.gains(plane).items())
        return 8 * self.source.strings.number + sum(
            gain * max(distance_of(offset), 0) / n_bits for offset, gain in gains
        )


def _even_planes(sample: Sample) -> Collection[int]:
    """Those that are one half the time, and equal to the plane above half the time."""
    places = sample.places[:: len(sample.places) // 512 + 1]
    elements = sample.words[places >> 6] << (places & 63).view(np.uint64)
    both = np.stack((elements, elements ^ (elements >> np.uint64(1)))).byteswap()
    ones = np.unpackbits(both.view(np.uint8)).reshape(2, -1, 64).sum(axis=1)
    even = np.square(ones - len(places) / 2).max(axis=0) < 3 * len(places)
    return set(np.flatnonzero(even).tolist())


def grow(
    source: Source,
    period: int,
    offsets: dict[int, Template],
    fair: set[int],
    size: int,
    run_lags: Lags,
    in_order: bool = False,
    hasty: bool = False,
) -> Growth:
    """Trees for the planes in `offsets`, from about `size` elements. The others are fair or zeros.

    If `hasty`, a plane that looks even, below a run of fair planes, is taken for fair.
    """
    listed, fair = [offsets.get(plane, ()) for plane in range(source.width)], fair - offsets.keys()
    marks = source.marks(run_lags)
    sample, grower = Sample(*source, period, marks, size), Grower(in_order)
    count = len(sample.places)
    bits = entropy_bits(marks.n_breaks, marks.n_in_run) + len(fair) * sample.population
    growth = Growth(
        source,
        period,
        run_lags if marks.n_in_run else (),
        marks,
        sample.scale,
        bits,
        listed,
        fair=fair,
    )
    even = _even_planes(sample) if hasty and len(offsets) > 2 * _FAIR_RUN else ()
    for plane, own in offsets.items():
        if plane in even and growth.fair.issuperset(range(plane - _FAIR_RUN, plane)):
            growth.fair.add(plane)
            growth.bits += sample.population
            continue
        tree = grower.grow(*sample.rows(plane, own), count, len(own), MAX_SPLITS // len(offsets))
        used = len(set(tree.questions.tolist())) - 1
        if (
            tree.bits + used * TAP_BITS / sample.scale > _NEARLY_FAIR * count > 0
            and source.width > 1
        ):
            growth.fair.add(plane)
            growth.bits += sample.population
        else:
            growth.trees[plane] = tree
            growth.bits += tree.bits * sample.scale + used * TAP_BITS
    return growth
