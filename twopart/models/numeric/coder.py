"""The numeric model's part two.

The decoder is one pass. The encoder finds every residual, then every cell, and then codes them
backwards. A residual's *mark* has its token in the low byte. The high byte has at first the clues
from its prediction, and then its cell.

A step is one long chain of dependent operations. So it is cut into short loops over the groups,
which lets the CPU work on several groups at once.
"""

import numpy as np

from twopart.entropy.rans_lanes import (
    PRECISION,
    SLOTS,
    put_bits,
    put_symbol,
    take_bits,
    take_symbol,
)
from twopart.entropy.token_tables import BY_ESCAPE, FILL, TOKENS, gather
from twopart.jit.groups import GROUP, TILE, ints, load_group, look_up_byte, shorts, splat_group
from twopart.jit.kernel import (
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    ConstU8,
    ConstU16,
    Varied,
    inline,
    kernel,
    kernel_for,
)
from twopart.jit.vectors import store, where
from twopart.jit.words import at, own_copy, put
from twopart.models.numeric import step
from twopart.models.numeric.settings import Record, Settings
from twopart.models.numeric.step import Group
from twopart.models.numeric.tokens import (
    ABSENT,
    parts_of,
    signed_residual,
    token_of,
)
from twopart.models.numeric.wavefront import move_tiles, start_rows


@kernel_for("u4", "u8")
def decode(
    settings: Settings,
    masks: U64,
    offsets: I64,
    weights: Varied,
    values: Varied,
    errors: U16,
    tiles: Varied,
    rows: I64,
    steps: int,
    contexts: U8,
    slots: U32,
    entries: U32,
    pile: ConstU16,
    top: int,
    states: U32,
    out: U8,
) -> int:
    """Fill `out` from `states` and the `top` words of `pile`. Returns how many words are left.

    `settings`, `masks`, `offsets`, `weights`, `values`, `errors`, `tiles` and `rows` are a `Pass`
    of so many `steps`. `contexts` and `slots` are from `Tables`, and `entries` is room for a step.
    """
    s = own_copy(settings)
    groups, here, channel = len(states) // GROUP, step.clear(s, values, s.start), 0
    step.clear(s, errors, s.first_error)
    only_context = contexts[0]
    start_rows(s, rows)
    for first_step in range(0, steps, TILE):
        step.with_room(s, errors, here)
        here = step.with_room(s, values, here)
        for row in range(0, TILE * groups, groups):
            own = step.weights_at(s, first_step, channel)
            for index in range(groups):
                group = Group(offsets, s.listed * index, values, errors, here + GROUP * index)
                guess, total = step.predict(s, group, weights, own)
                store(tiles, GROUP * (row + index), guess)
                slot = load_group(states, GROUP * index) & (SLOTS - 1)
                if s.has_scale:
                    flags = splat_group(np.uint16(0))
                    if s.has_own_flags:
                        flags = step.flags_of(s, step.clues_of(s, total))
                    scale, cell = step.scale_and_cell(s, group, flags)
                    store(errors, group.place, scale)
                    slot |= look_up_byte(contexts, cell) << PRECISION
                else:
                    slot |= only_context << PRECISION
                store(entries, GROUP * index, slot)
            gather(slots, entries)
            for index in range(groups):
                lane, mask = GROUP * index, at(masks, first_step * groups + row + index)
                entry = load_group(entries, lane)
                state, top = take_symbol(load_group(states, lane), entry, mask, pile, top)
                store(states, lane, state)
            for index in range(groups):
                lane, mask = GROUP * index, at(masks, first_step * groups + row + index)
                group = Group(offsets, s.listed * index, values, errors, here + lane)
                token = shorts(load_group(entries, lane) >> (2 * PRECISION))
                guess, (high, count) = load_group(tiles, GROUP * row + lane), parts_of(s, token)
                count = ints(where(mask, count, 0))
                raw, state, top = take_bits(load_group(states, lane), count, guess, pile, top)
                store(states, lane, state)
                token, residual = signed_residual(s, mask, token, high, count, raw)
                value = (guess + residual) & s.ones
                stored = where(token != FILL, step.stored_form(s, value), s.fill)
                store(tiles, GROUP * row + lane, stored)
                step.keep_value(s, group, mask, token, guess, value)
                if s.has_scale:
                    step.keep_error(s, group, mask, token, load_group(errors, group.place))
            here += s.stride
            channel = channel + 1 if channel + 1 < s.channels else 0
        move_tiles(s, first_step, rows, tiles, out, True)
    return top


@kernel_for("u4", "u8")
def find_residuals(
    settings: Settings,
    masks: U64,
    offsets: I64,
    weights: Varied,
    values: Varied,
    errors: U16,
    tiles: Varied,
    rows: I64,
    data: ConstU8,
    residuals: Varied,
    marks: U16,
) -> None:
    """Fill `residuals` and `marks` for `data`, with clues in place of cells.

    `settings`, `masks`, `offsets`, `weights`, `values`, `errors`, `tiles` and `rows` are a `Pass`.
    """
    s = own_copy(settings)
    groups, here, channel = max(s.lanes // GROUP, 1), step.clear(s, values, s.start), 0
    start_rows(s, rows)
    for first_step in range(0, len(marks) // (groups * GROUP), TILE):
        here = step.with_room(s, values, here)
        move_tiles(s, first_step, rows, tiles, data, False)
        done = first_step * groups * GROUP
        for row in range(0, TILE * groups, groups):
            own = step.weights_at(s, first_step, channel)
            for index in range(groups):
                lane, mask = GROUP * (row + index), at(masks, first_step * groups + row + index)
                group = Group(offsets, s.listed * index, values, errors, here + GROUP * index)
                guess, total = step.predict(s, group, weights, own)
                stored = load_group(tiles, lane)
                value = step.ordinal(s, stored)
                residual = step.zigzag(s, value - guess)
                token = token_of(s, residual)
                if s.has_fill:
                    token = where(stored != s.fill, token, FILL)
                step.keep_value(s, group, mask, token, guess, value)
                store(residuals, done + lane, residual)
                mark = token | (step.clues_of(s, total) << 8)
                store(marks, done + lane, where(mask, mark, ABSENT))
            here += s.stride
            channel = channel + 1 if channel + 1 < s.channels else 0


@inline
def mark_cells(s: Record, masks: U64, offsets: I64, errors: U16, marks: U16, out: U16) -> None:
    """Give `out` the `marks` of some whole tiles, with cells in place of clues.

    `masks` start at their first step, before which there is no history. `out` may be `marks`.
    """
    groups, here = max(s.lanes // GROUP, 1), step.clear(s, errors, s.first_error)
    for tile in range(0, len(marks) // GROUP, TILE * groups):
        here = step.with_room(s, errors, here)
        for row in range(tile, tile + TILE * groups, groups):
            for index in range(groups):
                mask, mark = at(masks, row + index), load_group(marks, GROUP * (row + index))
                group = Group(offsets, s.listed * index, errors, errors, here + GROUP * index)
                scale, cell = step.scale_and_cell(s, group, step.flags_of(s, mark >> 8))
                step.keep_error(s, group, mask, mark & 255, scale)
                marked = (mark & 255) | (cell << 8)
                store(out, GROUP * (row + index), where((mark & 255) != ABSENT, marked, ABSENT))
            here += s.stride


@kernel
def find_cells(settings: Settings, masks: U64, offsets: I64, errors: U16, marks: U16) -> None:
    """Put cells in all `marks`. `settings`, `masks`, `offsets` and `errors` are their `Pass`'s."""
    mark_cells(own_copy(settings), masks, offsets, errors, marks, marks)


@kernel_for("u4", "u8")
def encode(
    settings: Settings,
    residuals: Varied,
    marks: U16,
    contexts: U8,
    intervals: U32,
    entries: U32,
    states: U32,
    pile: U16,
) -> int:
    """Code `residuals` with their `marks` into `states` and `pile`. Returns the pile's height.

    `settings` is their `Pass`'s. `contexts` and `intervals` are from `Tables`, and `entries` is
    room for the steps of a tile.
    """
    s, top, breadth = own_copy(settings), 0, len(states)
    for first in range(len(marks) - len(entries), -1, -len(entries)):
        for place in range(0, len(entries), GROUP):
            mark = load_group(marks, first + place)
            store(entries, place, look_up_byte(contexts, mark >> 8) * TOKENS + ints(mark & 255))
        gather(intervals, entries)
        for row in range(len(entries) - breadth, -1, -breadth):
            for lane in range(breadth - GROUP, -1, -GROUP):
                token = load_group(marks, first + row + lane) & 255
                residual = load_group(residuals, first + row + lane)
                is_regular = load_group(entries, row + lane) < BY_ESCAPE
                count = where(token != ABSENT, where(is_regular, parts_of(s, token)[1], s.width), 0)
                raw = where(is_regular, residual >> 1, residual)
                state, top = put_bits(load_group(states, lane), raw, ints(count), pile, top)
                store(states, lane, state)
            for lane in range(breadth - GROUP, -1, -GROUP):
                entry, state = load_group(entries, row + lane), load_group(states, lane)
                present = load_group(marks, first + row + lane) != ABSENT
                state, top = put_symbol(state, entry, present, pile, top)
                store(states, lane, state)
    return top


@kernel
def count(marks: U16, counts: I32, by_cell: I32, by_token: I32) -> None:
    """Count the `marks` in `counts`, which has a row of tokens for each cell.

    `by_cell` gets the sum of each row. `by_token`, which starts as zeros, gets that of each column.
    """
    for index in range(len(counts)):
        put(counts, index, 0)
    for index in range(len(marks)):
        put(counts, at(marks, index), at(counts, at(marks, index)) + 1)
    counts[ABSENT] = 0
    for cell in range(len(by_cell)):
        total = 0
        for token in range(TOKENS):
            total += at(counts, TOKENS * cell + token)
            put(by_token, token, at(by_token, token) + at(counts, TOKENS * cell + token))
        by_cell[cell] = total
