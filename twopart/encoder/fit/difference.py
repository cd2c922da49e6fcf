"""Plain differences, for trees. They keep what weights would blur: repeats, and few step sizes."""

import numpy as np

from twopart.encoder.plan import Step, Trial, applied
from twopart.stream import Stream
from twopart.transforms.predict import MAX_LAG, Predictor

_NS_A_DIFFERENCE = 2.3
"""Undoing a difference, for an element."""
_FEWER_STEPS = 8
"""A plain difference is tried if steps have this many times fewer distinct values than elements."""


def _fit_difference(lag: int, stream: Stream, trial: Trial) -> Step | None:
    if stream.element.width < 4 or not 0 < lag < min(stream.length, MAX_LAG):
        return None
    if stream.element.width >= 8:
        spacing = (stream.records * stream.length >> 10) | 1
        values = stream.values.ravel()
        later, earlier = values[lag::spacing], values[:-lag:spacing]
        steps = later - earlier
        distinct = [np.count_nonzero(np.diff(np.sort(own))) + 1 for own in (steps, later)]
        few = distinct[0] * _FEWER_STEPS < distinct[1]
        if not (
            few or 2 * np.count_nonzero(steps) < len(steps) or not np.bitwise_or.reduce(steps) & 1
        ):
            return None
    difference = Predictor(False, np.array([lag]), np.empty((1, 0), np.int64))
    return applied(difference, _NS_A_DIFFERENCE, stream, trial)


def fit_difference(stream: Stream, trial: Trial) -> Step | None:
    """From the element before, in the same channel."""
    return _fit_difference(trial.layout.geometry.channels, stream, trial)


def fit_row_difference(stream: Stream, trial: Trial) -> Step | None:
    return _fit_difference(trial.layout.geometry.row, stream, trial)
