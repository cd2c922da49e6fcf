"""The lane coder: many 16-bit binary arithmetic coders side by side in vector registers.

A lane has `top`, its interval's size less one, and when decoding `code` ≤ `top`. A one takes the
bottom ⌊top·p/2¹⁶⌋ + 1 values. When top < 256 the lane shifts in a byte; all lanes share one pile
of bytes, taken from the end.

There are no carries to chase. `top` does not depend on `code`, so the encoder first runs forward,
noting when each lane shifts and what was taken off its code in between. Then it runs the decoder
backward, which hands it each byte. A lane's final code is free, so it carries a byte of other data.
"""

import numpy as np

from twopart.coders import quiet
from twopart.coders.fields import Cursor, Piece, varint
from twopart.coders.odds import (
    END_TAP,
    FAIR,
    FIRST_TAP,
    MODELLED,
    PHASE_TAPS,
    ROW,
    TABLE,
    Odds,
)
from twopart.coders.slices import GROUP
from twopart.errors import CorruptDataError
from twopart.jit.kernel import I64, U8, U16, U32, ConstU8, ConstU32, inline, kernel
from twopart.jit.scratch import aligned
from twopart.jit.vectors import Vector, load, look_up, mulhi16, pack, splat, store, unpack, where
from twopart.jit.words import at, i64, popcount, put

MAX_LANES = 256
MAX_TAPS = 16
FEW_TAPS = 6
"""With this many taps a plane's table fits in two registers."""

# `state` holds these for each lane, then a probability for each plane and lane.
_TOP, _CODE, _CONTEXT, _ODDS = (MAX_LANES * section for section in range(4))


@inline
def _shift_in(context: Vector, bits: int) -> Vector:
    doubled = context + context
    return where(bits, doubled - 0xFFFF, doubled)


@inline
def _predict(
    state: U16,
    slices: ConstU32,
    step: int,
    phase: int,
    groups: int,
    planes: I64,
    plane: int,
    taps: I64,
    table: U16,
) -> None:
    """Set each lane's probability for this step. Before a segment's start, taps read zeros."""
    row = ROW * plane
    first, end, start = at(planes, row + FIRST_TAP), at(planes, row + END_TAP), planes[row + TABLE]
    odds = _ODDS + MAX_LANES * plane
    shared, reading = 0, first
    while reading < end and at(taps, reading) < PHASE_TAPS:
        shared |= (phase >> at(taps, reading) & 1) << reading - first
        reading += 1
    reached = end
    while reached > reading and at(taps, reached - 1) - PHASE_TAPS >= step:
        reached -= 1
    latest, group = (step + PHASE_TAPS - 1) * groups, 0
    while group < groups:
        # Four groups at a time share the work of finding each tap.
        a = b = c = d = splat(np.uint16(0))
        count = 4 if group + 4 <= groups else 1
        if count == 4:
            for tap in range(reached - 1, reading - 1, -1):
                place = latest + group - at(taps, tap) * groups
                a, b = _shift_in(a, at(slices, place)), _shift_in(b, at(slices, place + 1))
                c, d = _shift_in(c, at(slices, place + 2)), _shift_in(d, at(slices, place + 3))
        else:
            for tap in range(reached - 1, reading - 1, -1):
                a = _shift_in(a, at(slices, latest + group - at(taps, tap) * groups))
        for _ in range(count):
            context = a << reading - first | shared
            if end - first <= FEW_TAPS:
                store(state, odds + GROUP * group, look_up(table, start, context))
            else:
                store(state, _CONTEXT + GROUP * group, context)
            a, b, c, group = b, c, d, group + 1
    if end - first > FEW_TAPS:
        for block in range(4 * groups):
            for lane in range(8 * block, 8 * block + 8):
                put(state, odds + lane, at(table, start + at(state, _CONTEXT + lane)))


@kernel
def _forward(
    slices: ConstU32,
    groups: int,
    actions: U8,
    period: int,
    planes: I64,
    taps: I64,
    table: U16,
    state: U16,
    fair: U32,
    shifts: U32,
    sums: U16,
) -> int:
    """Returns the number of shifts, or -1 if `sums` cannot hold them."""
    n_sums = n_shifts = n_fair = plane = phase = 0
    for step in range(len(actions)):
        row, here = ROW * plane, step * groups
        if at(actions, step) == MODELLED:
            if n_sums + GROUP * groups > len(sums):
                return -1
            if at(planes, row + END_TAP) > at(planes, row + FIRST_TAP):
                _predict(state, slices, step, phase, groups, planes, plane, taps, table)
            for group in range(groups):
                lane, ones = GROUP * group, at(slices, here + group)
                top, taken = load(state, _TOP + lane), load(state, _CODE + lane)
                split = mulhi16(top, load(state, _ODDS + MAX_LANES * plane + lane))
                taken = where(ones, taken, taken - (split ^ 0xFFFF))
                top = where(ones, split, top + (split ^ 0xFFFF))
                short = top < 256
                pack(sums, n_sums, taken, short)
                n_sums += popcount(short)
                put(shifts, n_shifts + group, short)
                store(state, _TOP + lane, where(short, top << 8 | 255, top))
                store(state, _CODE + lane, where(short, splat(np.uint16(0)), taken))
            n_shifts += groups
        elif at(actions, step) == FAIR:
            for group in range(groups):
                put(fair, n_fair + group, at(slices, here + group))
            n_fair += groups
        plane += 1
        if row + ROW == len(planes):
            plane, phase = 0, phase + 1 if phase + 1 < period else 0
    return n_sums


@kernel
def _backward(codes: U16, shifts: U32, sums: U16, n_sums: int, pile: U8) -> None:
    n_bytes, index = 0, len(shifts)
    while index:
        for lane in range(len(codes) - GROUP, -1, -GROUP):
            index -= 1
            short, code = at(shifts, index), load(codes, lane)
            pack(pile, n_bytes, code, short)
            n_bytes += popcount(short)
            earlier = unpack(sums, n_sums - n_bytes, short)
            store(codes, lane, where(short, (code >> 8) + earlier, code))


@kernel
def _decode(
    slices: U32,
    groups: int,
    actions: U8,
    period: int,
    planes: I64,
    taps: I64,
    table: U16,
    state: U16,
    fair: ConstU32,
    pile: ConstU8,
    left: int,
) -> int:
    """Returns the bytes left on the pile, which is followed by 32 readable bytes."""
    n_fair = plane = phase = 0
    for step in range(len(actions)):
        row, here = ROW * plane, step * groups
        if at(actions, step) == MODELLED:
            if at(planes, row + END_TAP) > at(planes, row + FIRST_TAP):
                _predict(state, slices, step, phase, groups, planes, plane, taps, table)
            for group in range(groups):
                lane = GROUP * group
                top, code = load(state, _TOP + lane), load(state, _CODE + lane)
                split = mulhi16(top, load(state, _ODDS + MAX_LANES * plane + lane))
                zeros = code > split
                put(slices, here + group, ~zeros)
                code = where(zeros, code + (split ^ 0xFFFF), code)
                top = where(zeros, top + (split ^ 0xFFFF), split)
                short = top < 256
                left -= i64(popcount(short))
                if left < 0:
                    return left
                store(state, _TOP + lane, where(short, top << 8 | 255, top))
                store(
                    state, _CODE + lane, where(short, code << 8 | unpack(pile, left, short), code)
                )
        else:
            stored, fill = (
                at(actions, step) == FAIR,
                np.uint32(-(at(actions, step) == quiet.SKIPPED_ONES)),
            )
            for group in range(groups):
                put(slices, here + group, at(fair, n_fair + group) if stored else fill)
            n_fair += groups * stored
        plane += 1
        if row + ROW == len(planes):
            plane, phase = 0, phase + 1 if phase + 1 < period else 0
    return left


def _prepare(odds: Odds) -> tuple[U16, U16]:
    """The table with room to read past its end, and the state of fresh lanes."""
    table = np.concatenate((odds.table, np.zeros(64, np.uint16)))
    state = aligned(_ODDS + MAX_LANES * odds.width, np.uint16)
    state[_TOP:_CODE] = 0xFFFF
    state[_ODDS:].reshape(odds.width, -1)[:] = table[odds.planes[TABLE::ROW], None]
    return table, state


def encode(slices: ConstU32, lanes: int, odds: Odds, tail: ConstU8) -> list[Piece] | None:
    """A laned body, or None if it would outgrow its input.

    `tail` is the one-stream code of what the lanes leave over; its first bytes ride in them.
    """
    table, state = _prepare(odds)
    groups = lanes // GROUP
    actions, skips = quiet.plan(slices, groups, odds)
    fair = np.empty(groups * np.count_nonzero(actions == FAIR), np.uint32)
    shifts = np.empty(groups * np.count_nonzero(actions == MODELLED), np.uint32)
    sums = np.empty(4 * len(shifts) + len(shifts) // 8 + 4 * lanes, np.uint16)
    model = (actions, odds.period, odds.planes, odds.taps, table)
    n_sums = _forward(slices, groups, *model, state, fair, shifts, sums[:-GROUP])
    if n_sums < 0:
        return None
    codes = state[_CODE : _CODE + lanes]
    codes[: len(tail)] += tail[:lanes]
    pile = np.empty(n_sums + GROUP, np.uint8)
    _backward(codes, shifts, sums, n_sums, pile)
    sizes = bytes([groups]) + varint(len(slices) // groups) + varint(len(tail))
    return [sizes, skips, tail[lanes:], fair.view(np.uint8), pile[:n_sums], codes.view(np.uint8)]


class LanedBody:
    """A laned body of at most `max_bits` bits in elements of `width`, ready to decode."""

    def __init__(self, cursor: Cursor, width: int, max_bits: int) -> None:
        self.lanes = GROUP * cursor.byte()
        if not 0 < self.lanes <= MAX_LANES:
            raise CorruptDataError(f"damaged: {self.lanes} lanes")
        self.steps = cursor.varint("the length of a lane", max_bits // self.lanes)
        if not self.steps or self.steps % width:
            raise CorruptDataError(f"damaged: lanes of {self.steps} bits")
        self._tail_size = cursor.varint("the size of the tail", 1 << 32)
        start = cursor.position
        self._skips = quiet.Skips(cursor, width, self.steps)
        self._tail = cursor.array(max(self._tail_size - self.lanes, 0))
        self._body = cursor.rest()
        self.bits = 8 * (cursor.position - start)

    def decode(self, odds: Odds, slices: U32 | None = None) -> tuple[U32, U8]:
        """The slices, in the given array or a new one, and the tail."""
        groups, actions = self.lanes // GROUP, self._skips.actions(odds)
        slices = np.empty(self.steps * groups, np.uint32) if slices is None else slices
        table, state = _prepare(odds)
        fair_size = 4 * groups * int(np.count_nonzero(actions == FAIR))
        n_bytes = len(self._body) - fair_size - 2 * self.lanes
        if n_bytes >= 0:
            codes = state[_CODE : _CODE + self.lanes]
            codes[:] = self._body[-2 * self.lanes :].view(np.uint16)
            model = (actions, odds.period, odds.planes, odds.taps, table)
            fair, pile = self._body[:fair_size].view(np.uint32), self._body[fair_size:]
            left = _decode(slices, groups, *model, state, fair, pile, n_bytes)
            if left == 0 and codes.max() < 256 and not codes[self._tail_size :].any():
                riders = codes[: self._tail_size].astype(np.uint8)
                return slices, np.concatenate((riders, self._tail))
        raise CorruptDataError("damaged: the lanes do not decode")
