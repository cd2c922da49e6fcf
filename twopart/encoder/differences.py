"""Chooses a frame's extents: which of its matches in the base help, and how to subtract them."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from twopart.container.base import Base
from twopart.container.extents import MAX_EXTENTS, Difference, Extent, write_extents
from twopart.container.segment import Packed
from twopart.encoder import constants
from twopart.encoder.alignment import Match
from twopart.encoder.detect.tensors import exponent_bits
from twopart.encoder.frame import FrameData, encode_frame
from twopart.encoder.handover import Handover
from twopart.encoder.hints.hint import Hint
from twopart.encoder.plain import size_of
from twopart.jit.kernel import F64, ConstU8
from twopart.options import Options
from twopart.stream import Element

_BASE_BLOCK = 1 << 14
"""Bytes for which the base is used or not, on the evidence of a few strips."""
_BASE_MARGINS = (0.5, 0.9)
"""The most that a difference from the base may cost, over one from the element before: for bytes,
whose contexts it spoils, and for wider numbers."""
_XOR = Difference(0)
_ANY = [
    _XOR,
    Difference(1),
    *(Difference(size, big) for size in (2, 4, 8) for big in (False, True)),
]
_STRIPS, _STRIP = 8, 64
"""A block is sampled in this many strips, of this many bytes."""


def _bits(values: NDArray[np.generic], is_xor: bool) -> F64:
    """For each row, about what its differences take."""
    if is_xor:
        counts: F64 = 2.0 * np.bitwise_count(values).sum(axis=1)
        return counts
    signed = values.view(values.dtype.str.replace("u", "i")).astype(np.float32)
    bits: F64 = np.frexp(signed)[1].sum(axis=1, dtype=float) + np.count_nonzero(signed, axis=1)
    return bits


def _costs(ours: ConstU8, theirs: ConstU8, difference: Difference) -> F64:
    """Each block's bits as differences from: the element before, the base, and both. A row each."""
    own, other = (each.view(difference.dtype) for each in (ours, theirs))
    minus = np.subtract if difference.size else np.bitwise_xor
    change = minus(own, other)
    cases = minus(own[:, 1:], own[:, :-1]), change[:, 1:], minus(change[:, 1:], change[:, :-1])
    return np.array([_bits(each, not difference.size) for each in cases])


def _worthwhile(alone: F64, based: F64, margin: float) -> Iterator[tuple[int, int]]:
    """Runs of blocks where the base helps. Only a clear loss ends one: it may cost a segment."""
    first = None
    for block, (without, with_base) in enumerate(zip(alone.tolist(), based.tolist(), strict=True)):
        if first is None and with_base <= margin * without:
            first = block
        elif first is not None and with_base > (margin + constants.DRIFT) * without:
            yield first, block
            first = None
    if first is not None:
        yield first, len(alone)


def _extents(data: ConstU8, whole: Extent, base: Base, hint: Hint | None) -> Iterator[Extent]:
    """The parts of `whole` that gain. It starts on an element of the hint, if there is one."""
    ours, theirs = data[whole.first : whole.stop], whole.in_base(base)
    blocks = max(len(ours) // _BASE_BLOCK, 1)
    if len(ours) < _STRIP:
        return
    bounds = np.arange(blocks + 1) * len(ours) // blocks // 8 * 8
    # Jitter each strip quadratically, so that the strips cannot fall in step with the rows.
    turns = np.arange(blocks * _STRIPS)
    starts = ((turns + turns**2 * 0.618034 % 1) / len(turns) * (len(ours) - _STRIP)).astype(int)
    places = (starts[:, None] // 8 * 8 + np.arange(_STRIP)).reshape(blocks, -1)
    choices = _ANY
    if hint and hint.element and hint.element.width != 24:  # No extent has three-byte elements.
        width, little_endian = hint.element
        choices = [Difference(width // 8, width > 8 and not little_endian) if width >= 8 else _XOR]
    costs = np.array([_costs(ours[places], theirs[places], own) for own in choices])
    best = int(np.argmin(np.minimum(costs[:, 0], costs[:, 1:].min(axis=1)).sum(axis=1)))
    difference, (_, plain, predicted) = choices[best], costs[best]
    # Sorting would undo any order that the differences have.
    if hint and hint.kind == "f" and difference.size > 1 and plain.sum() < predicted.sum():
        floats = theirs[: len(ours) // 8 * 8].view(difference.dtype)
        difference = difference._replace(exponent_bits=exponent_bits(floats))
    bounds[-1] = len(ours) - len(ours) % max(difference.size, 1)
    margin = _BASE_MARGINS[difference.size > 1]
    for first, stop in _worthwhile(costs[:, 0].min(axis=0), np.minimum(plain, predicted), margin):
        a, b = int(bounds[first]), int(bounds[stop])
        yield Extent(whole.first + a, whole.first + b, whole.source + a, difference)


def _stretches(
    start: int, size: int, found: Sequence[Match], hints: Sequence[Hint]
) -> Iterator[tuple[Extent, Hint | None]]:
    """The matches in `size` bytes from `start` in a file, cut where hints start and end."""
    ordered = sorted(hints, key=lambda hint: hint.first)
    firsts, ends = (
        [own.first for own in ordered],
        sorted({end for own in hints for end in (own.first, own.stop)}),
    )
    for match in found:
        first, last = start + match.start, start + min(match.stop, size)
        inner = ends[bisect_right(ends, first) : bisect_right(ends, last - 1)]
        for a, b in zip([first, *inner], [*inner, last], strict=True):
            before = ordered[: bisect_right(firsts, a)][-1:]
            hint = before[0] if before and a < before[0].stop else None
            a += (hint.first - a) % hint.element.size if hint and hint.element else 0
            if a < b:
                yield Extent(a - start, b - start, match.source + a - first, _XOR), hint


def _continues(last: Extent, own: Extent) -> bool:
    is_in_line = own.source - own.first == last.source - last.first
    return own.first == last.stop and is_in_line and own.difference == last.difference


def _extents_of(
    data: ConstU8, start: int, found: Sequence[Match], hints: Sequence[Hint], base: Base
) -> list[Extent]:
    """For the frame at `start` in its file. Contiguous extents of one kind are merged."""
    extents: list[Extent] = []
    for whole, hint in _stretches(start, len(data), found, hints):
        for own in _extents(data, whole, base, hint):
            if extents and _continues(extents[-1], own):
                extents[-1] = extents[-1]._replace(stop=own.stop)
            else:
                extents.append(own)
    return extents[:MAX_EXTENTS]


def _hints_after_subtracting(
    extents: Sequence[Extent], start: int, hints: Sequence[Hint]
) -> list[Hint]:
    """A tensor's differences are not floats, and sorted ones have no rows, so those hints go."""
    changed = [(start + own.first, start + own.stop, own.difference) for own in extents]
    starts = [first for first, _, _ in changed]

    def is_changed(hint: Hint) -> bool:
        before = changed[: bisect_right(starts, hint.stop - 1)][-1:]
        return any(
            hint.first < stop and (hint.is_tensor or own.exponent_bits) for _, stop, own in before
        )

    return [hint for hint in hints if not is_changed(hint)] + [
        Hint(first, first, stop, Element(8 * own.size, not own.big_endian), "i")
        for first, stop, own in changed
        if own.exponent_bits
    ]


def encode_against(
    base: Base, matches: Sequence[Match], frame: FrameData, options: Options, handover: Handover
) -> tuple[list[Packed], list[Extent]]:
    """`encode_frame` of what is left once the extents are taken from it; and those extents."""
    with handover:
        whole_bytes = frame.data[: frame.n_bits // 8]
        extents = _extents_of(whole_bytes, frame.start, matches, frame.hints, base)
        left = frame.data.copy() if extents else frame.data
        for extent in extents:
            extent.difference.take(left[extent.first : extent.stop], extent.in_base(base))
        hints = _hints_after_subtracting(extents, frame.start, frame.hints)
        segments = encode_frame(frame._replace(data=left, hints=hints), options, handover)
    # On a small input the estimates are rough and coding is quick, so try without the base too.
    if extents and not frame.on_lanes:
        alone = encode_frame(frame, options, Handover(None))
        if size_of(alone) < size_of(segments) + len(write_extents(extents)):
            return alone, []
    return segments, extents
