"""A plan says which transforms and model to try. Fitted to a stream, it has a cost."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple, Protocol

from twopart.container.pipeline import Pipeline, Sides
from twopart.encoder.layout import Layout
from twopart.encoder.price import Cost, Effort, sent
from twopart.entropy.columns import ColumnWriter
from twopart.stream import Element, Stream
from twopart.transforms.base import Transform


class Trial(NamedTuple):
    """The terms on which a plan is fitted."""

    layout: Layout
    effort: Effort
    budget: int
    """The size of this round's sample."""
    start: int
    """Where in the file the bytes are."""
    size: int
    """The segment's, in bytes."""
    scale: float
    """The segment's length over that of the excerpt at hand. Costs are the whole segment's."""
    steps: dict[Any, Any]
    """Transforms already fitted in this round, which plans share."""
    window: int = 0
    """As in the excerpt's `Stream`."""
    for_records: bool = False
    """Whether the pipeline is for a fitted model, whose records carry no side information."""

    @property
    def is_whole(self) -> bool:
        return self.scale == 1

    @property
    def is_final(self) -> bool:
        """Whether its fits may be finished."""
        return self.scale == 1 and 2 * self.budget > self.effort.budget

    def time_price(self, bits: float) -> float:
        return self.effort.time_price(bits, self.size)

    def price(self, cost: Cost) -> float:
        return self.effort.price(cost, self.size)


class Code(NamedTuple):
    """A pipeline in its final form, and the stream that each of its models is to code."""

    pipeline: Pipeline
    sides: Sides
    streams: list[Stream]
    cost: Cost
    reuse: "tuple[Plan, ...]" = ()
    """Plans for a later segment: the pipeline as it is, and with its models fitted again."""


class Fit(Protocol):
    @property
    def cost(self) -> Cost: ...

    def finish(self) -> Code:
        """Only the winner of a trial on the whole segment is finished."""


class Plan(Protocol):
    def __call__(self, stream: Stream, trial: Trial, /) -> Fit | None:
        """Gives None where it does not apply."""


ChooseSide = Callable[[Stream, Trial], Any]


class Step(NamedTuple):
    """One transform, fitted and applied."""

    transform: Transform[Any]
    side: Any
    streams: Sequence[Stream]
    parameter_bits: float
    cost: Cost
    """Of its side information, and of undoing it."""
    again: "Fitter | None"
    """Applies the same transform to a later segment."""


Fitter = Callable[[Stream, Trial], Step | None]


def fitter_for(
    transform: Transform[Any],
    nanoseconds: float,
    element: Element,
    choose_side: ChooseSide | None = None,
    parse: bool = True,
) -> Fitter:
    """Applies a transform that takes `nanoseconds` an `element` to undo. See `sent` for `parse`."""
    return partial(_apply, *sent(transform, element, parse), nanoseconds, choose_side)


def applied(
    transform: Transform[Any],
    nanoseconds: float,
    stream: Stream,
    trial: Trial,
    choose_side: ChooseSide | None = None,
) -> Step | None:
    return fitter_for(transform, nanoseconds, stream.element, choose_side, trial.is_whole)(
        stream, trial
    )


def _apply(
    transform: Transform[Any],
    bits: float,
    nanoseconds: float,
    choose_side: ChooseSide | None,
    stream: Stream,
    trial: Trial,
) -> Step | None:
    made = transform.forward(stream, choose_side and choose_side(stream, trial))
    if made is None:
        return None
    side, streams = made
    writer = ColumnWriter()
    if side is not None:
        transform.write_side(writer, side)
    cost = Cost(writer.bits, nanoseconds * stream.records * stream.length * trial.scale)
    again = partial(_apply, transform, bits, nanoseconds, choose_side)
    return Step(transform, side, streams, bits, cost, again)


class Then(NamedTuple):
    """The plan of a transform, and then a plan for each stream that it hands on."""

    fit: Fitter
    branches: tuple[Plan, ...]
    is_sent: bool = True
    """False if the decoder has the transform's parameters already."""

    def __call__(self, stream: Stream, trial: Trial) -> Fit | None:
        key = self.fit, id(stream.data), trial.layout
        if key not in trial.steps:
            trial.steps[key] = self.fit(stream, trial)
        if not (step := trial.steps[key]):
            return None
        fits, cost = [], step.cost + Cost(step.parameter_bits * self.is_sent)
        for plan, own in zip(self.branches, step.streams, strict=True):
            if not (fit := plan(own, trial)):
                return None
            fits.append(fit)
        return _TransformFit(step, cost, fits)


@lru_cache(maxsize=256)
def chain(*steps: Any) -> Plan:
    """One plan from fitters that each hand on one stream, followed by a final plan."""
    plan: Plan = Then(steps[0], (chain(*steps[1:]),)) if steps[1:] else steps[0]
    return plan


class _TransformFit(NamedTuple):
    step: Step
    own_cost: Cost
    branches: list[Fit]

    @property
    def cost(self) -> Cost:
        return sum((fit.cost for fit in self.branches), self.own_cost)

    def finish(self) -> Code:
        step, codes = self.step, [fit.finish() for fit in self.branches]
        reuse: tuple[Plan, ...] = ()
        if step.again and all(code.reuse for code in codes):
            kept, refitted = zip(*(code.reuse for code in codes), strict=True)
            reuse = Then(step.again, kept, is_sent=False), Then(step.again, refitted)
        return Code(
            Pipeline(step.transform, tuple(code.pipeline for code in codes)),
            [step.side, *(side for code in codes for side in code.sides)],
            [stream for code in codes for stream in code.streams],
            sum((code.cost for code in codes), self.own_cost),
            reuse,
        )


def steps_of(fit: Fit) -> list[Step]:
    """The transforms that lead to the first model."""
    return [fit.step, *steps_of(fit.branches[0])] if isinstance(fit, _TransformFit) else []


def model_fit(fit: Fit) -> Fit:
    """That of the model which takes the first stream."""
    while isinstance(fit, _TransformFit):
        fit = fit.branches[0]
    return fit


class Finished(NamedTuple):
    """A fit that needs no more work."""

    code: Code
    unexplained: float = 1.0
    """The share that a model with other contexts might save."""

    @property
    def cost(self) -> Cost:
        return self.code.cost

    def finish(self) -> Code:
        return self.code


Steps = tuple[Any, ...]


class Candidate(NamedTuple):
    layout: Layout
    plan: Plan
    indices: Steps = ()
    """The fitters in the plan that turn elements into indices."""
    needs_whole: bool = False
    """Whether no excerpt can stand for the span, so that it is always priced on all of that."""
