"""Which earlier bits are worth offering to a tree."""

from functools import lru_cache
from math import cos, hypot, pi, sin
from typing import NamedTuple

from twopart.entropy.probability_table import Template, offset_at
from twopart.models.context.forest import MAX_DISTANCE
from twopart.models.context.tables import MAX_TEMPLATE


class Geometry(NamedTuple):
    """How elements lie. All in elements."""

    channels: int = 1
    row: int = 0
    lags: tuple[int, ...] = ()
    """Other distances at which elements are alike, best first."""
    period: int = 1
    """Trees may ask for an element's index modulo this."""


def _spiral(count: int, outer: float) -> list[tuple[float, int, int]]:
    """Points over the half plane above, thinning out from a radius of 3."""
    turns = [
        (3 * (outer / 3) ** (point / count), point * 0.618034 % 1 * pi) for point in range(count)
    ]
    return [
        (radius, round(radius * sin(angle)), round(radius * cos(angle))) for radius, angle in turns
    ]


# (remoteness, rows up, elements left). Far pixels tell little apart, so a few of many will do.
_AROUND = [(hypot(up, left), up, left) for up in range(4) for left in range(-3 if up else 1, 4)]
_AROUND = [point for point in _AROUND if point[0] <= 3] + _spiral(56, 13)
_AROUND += [(13 + radius, up, left) for radius, up, left in _spiral(150, 24)]
_ALONG = [(left**0.7, 0, left) for left in range(1, 2 * MAX_TEMPLATE + 1)]


@lru_cache(maxsize=256)
def neighbours(geometry: Geometry) -> tuple[tuple[float, int], ...]:
    """(remoteness, distance) of earlier elements, nearest first. The one before is about 1."""
    channels, row, lags, _ = geometry
    found = [(0.9 + 0.25 * min(back, 8) ** 1.5, back) for back in range(1, min(channels, 9))]
    for remoteness, up, left in _AROUND if row else _ALONG:
        found.append((remoteness, up * row + left * channels))
        if channels > 1:
            found += [(remoteness + 1.2, up * row + left * channels + side) for side in (1, -1)]
    for rank, lag in enumerate(lags):
        found.append((1.6 + 0.35 * rank, lag))
        found += [(2.9 + 0.5 * rank, lag + side) for side in (channels, -channels, row, -row)]
    nearest: dict[int, float] = {}
    for remoteness, distance in sorted(found):
        if distance > 0:
            nearest.setdefault(distance, remoteness)
    return tuple((remoteness, distance) for distance, remoteness in nearest.items())


@lru_cache(maxsize=256)
def candidates(
    geometry: Geometry, live: tuple[bool, ...], reach: int, round_: int
) -> list[Template]:
    """For each plane, the offsets to offer, likeliest first; later rounds get the next likeliest.

    `live` says which planes hold any one, and `reach` is the length of the string in elements.
    """
    width = len(live)
    planes = [plane for plane in range(width) if live[plane]]
    near = [pair for pair in neighbours(geometry) if pair[1] < min(reach, MAX_DISTANCE // 65)]
    near = near[: (round_ + 1) * (MAX_TEMPLATE if len(planes) < 2 else 10 + 48 // len(planes))]
    offers: list[Template] = [()] * width
    for rank, plane in enumerate(planes):
        # An element's size shows in its highest planes, and its detail in those around this one.
        apart = {
            other: min(0.45 * max(rank - at - 1, 1.6 * (at - rank) - 0.6, 0), 0.45 + 0.2 * at)
            for at, other in enumerate(planes)
            if at < 9 or -6 < at - rank < 4
        }
        ranked = [(0.0, bit) for bit in range((geometry.period - 1).bit_length())]
        ranked += [
            (cost, offset_at(plane - other)) for other, cost in apart.items() if other < plane
        ]
        ranked += [
            (remoteness + cost, offset_at(width * distance + plane - other))
            for remoteness, distance in near
            for other, cost in apart.items()
        ]
        offers[plane] = tuple(offset for _, offset in sorted(ranked)[: (round_ + 1) * MAX_TEMPLATE])
    return offers
