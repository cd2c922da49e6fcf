"""Offers fixed point for floats whose exponents vary, and which are like their neighbours."""

from functools import partial

import numpy as np

from twopart.encoder.fit.lattice.transform import bounds
from twopart.encoder.fit.numeric.reading import reading_of
from twopart.encoder.fit.numeric.strips import STRIP
from twopart.encoder.fit.numeric.survey import TIME_WEIGHT
from twopart.encoder.fit.plain import fit_stored
from twopart.encoder.plan import Finished, Fit, Step, Trial, applied
from twopart.encoder.price import NS_A_LOOK_UP
from twopart.jit.kernel import U64, Word, brief_kernel
from twopart.jit.words import ZERO, i64
from twopart.stream import Stream
from twopart.transforms.fixed_point import FixedPoint, Sizes
from twopart.transforms.grids import float_fields

_MOST_EXPONENT = 100
"""A float further than this from 1, in powers of two, is a zero or stands for missing data."""
_EXPONENT_TURNS = 0.01
"""Fixed point gains only if this share of the floats differ in exponent from the one before."""


@brief_kernel
def _suits(strips: U64, width: int, has_fill: bool, fill: Word) -> bool:
    """Whether the floats of this `width` in `strips` are smooth, and often change exponent.

    If it `has_fill`, the `fill` is left out, as are floats that are very large or small.
    """
    fraction, bias = float_fields(width // 8)
    pairs = turns = near = 0
    for index in range(1, len(strips)):
        before, after = strips[index - 1], strips[index]
        early, late = (
            i64(before >> fraction) & (2 * bias + 1),
            i64(after >> fraction) & (2 * bias + 1),
        )
        is_ordinary = max(abs(early - bias), abs(late - bias)) < _MOST_EXPONENT
        if index % STRIP and is_ordinary and not (has_fill and (before == fill or after == fill)):
            pairs, turns = pairs + 1, turns + (early != late)
            near += (before ^ after) >> (width - 1) == ZERO
    return pairs >= STRIP and 3 * near > 2 * pairs and turns >= _EXPONENT_TURNS * pairs


def _sizes(fill: int | None, stream: Stream, trial: Trial) -> Sizes:
    stored = reading_of(stream, trial).values.astype(f"u{stream.element.size}")
    floats = stored.view(f"f{stream.element.size}")
    with np.errstate(invalid="ignore"):
        sizes = np.abs(floats)
        usual = floats[
            (sizes > 2.0**-_MOST_EXPONENT) & (sizes < 2.0**_MOST_EXPONENT) & (stored != (fill or 0))
        ]
    if not len(usual):
        return Sizes(0)
    largest = np.abs(bounds(stream.native().ravel(), fill, usual)).max()
    return Sizes(int(largest.view(f"u{largest.itemsize}")) >> np.finfo(largest.dtype).nmant)


def fit_fixed_point(stream: Stream, trial: Trial) -> Step | None:
    if stream.element.width < 32 or trial.for_records:
        return None
    reading = reading_of(stream, trial)
    if not _suits(
        reading.values, stream.element.width, reading.fill is not None, reading.fill or 0
    ):
        return None
    # Like the numeric model that follows, it is held to a higher price of time.
    time, choose_side = TIME_WEIGHT * NS_A_LOOK_UP, partial(_sizes, reading.fill)
    return applied(FixedPoint(reading.fill), time, stream, trial, choose_side)


def fit_rest(stream: Stream, trial: Trial) -> Fit:
    """The bits that are left over are noise, here and in any later segment."""
    return Finished(fit_stored(stream, trial).finish()._replace(reuse=(fit_rest, fit_rest)))
