"""Finds LZ77 matches greedily, taking each only if it costs less than the literals it replaces."""

from typing import NamedTuple

import numpy as np

from twopart.encoder import constants
from twopart.encoder.layout import bytes_to_next
from twopart.encoder.plan import Step, Trial, applied
from twopart.encoder.price import MATERIAL
from twopart.jit.kernel import I32, I64, ConstU8, inline, kernel
from twopart.jit.words import GOLDEN, at, i64, leading_zeros, load_word, put, trailing_zeros
from twopart.stream import Stream
from twopart.transforms.lz import LZ, REPEAT_CODES, SHORTEST, Matches, Parse

_NS_A_MATCH = 150.0
"""Reading and copying an LZ match; most of it is its three numbers in part one."""
_PATIENCE = 7
"""The match finder's step grows by one for each 2⁷ bytes without a match."""
_LONG_KEY = 40
"""The bytes that the longer of the two hashes spans."""


@inline
def _common(data: ConstU8, here: int, distance: int) -> int:
    """How many bytes from `here` on equal those `distance` earlier."""
    end = here
    while end + 8 <= len(data):
        unlike = load_word(data, end) ^ load_word(data, end - distance)
        if unlike:
            return end - here + i64(trailing_zeros(unlike) >> 3)
        end += 8
    while end < len(data) and at(data, end) == at(data, end - distance):
        end += 1
    return end - here


@inline
def _short_slot(data: ConstU8, here: int, key: int, seen: I32) -> int:
    """The hash of the `key` bytes at `here`."""
    return i64(((load_word(data, here) << (64 - 8 * key)) * GOLDEN) >> 40) & (len(seen) - 1)


@inline
def _enter(data: ConstU8, here: int, key: int, seen: I32) -> tuple[int, int]:
    """Note `here` under a short and a long hash. Returns the distances to the places they held."""
    word, last = load_word(data, here), len(data) - 8
    long = (word * GOLDEN) ^ load_word(data, min(here + 12, last))
    long = (long * GOLDEN) ^ load_word(data, min(here + _LONG_KEY - 8, last))
    short = _short_slot(data, here, key, seen)
    slot = i64((long * GOLDEN) >> 40) & (len(seen) - 1)
    distances = here - at(seen, short), here - at(seen, slot)
    put(seen, short, here)
    put(seen, slot, here)
    return distances


@kernel
def _find(
    data: ConstU8,
    oldest: int,
    start: int,
    novel_bits: float,
    run_bits: float,
    cycle: int,
    stride: int,
    seen: I32,
    found: I64,
) -> int:
    """List in `found` (literal length, length, offset code) for the matches in `data` from `start`.

    They may reach back to `oldest`, are sought every `stride` bytes, and have lengths that are
    multiples of `cycle`. A literal is taken to cost `run_bits` if it equals the byte before, else
    `novel_bits`. `seen` is an empty hash table. Returns the number of matches.
    """
    key = int(min(max(3 * constants.MATCH_BITS / novel_bits, SHORTEST), 8))
    step = stride if stride > 1 else 3
    for place in range(oldest + (start - oldest) % step, min(start, len(data) - 8), step):
        _enter(data, place, key, seen)
    count, done, here, latest, earlier, passed = 0, start, start, 1, 1, 0
    while here + 8 <= len(data) and 3 * count < len(found):
        short, long = _enter(data, here, key, seen)
        best, best_distance, best_first, best_end, longest = 0.0, 0, 0, 0, 0
        for distance in (latest, earlier, short, long):
            ahead = _common(data, here, distance) if 0 < distance <= here else 0
            if ahead < 2 or distance == best_distance:
                continue
            first, floor = here, max(done, distance, min(passed, here))
            while first > floor and at(data, first - 1) == at(data, first - 1 - distance):
                first -= 1
            length, longest = here + ahead - first, max(longest, ahead)
            length -= length % cycle if cycle > 1 and here + ahead < len(data) else 0
            is_known = (distance == latest) | (distance == earlier)
            naming = constants.MATCH_BITS + (0 if is_known else 66 - leading_zeros(distance))
            if length < SHORTEST or length * novel_bits - naming <= best:
                continue
            novel = 0
            for place in range(first, first + length):
                novel += at(data, place) != at(data, place - 1)
            worth = novel * novel_bits + (length - novel) * run_bits - naming
            if worth > best:
                best, best_distance, best_first, best_end = worth, distance, first, first + length
        if not best_distance:
            # Steps lengthen where nothing matches. A match that is stepped into is followed back.
            step = stride * (1 + min((here - done) >> _PATIENCE, 15 // stride))
            for place in range(here + stride, min(here + step, len(data) - 8), stride):
                put(seen, _short_slot(data, place, key, seen), place)
            # A long match that does not pay is a run. Following later ones back over it is slow.
            passed = here + longest - _LONG_KEY if longest > _LONG_KEY else passed
            here += max(step, (longest - 8) // stride * stride)
            continue
        code = 1 if best_distance == earlier else best_distance - 1 + REPEAT_CODES
        found[3 * count], found[3 * count + 1] = best_first - done, best_end - best_first
        found[3 * count + 2] = 0 if best_distance == latest else code
        if best_distance != latest:
            latest, earlier = best_distance, latest
        count, done, here = count + 1, best_end, max(best_end, here + 1)
        here += (start - here) % stride
    return count


class Terms(NamedTuple):
    """As `_find` takes them."""

    oldest: int
    novel_bits: float
    run_bits: float
    cycle: int
    stride: int


def fit_matches(
    frame: ConstU8, terms: Terms, first: int, stream: Stream, trial: Trial
) -> Step | None:
    """For the stream that ends `frame`. Bytes before `first` in the file stay literals."""
    oldest, novel_bits, run_bits, cycle, stride = terms
    found = np.empty(3 * (stream.length // (2 * SHORTEST) + 1), np.int64)
    seen = np.zeros(1 << min((len(frame) - oldest).bit_length() + 1, 22), np.int32)
    head = bytes_to_next(trial.start, first, stride)
    start = len(frame) - stream.length + head
    count = _find(frame, oldest, start, novel_bits, run_bits, cycle, stride, seen, found)
    if found[1 : 3 * count : 3].sum() <= MATERIAL * stream.length:
        return None
    found[0] += head
    parse = Parse(Matches(*found[: 3 * count].reshape(-1, 3).T.copy()), stream.length)
    time = _NS_A_MATCH * count / stream.length
    step = applied(LZ(), time, stream, trial, lambda *_: parse)
    assert step
    # Unlike other side information, matches grow in number with the data.
    return step._replace(cost=step.cost._replace(bits=step.cost.bits * trial.scale), again=None)
