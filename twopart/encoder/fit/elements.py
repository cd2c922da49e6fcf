"""Reads the bytes as the layout's elements."""

from functools import partial

from twopart.encoder.plan import Step, Trial, applied
from twopart.stream import Stream
from twopart.transforms.elements import Elements, LooseBytes


def _loose_bytes(elements: Elements, stream: Stream, trial: Trial) -> LooseBytes | None:
    if stream.records > 1:
        return None
    head = trial.layout.head(trial.start)
    return elements.split(stream.data[0], head if trial.is_whole else head % trial.layout.cycle)


def fit_elements(stream: Stream, trial: Trial) -> Step | None:
    elements = Elements(trial.layout.element, trial.layout.geometry.row)
    return applied(elements, 0, stream, trial, partial(_loose_bytes, elements))
