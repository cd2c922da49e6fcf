"""A quick look for repeats, at minimizers: places that equal content would both have chosen."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twopart.encoder import constants
from twopart.encoder.detect.strips import strips_of
from twopart.encoder.sampling import spot
from twopart.jit.kernel import F64, I32, I64, U64, ConstU8, Word, brief_kernel, inline, kernel
from twopart.jit.logarithm import log2
from twopart.jit.vectors import load, load_words, maximum, splat, store
from twopart.jit.words import (
    GOLDEN,
    ONE,
    ONES,
    ZERO,
    at,
    i64,
    leading_zeros,
    load_word,
    popcount,
    put,
    u64,
)

_SIDE = 512
"""A match is followed this far each way."""
_LINE_BITS = 16
_RATE_PROBES = 2048
"""Bytes that are compared, to learn how many are novel."""
_FEWEST_ANCHORS = 1024
_BYTES_AN_ANCHOR = 64
"""The least. Each costs a look-up, which is most of the time on a small input."""


@inline
def _novel(data: ConstU8, place: int, near: int, far: int) -> Word:
    """A mask of the 64 bytes from `place` that differ from those both `near` and `far` before."""
    line = load(data, place)
    return (line != load(data, max(place - near, 0))) & (line != load(data, max(place - far, 0)))


@inline
def _follow(data: ConstU8, here: int, distance: int, near: int, far: int) -> tuple[int, int]:
    """The novel bytes in a match, and about how far it runs on."""
    count = length = 0
    for place in range(here, min(here + _SIDE, len(data) - 63), 64):
        unlike = load(data, place) != load(data, place - distance)
        count += popcount(_novel(data, place, near, far) & (unlike - ONE) & ~unlike)
        if unlike:
            break
        length += 64
    for place in range(here - 64, max(here - _SIDE, distance) - 1, -64):
        unlike = load(data, place) != load(data, place - distance)
        count += popcount(_novel(data, place, near, far) & ~(ONES >> leading_zeros(unlike | ONE)))
        if unlike:
            break
    return count, length


@kernel
def _value_matches(
    data: ConstU8,
    first: int,
    anchors: I64,
    rate: float,
    near: int,
    far: int,
    most: float,
    found: I64,
    shares: F64,
) -> int:
    """List the `anchors` of `data` that have a match, and give `shares` what each would save.

    `found` gets the place, distance and length of each. The code that they replace takes `rate`
    bits a byte from `first` on. It spends them all, at `most` so many on each, on the bytes that
    differ from those `near` and `far` before. Returns the number of matches.
    """
    start, count, differ = first + max(near, far), 0, 0
    probes = min(len(data) - start, _RATE_PROBES)
    for probe in range(probes):
        place = start + spot(probe, probes, len(data) - start)
        differ += (at(data, place) != at(data, place - near)) & (
            at(data, place) != at(data, place - far)
        )
    novel_bits = min(rate * (max(probes, 0) + 1) / (differ + 1), most)
    for anchor in range(0, len(anchors), 2):
        place, distance = anchors[anchor], anchors[anchor + 1]
        if distance:
            novel, length = _follow(data, place, distance, near, far)
            naming = log2(np.float32(distance)) + constants.MATCH_BITS
            found[3 * count], found[3 * count + 1], found[3 * count + 2] = place, distance, length
            saved = 1 - naming / (novel * novel_bits + 1e-9)
            shares[count], count = saved * (saved > 0), count + 1
    return count


@brief_kernel
def _add_shares(matches: I64, shares: F64, further_than: int, least: float) -> float:
    """Of the `matches` from `further_than` so far back, whose `shares` are at `least` so much."""
    total = 0.0
    for index in range(len(shares)):
        is_counted = (at(matches, 3 * index + 1) > further_than) & (at(shares, index) >= least)
        total += at(shares, index) * is_counted
    return total


@kernel
def _probe(
    data: ConstU8, key: int, lines: int, thinning: int, lanes: U64, seen: I32, anchors: I64
) -> int:
    """Pick anchors in `data`, and match each with the latest that has the same `key` bytes.

    Each stretch of so many `lines` of 64 bytes gives eight, the places with the greatest hash.
    Only one stretch in `thinning` is looked at.
    `anchors` gets (place, distance or 0) for each that is not in a run.
    `seen` is an empty hash table, and `lanes` is room for a vector. Returns the number of anchors.
    """
    factor, count, n_lines = GOLDEN << (64 - 8 * key), 0, (len(data) - 16) >> 6
    for first in range(0, n_lines, lines):
        if i64((u64(first) * GOLDEN * GOLDEN * u64(first)) >> 40) % thinning:
            continue
        best = splat(ZERO)
        for line in range(first, min(first + lines, n_lines)):
            hashes = load_words(data, 64 * line) * factor
            for offset in range(1, 8):
                hashes = maximum(hashes, load_words(data, 64 * line + offset) * factor)
            best = maximum(best, (hashes & (ONES << _LINE_BITS)) | (line - first))
        store(lanes, 0, best)
        for lane in range(8):
            here = 64 * (first + (i64(at(lanes, lane)) & ((1 << _LINE_BITS) - 1))) + 8 * lane
            for _ in range(7):
                here += ((load_word(data, here) * factor) ^ at(lanes, lane)) >> _LINE_BITS != ZERO
            word = load_word(data, here)
            if word == load_word(data, here + 8):
                continue
            mixed = word * factor
            slot = i64(((mixed ^ (mixed >> 40)) * GOLDEN) >> 40) & (len(seen) - 1)
            other = i64(at(seen, slot))
            put(seen, slot, here)
            # The anchors of one stretch come in no order.
            matches = other > 0 and load_word(data, other) * factor == mixed
            put(anchors, 2 * count, max(here, other) if matches else here)
            put(anchors, 2 * count + 1, abs(here - other) if matches else 0)
            count += 1
    return count


class Repeats(NamedTuple):
    """The anchors of `data` from `first` on."""

    data: ConstU8
    first: int
    anchors: I64
    """A row (place, distance) for each. The distance is 0 if it has no match."""

    @classmethod
    def of(cls, data: ConstU8, key: int = 8, thinning: int = 1) -> "Repeats":
        """`thinning` divides the time taken, and also the share of repeats that are seen."""
        lines = -(-len(data) // (8 * (constants.ANCHORS + (len(data) >> 11)))) or 1
        lines = max(lines, min(_BYTES_AN_ANCHOR // 8, len(data) // (8 * _FEWEST_ANCHORS)))
        room = len(data) // (8 * lines) + 8
        anchors, seen = np.empty(2 * room, np.int64), np.zeros(2 << room.bit_length(), np.int32)
        count = _probe(data, key, lines, thinning, np.empty(8, np.uint64), seen, anchors)
        return cls(data, 0, anchors[: 2 * count].reshape(-1, 2))

    def between(self, first: int, stop: int) -> "Repeats":
        """The anchors from `first` to `stop`. Their matches may copy from before `first`."""
        places = self.anchors[:, 0]
        return Repeats(self.data[:stop], first, self.anchors[(places >= first) & (places < stop)])

    def savings(self, rate: float, near: int = 1, far: int = 0, most: float = np.inf) -> "Savings":
        """Against a code of `rate` bits a byte, which sees the bytes `near` and `far` before each.

        Such a code is taken to spend all its bits on the bytes that differ from both, at `most` so
        many on each.
        """
        found, shares = np.empty(3 * len(self.anchors), np.int64), np.empty(len(self.anchors))
        given = self.data, self.first, self.anchors.ravel(), rate, near, far or near, most
        count = _value_matches(*given, found, shares)
        return Savings(found[: 3 * count], shares[:count], max(len(self.anchors), 1))

    def copied(self) -> float:
        """About the share of the data that repeats exactly, for a whole block at a time."""
        if not self.savings(8).matches[2::3].max(initial=0) >= _SIDE:
            return 0.0
        matched = self.anchors[self.anchors[:, 1] > 0]
        some = matched[:: len(matched) // 32 + 1].tolist()
        common, exact = self.common_distance(constants.BLOCK_BYTES, 0), 0
        for place, distance in some:  # In sparse data a chance match can hide the true one.
            stop = min(place + constants.BLOCK_BYTES, len(self.data))
            exact += self.is_copy(place, stop, distance) or self.is_copy(place, stop, common)
        return exact / max(len(some), 1) * len(matched) / max(len(self.anchors), 1)

    def is_copy(self, first: int, stop: int, distance: int) -> bool:
        earlier = self.data[first - distance : stop - distance]
        return 0 < distance <= first and bool((self.data[first:stop] == earlier).all())

    def spans(self, place: int) -> bool:
        """Whether one match runs for a block on each side of `place`."""
        first, stop = (
            place - constants.BLOCK_BYTES,
            min(place + constants.BLOCK_BYTES, len(self.data)),
        )
        distances = np.unique(self.between(first, stop).anchors[:, 1])[-4:].tolist()
        return any(self.is_copy(first, stop, distance) for distance in distances)

    def common_distance(self, least: int, share: float = 0.25) -> int:
        """The commonest distance of `least` or more, if it has this `share` of those; else 0."""
        far = self.anchors[self.anchors[:, 1] >= max(least, 1), 1]
        distances, counts = np.unique(far, return_counts=True)
        is_common = len(far) and counts.max() >= max(constants.SIGNIFICANT, share * len(far))
        return int(distances[counts.argmax()]) if is_common else 0


class Savings(NamedTuple):
    """An entry for each anchor that has a match."""

    matches: I64
    """The place, distance and length of each. A length is counted only up to _SIDE."""
    shares: F64
    """For each match, the share of its bytes' cost that coding it as a match would save."""
    n_anchors: int

    @property
    def sources(self) -> I64:
        """Where each match copies from."""
        return self.matches[::3] - self.matches[1::3]

    def among(self, chosen: NDArray[np.bool_]) -> "Savings":
        return self._replace(shares=self.shares * chosen)

    def total(self, further_than: int = 0, least: float = 0.0) -> float:
        """The share of the code saved by those from so far back that save at `least` so much."""
        seen = _add_shares(self.matches, self.shares, further_than, least) / self.n_anchors
        # A place that is an anchor in one copy is one in the other only about half the time.
        return seen * (2 - seen)


def novelty(data: ConstU8) -> float:
    """The share of bytes that differ from the one before."""
    strips = strips_of(data)
    return (int(np.count_nonzero(strips[:, 1:] != strips[:, :-1])) + 1) / (strips.size + 1)


def long_runs(data: ConstU8) -> tuple[float, float]:
    """About how many runs of 64 bytes or more there are, and the share of the data in them."""
    lines = data[: len(data) // 64 * 64].view(np.uint64).reshape(-1, 8)
    step = (len(lines) // constants.ANCHORS) | 1
    before, now = ((some == some[:, :1]).all(axis=1) for some in (lines[:-1:step], lines[1::step]))
    return step * (np.count_nonzero(now & ~before) + 1.0), np.count_nonzero(now) / max(len(now), 1)
