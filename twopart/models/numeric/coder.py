"""The numeric model's part two.

The decoder is one pass. The encoder finds every residual in a pass that mirrors it, and then codes
them backwards. Between the two, a residual's *mark* is its cell over its token.

A step is one long chain of dependent operations. So it is cut into short loops over the groups,
which lets the CPU work on several groups at once.
"""

from twopart.entropy.rans_lanes import (
    PRECISION,
    SLOTS,
    put_bits,
    put_symbol,
    take_bits,
    take_symbol,
)
from twopart.jit.groups import GROUP, TILE, cast, ints, load_group, look_up_byte, shorts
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
)
from twopart.jit.vectors import store, where
from twopart.jit.words import at, own_copy, put
from twopart.models.numeric import step
from twopart.models.numeric.settings import Settings
from twopart.models.numeric.tokens import ABSENT, ESCAPE, FILL, TOKENS, parts_of, token_of
from twopart.models.numeric.wavefront import move_tiles, start_rows

BY_ESCAPE = 1 << 31
"""In the encoder's table, for a token that has no slots of its own."""


@inline
def _gather(table: U32, entries: U32) -> None:
    """Replace each index by its entry. Through memory, this leaves the vector units free."""
    for first in range(0, len(entries), GROUP):
        for lane in range(first, first + GROUP):
            put(entries, lane, at(table, at(entries, lane)))


@kernel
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
    groups, here, channel = len(states) // GROUP, step.clear(s, values, errors), 0
    start_rows(s, rows)
    for first_step in range(0, steps, TILE):
        here = step.with_room(s, values, errors, here)
        for row in range(0, TILE * groups, groups):
            own = (channel + s.channels * (first_step < s.opening)) * s.listed
            for group in range(groups):
                lane, first, place = GROUP * group, s.listed * group, here + GROUP * group
                scale, flags = step.scale_and_flags(s, offsets, first, errors, place)
                total = step.weighted_sum(s, offsets, first, weights, own, values, place)
                if s.has_own_flags:
                    flags |= step.own_flags(s, total)
                context = look_up_byte(contexts, step.cell_of(s, scale, flags))
                store(
                    entries, lane, (context << PRECISION) | (load_group(states, lane) & (SLOTS - 1))
                )
                store(errors, place, scale)
                store(
                    tiles,
                    GROUP * row + lane,
                    step.prediction(s, offsets, first, values, place, total),
                )
            _gather(slots, entries)
            for group in range(groups):
                entry, state = load_group(entries, GROUP * group), load_group(states, GROUP * group)
                mask, width = (
                    at(masks, first_step * groups + row + group),
                    (entry >> PRECISION) & (SLOTS - 1),
                )
                state, top = take_symbol(state, width, entry & (SLOTS - 1), mask, pile, top)
                store(states, GROUP * group, state)
            for group in range(groups):
                lane, first, place = GROUP * group, s.listed * group, here + GROUP * group
                mask, guess = (
                    at(masks, first_step * groups + row + group),
                    load_group(tiles, GROUP * row + lane),
                )
                token = shorts(load_group(entries, lane) >> (2 * PRECISION))
                high, count = parts_of(s, token)
                count = ints(where(mask, count, 0))
                raw, state, top = take_bits(load_group(states, lane), count, guess, pile, top)
                store(states, lane, state)
                magnitude = (cast(high, raw) << cast(count, raw)) | raw
                escaped = mask & ~(token != ESCAPE)
                negative = token & 1 > 0
                if escaped:
                    magnitude = where(escaped, raw >> 1, magnitude)
                    negative &= ~escaped | (raw & 1 > 0)
                    token = where(escaped, token_of(s, raw), token)
                value = (guess + where(negative, magnitude ^ -1, magnitude)) & s.ones
                stored = where(token != FILL, step.stored_form(s, value), s.fill)
                store(tiles, GROUP * row + lane, stored)
                error = step.error_of(s, load_group(errors, place), token)
                step.remember(
                    s, offsets, first, values, errors, place, mask, token, guess, value, error
                )
            here += s.stride
            channel = channel + 1 if channel + 1 < s.channels else 0
        move_tiles(s, first_step, rows, tiles, out, True)
    return top


@kernel
def find_residuals(
    settings: Settings,
    masks: U64,
    offsets: I64,
    weights: Varied,
    values: Varied,
    errors: U16,
    tiles: Varied,
    rows: I64,
    begin: int,
    end: int,
    data: ConstU8,
    residuals: Varied,
    marks: U16,
) -> None:
    """Fill `residuals` and `marks` for the steps of `data` that come before `end`, as many as fit.

    `settings`, `masks`, `offsets`, `weights`, `values`, `errors`, `tiles` and `rows` are a `Pass`.
    It starts, with no history, at step `begin`.
    """
    s = own_copy(settings)
    groups, here = max(s.lanes // GROUP, 1), step.clear(s, values, errors)
    channel = begin % s.channels
    start_rows(s, rows)
    for first_step in range(begin, end, TILE):
        here = step.with_room(s, values, errors, here)
        move_tiles(s, first_step, rows, tiles, data, False)
        done = max(len(marks) - (end - first_step) * groups * GROUP, 0)
        for row in range(0, TILE * groups, groups):
            own = (channel + s.channels * (first_step < s.opening)) * s.listed
            for group in range(groups):
                lane, first, place = GROUP * (row + group), s.listed * group, here + GROUP * group
                total = step.weighted_sum(s, offsets, first, weights, own, values, place)
                guess = step.prediction(s, offsets, first, values, place, total)
                stored = load_group(tiles, lane)
                value = step.ordinal(s, stored)
                residual = step.zigzag(s, value - guess)
                token = token_of(s, residual)
                if s.has_fill:
                    token = where(stored != s.fill, token, FILL)
                scale, flags = step.scale_and_flags(s, offsets, first, errors, place)
                if s.has_own_flags:
                    flags |= step.own_flags(s, total)
                mask = at(masks, first_step * groups + row + group)
                store(residuals, done + lane, residual)
                mark = (step.cell_of(s, scale, flags) << 8) | token
                store(marks, done + lane, where(mask, mark, ABSENT))
                error = step.error_of(s, scale, token)
                step.remember(
                    s, offsets, first, values, errors, place, mask, token, guess, value, error
                )
            here += s.stride
            channel = channel + 1 if channel + 1 < s.channels else 0


@kernel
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
        _gather(intervals, entries)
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
                entry, present = (
                    load_group(entries, row + lane),
                    load_group(marks, first + row + lane) != ABSENT,
                )
                start, width = entry & (SLOTS - 1), (entry >> PRECISION) & (SLOTS - 1)
                state, top = put_symbol(load_group(states, lane), start, width, present, pile, top)
                store(states, lane, state)
    return top


@kernel
def count(marks: U16, counts: I32, by_cell: I32, by_token: I32) -> None:
    """Count the `marks` in `counts`, which has a row for each cell. Then add that up `by_cell` and
    `by_token`, which starts as zeros."""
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
