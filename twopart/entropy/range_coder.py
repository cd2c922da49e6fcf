"""The exact coder: one integer arithmetic code, within 2 bits of the ideal length.

The code is a binary fraction inside an interval [low, low + span) that each symbol narrows. Only a
64-bit window of `low` is live; whole bytes leave it whenever span < 2⁵⁶. A probability is a
fraction of 2⁶⁴, so a step loses under 2⁻⁵⁶/p of its interval to rounding.

Kernels carry the state in a tuple, which stays in registers. `Writer` and `Reader` keep it between
kernels.
"""

from collections.abc import Callable

import numpy as np

from twopart.errors import CorruptDataError
from twopart.jit.kernel import U8, U64, ConstU8, Word, brief_kernel, inline
from twopart.jit.words import (
    ONE,
    ONES,
    ZERO,
    byteswap,
    choose,
    funnel,
    i64,
    leading_zeros,
    load_word,
    mulhi,
    store_word,
    u64,
)

Writing = tuple[Word, Word, Word, int]
"""low, span, the last 8 bytes to leave the window, and how many have left."""
Reading = tuple[Word, Word, int]
"""code − low, span, and how many bytes have left the window."""

HALF = u64(1 << 63)
WINDOW = 8
"""Bytes in the window. A writer's buffer starts with this many zeros, for the first stores."""
FULL_SPAN = (1 << 64) - 1


@inline
def resume_writing(state: U64) -> Writing:
    """The coder that `pause_writing` saved."""
    return state[0], state[1], state[2], i64(state[3])


@inline
def pause_writing(state: U64, coder: Writing) -> None:
    """Save the coder between kernels."""
    state[0], state[1], state[2], state[3] = coder


@inline
def put_interval(coder: Writing, out: U8, start: Word, width: Word) -> Writing:
    """Narrow to [low + start, low + start + width). Needs width ≥ 1, and 8 bytes of room."""
    low, _, recent, position = coder
    low += start
    carried = recent + u64(low < start)
    if carried < recent:  # The carry ran through 8 bytes of ones.
        place = position - 1
        while out[place] == 255:
            out[place] = 0
            place -= 1
        out[place] += 1
    store_word(out, position, byteswap(carried))
    shift = leading_zeros(width) & 56
    return low << shift, width << shift, funnel(carried, low, shift), position + (shift >> 3)


@inline
def has_room(coder: Writing, out: U8) -> bool:
    """For one more symbol."""
    return coder[3] + 3 * WINDOW <= len(out)


@inline
def put_likely(coder: Writing, out: U8, start: Word, width: Word) -> Writing:
    """`put_interval`, faster where few symbols move a byte out of the window."""
    low, _, recent, position = coder
    if width >> 56 and recent != ONES:
        return low + start, width, recent + u64(low + start < start), position
    return put_interval(coder, out, start, width)


@inline
def _split(span: Word, p_one: Word) -> Word:
    """Where a one's part of the interval ends. Each side keeps at least 1, whatever `p_one` is."""
    return mulhi(span - ONE, p_one) + ONE


@inline
def _side(bit: bool, split: Word, span: Word) -> tuple[Word, Word]:
    """The start and width of a bit's part. A one takes the bottom of the interval."""
    return choose(bit, ZERO, split), choose(bit, split, span - split)


@inline
def put_bit(coder: Writing, out: U8, bit: bool, p_one: Word) -> Writing:
    """Code a bit that is a one with probability `p_one` / 2⁶⁴."""
    start, width = _side(bit, _split(coder[1], p_one), coder[1])
    return put_likely(coder, out, start, width)


@inline
def resume_reading(state: U64) -> Reading:
    """The coder that `pause_reading` saved."""
    return state[0], state[1], i64(state[2])


@inline
def pause_reading(state: U64, coder: Reading) -> None:
    """Save the coder between kernels."""
    state[0], state[1], state[2] = coder


@inline
def take_interval(coder: Reading, data: ConstU8, start: Word, width: Word) -> Reading:
    """Mirror of `put_interval`. `data` ends in 8 zeros, which are read again past its end."""
    code, _, position = coder
    following = byteswap(load_word(data, min(position + WINDOW, len(data) - WINDOW)))
    shift = leading_zeros(width) & 56
    return funnel(code - start, following, shift), width << shift, position + (shift >> 3)


@inline
def take_bit(coder: Reading, data: ConstU8, p_one: Word) -> tuple[Reading, bool]:
    """Decode a bit that is a one with probability `p_one` / 2⁶⁴."""
    code, span, _ = coder
    split = _split(span, p_one)
    bit = code < split
    start, width = _side(bit, split, span)
    if width >> 56:
        return (code - start, width, coder[2]), bit
    return take_interval(coder, data, start, width), bit


@inline
def take_guessed_bit(
    coder: Reading, data: ConstU8, p_one: Word, guess: Word
) -> tuple[Reading, Word]:
    """`take_bit`, for a bit that is usually `guess`. The CPU then goes on before it is sure."""
    code, span, position = coder
    split = _split(span, p_one)
    start, width = _side(guess != ZERO, split, span)
    if code - start < width and width >> 56:
        return (code - start, width, position), guess
    bit = code < split
    start, width = _side(bit, split, span)
    return take_interval(coder, data, start, width), u64(bit)


@inline
def _ending(low: Word, span: Word) -> tuple[Word, int]:
    """What to add to `low`, and how many bits of the window to keep, to end the code.

    These are the fewest bits all of whose continuations lie in the interval, so the code decodes
    whatever follows it. Such a block is over a quarter of the span: hence the 2 bits.
    """
    if low == ZERO and span == ONES:  # Nothing has been coded.
        return ZERO, 0
    block = HALF >> leading_zeros(span)
    if ((ZERO - low) & (block - ONE)) > span - block:
        block >>= 1
    return (ZERO - low) & (block - ONE), leading_zeros(block) + 1


@inline
def end_writing(coder: Writing, out: U8) -> int:
    """End the code; returns the bit of `out[WINDOW:]` where it ends. Needs 16 bytes of room."""
    offset, kept = _ending(coder[0], coder[1])
    low, _, _, position = put_interval(coder, out, offset, ONES)
    store_word(out, position + WINDOW, byteswap(low))
    return 8 * position + kept


@inline
def end_reading(coder: Reading, data: ConstU8) -> int:
    """The bit of `data` where the code ends, or -1 if no encoder would end it so."""
    code, span, position = coder
    window = byteswap(load_word(data, min(position, len(data) - WINDOW)))
    offset, kept = _ending(window - code, span)
    return -1 if leading_zeros(code - offset) < kept else 8 * position + kept


@brief_kernel
def _end_writing(state: U64, out: U8) -> int:
    """`end_writing` for the `state` and `out` of a `Writer`."""
    return end_writing(resume_writing(state), out)


@brief_kernel
def _end_reading(state: U64, data: ConstU8) -> int:
    """`end_reading` for the `state` and `data` of a `Reader`."""
    return end_reading(resume_reading(state), data)


def _span_after(prefix_bits: int) -> int:
    return 1 << (64 - prefix_bits) if prefix_bits else FULL_SPAN


class Writer:
    """A code being written. It may start with a literal prefix of up to 32 bits."""

    def __init__(self, prefix: int = 0, prefix_bits: int = 0) -> None:
        whole, loose = divmod(prefix_bits, 8)
        low = (prefix % (1 << loose)) << (64 - loose)
        self.state = np.array([low, _span_after(loose), prefix >> loose, whole], np.uint64)
        self.out = np.zeros(64, np.uint8)
        self._drained = 0

    def room(self, n_bytes: int) -> U8:
        """The buffer for a kernel that will write at most `n_bytes` more."""
        used = int(self.state[3]) + WINDOW
        if used + n_bytes + WINDOW > len(self.out):
            grown = np.empty(2 * used + n_bytes + WINDOW, np.uint8)
            grown[:used] = self.out[:used]
            self.out = grown
        return self.out

    @property
    def bits(self) -> int:
        """Whole bits decided so far."""
        _, span, _, position = self.state.tolist()
        return int(8 * (self._drained + position) + 64 - span.bit_length())

    def _settled(self) -> int:
        """The number of leading bytes in the buffer that no carry can change any more."""
        end = max(int(self.state[3]) - WINDOW, 0)
        while end and self.out[WINDOW + end - 1] == 255:
            end -= 1
        return max(end - 1, 0)

    def checkpoint(self) -> Callable[[], None]:
        """A function that takes the code back to where it is now."""
        open_bytes = slice(self._settled(), WINDOW + int(self.state[3]))
        state, saved = self.state.copy(), self.out[open_bytes].copy()

        def undo() -> None:
            self.state[:], self.out[open_bytes] = state, saved

        return undo

    def drain(self) -> bytes:
        """Take the bytes that no carry can reach any more."""
        position = int(self.state[3])
        held = self.out[WINDOW : WINDOW + position]
        settled = held[: self._settled()].tobytes()
        held[: position - len(settled)] = held[len(settled) :]
        self.state[3] = position - len(settled)
        self._drained += len(settled)
        return settled

    def finish(self) -> tuple[U8, int]:
        """The bytes not yet drained, zero-padded, and the length of the whole code in bits."""
        out = self.room(WINDOW)
        end = _end_writing(self.state, out)
        return out[WINDOW : WINDOW + (end + 7) // 8], 8 * self._drained + end


class Reader:
    """A code being read from the start of `data`. Anything may follow it."""

    def __init__(self, data: ConstU8, prefix_bits: int = 0) -> None:
        self._dropped = 0
        self._load(data)
        whole, loose = divmod(prefix_bits, 8)
        start = int.from_bytes(self.data[: whole + WINDOW].tobytes())
        self.prefix, code = divmod(start, 1 << (64 - loose))
        self.state = np.array([code, _span_after(loose), whole], np.uint64)

    def _load(self, data: ConstU8) -> None:
        self.size = len(data)
        self.data = padded(data)

    @property
    def bits(self) -> int:
        """Whole bits decided so far."""
        _, span, position = self.state.tolist()
        return int(8 * (self._dropped + position) + 64 - span.bit_length())

    @property
    def unread(self) -> int:
        return self.size - int(self.state[2])

    def feed(self, more: ConstU8) -> None:
        """Append input and forget what has been read."""
        position = int(self.state[2])
        self._load(np.concatenate((self.data[position : self.size], more)))
        self._dropped += position
        self.state[2] = 0

    def finish(self) -> int:
        """The length in bits of the code just read."""
        end = _end_reading(self.state, self.data)
        if not 0 <= end <= 8 * self.size:
            raise CorruptDataError(
                "damaged or truncated: the arithmetic code does not end properly"
            )
        return 8 * self._dropped + end

    def finish_last(self) -> int:
        """As `finish`, for a code that only its padding may follow."""
        length = self.finish()
        if (length + 7) // 8 < self._dropped + self.size:
            raise CorruptDataError("damaged: bytes are left over after the arithmetic code")
        return length


_PADDING = np.zeros(2 * WINDOW, np.uint8)


def padded(data: ConstU8) -> U8:
    """A copy of `data` as `take_interval` needs it."""
    return np.concatenate((data, _PADDING))
