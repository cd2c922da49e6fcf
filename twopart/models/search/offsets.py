"""Which offsets each plane gets, and which lags make an element flat."""

from collections import Counter
from functools import lru_cache

import numpy as np

from twopart.entropy import lanes
from twopart.entropy.probability_table import Template, distance_of
from twopart.models.context.forest import (
    MAX_RUN_LAGS,
)
from twopart.models.context.run_mode import mark
from twopart.models.context.tables import MAX_TEMPLATE
from twopart.models.search.chain import as_chain
from twopart.models.search.growth import TAP_BITS, Growth, Lags, Source, grow
from twopart.models.search.neighbours import Geometry, candidates
from twopart.theory.lengths import entropy_bits


def _lag_of(offset: int, plane: int, width: int) -> int:
    """How many elements back an offset reads; not positive for the element itself or the phase."""
    return -((plane - distance_of(offset)) // width)


@lru_cache(maxsize=256)
def _lags_of(offsets: tuple[tuple[int, Template], ...], width: int) -> Lags:
    lags = {_lag_of(offset, plane, width) for plane, own in offsets for offset in own}
    return (1, *sorted(lag for lag in lags if lag > 1))[:MAX_RUN_LAGS]


def _all_lags(offsets: dict[int, Template], width: int) -> Lags:
    return _lags_of(tuple(offsets.items()), width)


def run_lags(growth: Growth, price: float) -> Lags:
    """Each lag makes fewer elements flat. It is kept if the breaks that it foresees save `price`
    bits for each further bit to be coded."""
    if not growth.marks.n_in_run:
        return ()
    source, gains = growth.source, Counter[int]()
    for plane in growth.trees:
        for offset, gain in growth.gains(plane).items():
            gains[_lag_of(offset, plane, source.width)] += gain
    gains[2] += 1  # Without it, the element after a lone break is a second break.
    planes = len(growth.trees) + len(growth.fair)
    kept, now = [1], mark(*source, np.array([source.width]))
    for lag in [lag for lag, _ in gains.most_common(MAX_RUN_LAGS - 1) if lag > 1]:
        then = mark(*source, np.array([1, lag]) * source.width, now)
        moved, foreseen = now.n_in_run - then.n_in_run, now.n_breaks - then.n_breaks
        saved = entropy_bits(now.n_breaks, now.n_in_run) - entropy_bits(
            then.n_breaks, then.n_in_run
        )
        # A wider element that breaks a run is coded again, by trees that do not know it did.
        saved += 2 * foreseen * (planes > 1) - entropy_bits(foreseen, moved)
        if saved > price * moved * planes + 2 * TAP_BITS:
            kept, now = [*kept, lag], then
    return tuple(sorted(kept))


def survey(
    source: Source,
    geometry: Geometry,
    size: int,
    rounds: int = 1,
    final: bool = False,
    hasty: bool = False,
) -> Growth:
    """Trees over many candidate offsets. A later round offers the best so far, and fresh ones.

    `final` trees are to be used as they are, so they skip no flats.
    """
    live, reach = source.live(), source.strings.n_bits // source.width
    offers = candidates(geometry, live, reach, rounds - 1)
    offsets = {
        plane: tuple(sorted(offers[plane][:MAX_TEMPLATE]))
        for plane in range(source.width)
        if live[plane]
    }
    growth, offered = (
        grow(
            source,
            geometry.period,
            offsets,
            set(),
            size,
            () if final else _all_lags(offsets, source.width),
            hasty=hasty,
        ),
        MAX_TEMPLATE,
    )
    for _ in range(rounds - 1):
        fresh = MAX_TEMPLATE // 2
        offsets = best_offsets(growth, MAX_TEMPLATE - fresh)
        offsets = {
            plane: tuple(sorted(own + offers[plane][offered : offered + fresh]))
            for plane, own in offsets.items()
        }
        growth = grow(
            source, geometry.period, offsets, growth.fair, size, _all_lags(offsets, source.width)
        )
        offered += fresh
    featureless = not growth.marks.n_in_run and growth.n_leaves < 4
    return as_chain(growth, size) if featureless or (final and not geometry.row) else growth


def best_offsets(growth: Growth, most: int, few_unless: float = 0.0) -> dict[int, Template]:
    """Each plane's `most` best offsets; a few, which is faster, unless the rest save
    `few_unless`."""
    chosen = {}
    for plane in growth.trees:
        ranked = growth.gains(plane).most_common(most)
        if sum(gain for _, gain in ranked[lanes.SMALL_TEMPLATE :]) < few_unless:
            ranked = ranked[: lanes.SMALL_TEMPLATE]
        chosen[plane] = tuple(sorted(offset for offset, _ in ranked))
    return chosen
