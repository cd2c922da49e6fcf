"""Reads the bytes as the layout's elements."""

from functools import lru_cache, partial

from twopart.encoder.plan import Fitter, Step, Trial, fitter_for
from twopart.stream import BYTE, Element, Stream
from twopart.transforms.elements import Elements, LooseBytes


def _loose_bytes(elements: Elements, stream: Stream, trial: Trial) -> LooseBytes | None:
    if stream.records > 1:
        return None
    head = trial.layout.head(trial.start)
    return elements.split(stream.data[0], head if trial.is_whole else head % trial.layout.cycle)


@lru_cache(maxsize=64)
def _elements(element: Element, row: int) -> Fitter:
    """Chunks and trials mostly have the same, so what naming it costs is worked out once."""
    elements = Elements(element, row)
    return fitter_for(elements, 0, BYTE, partial(_loose_bytes, elements))


def fit_elements(stream: Stream, trial: Trial) -> Step | None:
    return _elements(trial.layout.element, trial.layout.geometry.row)(stream, trial)
