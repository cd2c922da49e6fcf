"""Which earlier elements, and which of their bits, are worth offering to a model."""

from functools import lru_cache

import numpy as np

from twopart.encoder.layout import Geometry
from twopart.entropy.probability_table import offset_at
from twopart.jit.kernel import F64, I64
from twopart.models.context.forest import MAX_DISTANCE
from twopart.models.context.tables import MAX_TEMPLATE

_ALONG_POWER = 0.7
"""Without rows, remoteness is the lag to this power: a signal's past fades slowly."""
_SIDESTEP = 1.2
"""Added for a step into another channel, or beside a detected lag."""
_FIRST_LAG = 1.6
"""The remoteness of the strongest detected lag: just after the four adjacent pixels."""
_PLANE_STEP = 0.45
"""Added for each plane between a bit and its context bit."""
NO_OFFSET = 1 << 62
"""Pads a template, and sorts after every offset."""


def _spiral(count: int, outer: float) -> F64:
    """Points over the half plane above, thinning out from a radius of 3."""
    turns = np.arange(count)
    radius, angle = 3 * (outer / 3) ** (turns / count), turns * 0.618034 % 1 * np.pi
    return np.stack((radius, np.rint(radius * np.sin(angle)), np.rint(radius * np.cos(angle))))


# Columns of (remoteness, rows up, elements left). Far pixels tell little apart, so a few will do.
_DISC = [(np.hypot(up, left), up, left) for up in range(4) for left in range(-3 if up else 1, 4)]
_AROUND = np.hstack(
    (np.transpose([point for point in _DISC if point[0] <= 3]), _spiral(56, 13), _spiral(150, 24))
)
_AROUND[0, -150:] += 13
_LEFT = np.arange(1, 2 * MAX_TEMPLATE + 1)
_ALONG = np.stack((_LEFT**_ALONG_POWER, 0 * _LEFT, _LEFT))


@lru_cache(maxsize=256)
def neighbours(geometry: Geometry) -> tuple[F64, I64]:
    """The remoteness and the lag of earlier elements, nearest first. The one before is about 1."""
    channels, row, lags, _ = geometry
    remoteness, up, left = _AROUND if row else _ALONG
    grid, sides = up * row + left * channels, np.array([0, channels, -channels, row, -row])
    back, rank = np.arange(1, min(channels, 9)), np.arange(len(lags))[:, None]
    aside = _SIDESTEP
    groups = [
        (0.9 + back**1.5 / 4, back),
        (remoteness, grid),
        *((remoteness + aside, grid + side) for side in (1, -1) if channels > 1),
        (_FIRST_LAG + rank / 3 + aside * (sides != 0), np.reshape(lags, (-1, 1)) + sides),
    ]
    costs, found = (
        np.concatenate([own.ravel() for own in each]) for each in zip(*groups, strict=True)
    )
    order = np.lexsort((found, costs))
    order = order[found[order] > 0]
    order = order[np.sort(np.unique(found[order], return_index=True)[1])]
    return costs[order], found[order].astype(np.int64)


@lru_cache(maxsize=256)
def ranked_offsets(geometry: Geometry, live: tuple[bool, ...], length: int, count: int) -> I64:
    """A row for each plane, of its `count` likeliest offsets in that order.

    `live` says which planes hold any one, and the string has `length` elements.
    """
    width, planes = len(live), np.flatnonzero(live)
    ranked = np.full((width, count), NO_OFFSET)
    if not len(planes):
        return ranked
    remoteness, lags = neighbours(geometry)
    usable = np.flatnonzero(lags < min(length, MAX_DISTANCE // 65))
    usable = usable[: count if len(planes) == 1 else count // 6 + count // len(planes)]
    remoteness, lags = np.append(0, remoteness[usable]), np.append(0, lags[usable])
    # An element's size shows in its highest planes, and its detail in those around the plane
    # itself.
    rank, top = np.arange(len(planes))[:, None], np.arange(min(len(planes), 9))
    others = np.hstack((top + 0 * rank, rank + np.arange(-5, 4)))
    listed = (others < len(planes)) & (
        (others >= len(top)) | (np.arange(others.shape[1]) < len(top))
    )
    step = _PLANE_STEP
    nearby = np.maximum(np.maximum(rank - others - 1, 1.6 * (others - rank) - 0.6), 0)
    apart = np.where(listed, step * np.minimum(nearby, 1 + step * others), np.inf)
    distances = (planes[:, None] - planes.take(others, mode="clip"))[:, None] + width * lags[
        :, None
    ]
    costs = np.where(distances > 0, apart[:, None] + remoteness[:, None], np.inf)
    phases = np.arange((geometry.period - 1).bit_length()) + 0 * rank
    costs = np.hstack((0.0 * phases, costs.reshape(len(planes), -1)))
    offsets = np.hstack((phases, distances.reshape(len(planes), -1) + offset_at(0)))
    order = np.argsort(costs, axis=1, kind="stable")[:, :count]
    offsets[costs == np.inf] = NO_OFFSET
    ranked[planes, : order.shape[1]] = offsets[rank, order]
    return ranked
