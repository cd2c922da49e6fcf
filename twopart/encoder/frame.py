"""Turns one frame into segments."""

from collections.abc import Sequence
from typing import NamedTuple

from twopart.container.pipeline import Pipeline
from twopart.container.segment import Coded, Kind, Packed, max_payload
from twopart.encoder import plain
from twopart.encoder.handover import Handover
from twopart.encoder.hints.hint import Hint
from twopart.encoder.plan import Code
from twopart.encoder.price import Effort
from twopart.encoder.short_text import short_text_code
from twopart.encoder.span import Span
from twopart.encoder.symbols import SymbolLayout, Tosses, categorical
from twopart.jit.kernel import ConstU8
from twopart.models.bernoulli.model import quantizer_for
from twopart.options import Options

ONE_STREAM_BYTES = 1 << 20
"""A whole input of up to this size keeps a Bernoulli body in one stream, as the theory does."""


class FrameData(NamedTuple):
    data: ConstU8
    n_bits: int
    start: int
    last: bool
    hints: Sequence[Hint]
    symbols: SymbolLayout = SymbolLayout()

    @property
    def is_only(self) -> bool:
        """Whether it is the whole input."""
        return self.last and not self.start

    def runs_on_lanes(self, size: int) -> bool:
        """Whether a Bernoulli code of `size` bytes (the frame, or its tosses) may use lanes."""
        return not (self.is_only and size <= ONE_STREAM_BYTES)

    @property
    def on_lanes(self) -> bool:
        return self.runs_on_lanes(len(self.data))


def _coded(code: Code, n_bits: int) -> Coded | None:
    """Code the body, in one stream if lanes do not fit. None for a plain model."""
    if Coded(n_bits, code.pipeline, [], []).is_plain:
        return None
    pipeline = code.pipeline
    if not (bodies := pipeline.encode(code.streams)):
        pipeline = pipeline.in_one_stream()
        bodies = pipeline.encode(code.streams)
    assert bodies, "a model is only kept for data that it can code"
    return Coded(n_bits, pipeline, code.sides, bodies[0])


def _written(
    frame: FrameData, chosen: list[tuple[Span, Code]], auto: bool, handover: Handover
) -> tuple[list[Packed], Pipeline | None]:
    """The segments, and the pipeline that a decoder holds after them."""
    lengths = [8 * len(span) for span, _ in chosen]
    lengths[-1] -= -frame.n_bits % 8
    coded = [_coded(code, length) for (_, code), length in zip(chosen, lengths, strict=True)]
    latest = handover.sent()
    packed: list[Packed] = []
    for (span, _), length, own in zip(chosen, lengths, coded, strict=True):
        rival = [own.packed(latest)] if own else None
        if auto or not rival or rival[0].payload_size > max_payload(len(span)):
            rival = plain.shortest(span.data, length, span.bits.ones, frame.on_lanes, rival)
        if own and rival[0].kind == Kind.PIPELINE:
            latest = own.pipeline
        packed += rival
    return packed, latest


def _choices(
    whole: Span, effort: int, auto: bool, handover: Handover, threads: int | None
) -> list[list[tuple[Span, Code]]]:
    """Ways to code a frame, beside the plain models."""
    if code := short_text_code(whole, Effort.of(max(effort, 2))):
        return [[(whole, code)]]
    has_tensors = any(hint.is_tensor for hint in whole.frame_hints)  # They have a quicker test.
    if not len(whole) or (auto and not has_tensors and whole.looks_independent):
        handover.hand_on(None)
        return []
    from twopart.encoder.search import search  # It takes longer to import than either case above.

    return search(whole, effort, auto, handover, threads)


def _searched(frame: FrameData, options: Options, handover: Handover) -> list[Packed]:
    data, n_bits = frame.data, frame.n_bits
    whole, auto = Span.of(data, frame.start, frame.hints), options.model == "auto"
    packed, latest = None, None
    # Several frames keep the threads busy by themselves.
    threads = options.threads if frame.is_only else 1
    if choices := _choices(whole, options.effort, auto, handover, threads):
        results = [_written(frame, chosen, auto, handover) for chosen in choices]
        packed, latest = min(results, key=lambda result: plain.size_of(result[0]))
    best = packed
    if not best or (auto and len(best) > 1):
        best = plain.shortest(data, n_bits, whole.bits.ones, frame.on_lanes, best)
    if auto and (tosses := Tosses.of(frame.symbols, data, frame.start)):
        best = plain.shortest_tosses(tosses, frame.runs_on_lanes(len(tosses.bits)), best)
    if best is packed:
        handover.send(latest)
    return best


def _bernoulli(frame: FrameData, options: Options) -> Packed:
    tosses = Tosses.of(frame.symbols, frame.data, frame.start)
    data, n_bits = (tosses.bits, tosses.elements.length) if tosses else (frame.data, frame.n_bits)
    quantizer = quantizer_for(n_bits, options.bins, options.quantizer)
    coded = plain.bernoulli(data, n_bits, quantizer, frame.runs_on_lanes(len(data)))
    return plain.of_tosses(tosses, coded) if tosses else coded


def encode_frame(frame: FrameData, options: Options, handover: Handover) -> list[Packed]:
    with handover:
        if options.model == "stored":
            return [plain.stored(frame.data, frame.n_bits)]
        if options.model == "bernoulli":
            return [_bernoulli(frame, options)]
        if options.model == "categorical":
            elements = frame.symbols.elements(frame.data, frame.n_bits, frame.start)
            return [categorical(elements, options.bins, options.quantizer)]
        return _searched(frame, options, handover)
