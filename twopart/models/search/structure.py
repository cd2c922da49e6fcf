"""Guesses at how plain bytes are laid out: element width, alignment, order, rows and periods.

All come from one measurement: how many bits differ between the data and itself some lag earlier.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twopart.entropy import bitstring
from twopart.entropy.bitstring import LEAD, order_of
from twopart.jit.kernel import F64, I64, U64, ConstU8, kernel
from twopart.jit.words import at, funnel, popcount, put
from twopart.models.hint import Hint
from twopart.models.search.neighbours import Geometry
from twopart.transforms.predict import MAX_CHANNELS

_BIT_REACH, _BYTE_REACH = 512, 4096
"""Words over which every bit lag, and every byte lag, is measured."""
_SAMPLE_WORDS = 256
_SMOOTHING = 16
_SHORTEST_LAG = 8
_SIGNIFICANT = 5.0
_MAX_LAGS = 6
_PIECES, _PIECE = 32, 1024
_BITS = (np.arange(256)[:, None] >> np.arange(8)) & 1


class Layout(NamedTuple):
    width: int
    little_endian: bool = False
    head: int = 0
    geometry: Geometry = Geometry()
    kind: str = ""
    """Of number, as in `Hint`; empty if unknown."""


@kernel
def _unlikeness(words: U64, places: I64, step: int, sums: I64, totals: F64) -> None:
    """`totals[j]` is the bits that differ at a lag of j × step, over the words at `places`."""
    reach = len(sums)
    for shift in range(0, 64, step):
        for back in range(reach):
            put(sums, back, 0)
        for place in places:
            word, first = words[place], place - reach
            for index in range(reach):
                earlier = funnel(at(words, first + index), at(words, first + index + 1), shift)
                put(sums, index, at(sums, index) + popcount(word ^ earlier))
        for index in range(reach):
            put(totals, (64 * (reach - index) - shift) // step, at(sums, index))


def _measure(words: U64, step: int, reach: int, count: int) -> F64:
    """Differing bits by lag, at words where something happens. Lag 0 repeats lag 1."""
    n_words = len(words) - 2 * LEAD
    reach = max(min(reach, n_words // 6), 1)
    spacing = (n_words // (16 * count)) | 1
    places = np.arange(LEAD + reach, LEAD + n_words, spacing)
    places = places[words[places] != words[places - 1]]
    places = places[np.arange(count) * len(places) // count] if len(places) > count else places
    totals = np.empty(64 * reach // step + 1)
    _unlikeness(words, places, step, np.empty(reach, np.int64), totals)
    totals[0] = totals[1]
    return totals


def _channels(totals: F64) -> int:
    """The length of a record whose fields differ more from each other than from their last."""
    near = totals[1 : MAX_CHANNELS + 1]
    least = near.min()
    spread = near.max() - least
    lag = int(np.argmax(near <= least + 0.15 * spread)) + 1
    # Beside a row's length the lags are nearly as good; beside a record's they are not.
    beside = near[0] if lag <= 4 else min(near[0], *totals[lag - 1 : lag + 2 : 2])
    margin = (0.1 if lag <= 4 else 0.3) * spread + 3 * np.sqrt(near.max())
    return lag if beside - near[lag - 1] > margin else 1


def _peaks(totals: F64) -> list[int]:
    """Lags that stand out from those around them, strongest first."""
    side = min(_SMOOTHING, len(totals) // 4)
    if side < _SHORTEST_LAG:
        return []
    # A slope is below one side and above the other, so only a true dip or bump counts.
    sums = np.cumsum(totals)
    means = (sums[side:] - sums[:-side]) / side
    short = (sums[_SHORTEST_LAG - 1 : side] - sums[0]) / np.arange(_SHORTEST_LAG - 1, side)
    after, own = means[_SHORTEST_LAG:], totals[_SHORTEST_LAG:-side]
    before = np.concatenate((short, means))[: len(own)]
    strength = np.maximum(np.minimum(before, after) - own, 0.8 * (own - np.maximum(before, after)))
    noise = 1.25 * np.abs(after - own)[len(own) // 2 :].mean() + 1
    noise = min(noise, 2.5 * own.mean() ** 0.5 + 1)  # A short period makes every lag look noisy.
    listed = np.flatnonzero(strength > max(_SIGNIFICANT * noise, 0.15 * strength.max()))
    # Among near equals the shortest lag is the true period, and the others its multiples.
    lags = listed + _SHORTEST_LAG
    ranked = lags[np.argsort(-strength[listed] * lags**-0.06)[:64]].tolist()
    if ranked:
        near_best = lags[strength[listed] > 0.7 * strength[ranked[0] - _SHORTEST_LAG]].tolist()
        ranked.insert(0, next(lag for lag in near_best if ranked[0] % lag == 0))
    peaks: list[int] = []
    for lag in ranked:
        if len(peaks) < _MAX_LAGS and all(abs(lag - peak) > 2 for peak in peaks):
            peaks.append(lag)
    return peaks


def _geometry(totals: F64, channels: int, strides: tuple[int, ...], period: int) -> Geometry:
    peaks = [channels * lag for lag in _peaks(totals[::channels])]
    lags = list(dict.fromkeys([*(stride for stride in strides if stride > channels), *peaks]))
    row = lags[0] if lags else 0
    others = tuple(lag for lag in lags[1:] if min(lag % row, -lag % row) > 2 or lag > 8 * row)
    return Geometry(channels, row, others[:_MAX_LAGS], period)


def _element_sizes(totals: F64) -> list[int]:
    """Sizes at whose multiples the data is more alike than halfway between them."""
    near, sizes = totals[:33].tolist(), []
    for size in (2, 4, 8) if len(near) > 32 else ():
        whole, halves = (sum(near[first::size]) * size / 32 for first in (size, size // 2))
        if halves - whole > 0.01 * halves + halves**0.5:
            sizes.append(size)
    return sizes


def _alignments(sample: NDArray[Any], size: int) -> list[tuple[bool, int]]:
    """(little-endian, head). Low bytes change more often than the high bytes beside them."""
    changed = sample[:, size:] != sample[:, :-size]
    usable = (changed.shape[1] - size) // size * size
    before, after = changed[:, size - 1 : size - 1 + usable], changed[:, size : size + usable]
    rises, falls = ((a > b).reshape(-1, size).sum(0) for a, b in ((after, before), (before, after)))
    return [(True, int(rises.argmax())), (False, int(falls.argmax()))]


def _lowest_bit_first(sample: NDArray[Any]) -> bool:
    """Whether a byte's top bit says more about the next byte's bottom bit than the reverse."""
    if not sample.size:
        return False
    high, low = (bits - np.float32(bits.mean()) for bits in (sample >> 7, sample & 1))
    forward, backward = (high[:, :-1] * low[:, 1:]).sum(), (low[:, :-1] * high[:, 1:]).sum()
    return bool(abs(forward) - abs(backward) > 4 * np.sqrt(high.size * high.var() * low.var()))


class Structure:
    def __init__(self, data: ConstU8) -> None:
        self._data = data
        piece = min(_PIECE, len(data))
        count = min(_PIECES, len(data) // max(piece, 1))
        spacing = len(data) // max(count, 1) // 8 * 8
        self._sample = np.ndarray((count, piece), np.uint8, data, strides=(spacing, 1)).copy()
        counts = self._counts = np.bincount(self._sample.ravel(), minlength=256)
        shares = counts[counts > 0] / max(self._sample.size, 1)
        bias = len(shares) / (2 * np.log(2) * max(self._sample.size, 1))
        self.bits_a_byte = float(-shares @ np.log2(shares) + bias)
        """The entropy of a byte taken alone."""
        changes = np.count_nonzero(self._sample[:, 1:] != self._sample[:, :-1])
        self.novelty = (changes + 1) / (self._sample.size + 1)
        """The share of bytes that differ from the one before."""

    def looks_like_noise(self) -> bool:
        """Bytes are evenly spread, and no more alike at any lag than chance makes them."""
        if self.bits_a_byte < 7.97 - 60 / max(self._sample.size, 1):
            return False
        middle = max(len(self._data) // 2 - (1 << 17), 0)
        words = bitstring.from_bytes(self._data[middle : middle + (1 << 18)])
        count = min(len(words) // 256 + 16, 128)
        totals = _measure(words, 8, min(len(words) // 16, _BYTE_REACH // 2), count)
        return bool(np.abs(totals - 32 * count).max() < 5.5 * np.sqrt(16 * count))

    def layouts(self, hint: Hint | None, head: int) -> list[Layout]:
        """With a hint, `head` is where its first element is."""
        if hint and hint.width == 1:
            return [*self._of_bits(hint), Layout(8)][: 1 if hint.strides else 2]
        words = bitstring.from_bytes(self._data)
        totals = _measure(words, 8, _BYTE_REACH, _SAMPLE_WORDS)
        if hint:
            size, first = hint.width // 8, (*hint.strides, 1)[0]
            channels = first if first <= 8 else 1 if hint.strides else _channels(totals[::size])
            geometry = _geometry(totals[::size], channels, hint.strides, channels)
            hinted = Layout(hint.width, hint.little_endian, head, geometry, hint.kind)
            if hint.width > 8 or len(hint.strides) > 1:
                return [hinted]
            return [hinted, *self._of_wide(totals), *self._of_bits(None, words)]
        channels = _channels(totals)
        plain = Layout(8, geometry=_geometry(totals, channels, (), channels))
        return [*self._of_bits(None, words), plain, *self._of_wide(totals)]

    def likeliest(self, hint: Hint | None, head: int) -> Layout:
        """One layout, from the hint or the shortest lags alone."""
        if hint:
            channels = hint.strides[0] if hint.strides and hint.strides[0] <= 4 else 1
            row = next((stride for stride in hint.strides if stride > channels), 0)
            geometry = Geometry(channels, row, (), channels)
            return Layout(hint.width, hint.little_endian, head, geometry, hint.kind)
        words = bitstring.from_bytes(self._data)
        sizes = _element_sizes(_measure(words, 8, 4, _SAMPLE_WORDS))
        if sizes:
            return Layout(8 * sizes[-1], True)
        # In a string of bits, no place in a byte has more ones than another.
        ones = self._counts @ _BITS
        unevenness = np.square(ones - ones.sum() / 8).sum()
        if unevenness > 4 * ones.sum() * (1 - ones.sum() / 8 / max(self._sample.size, 1)):
            return Layout(8)
        peaks = _peaks(_measure(words, 1, _BIT_REACH, _SAMPLE_WORDS // 4))
        return Layout(1, geometry=Geometry(1, peaks[0] if peaks else 0))

    def _of_bits(self, hint: Hint | None, words: U64 | None = None) -> list[Layout]:
        little = not hint and _lowest_bit_first(self._sample)
        if words is None or little:
            words = bitstring.from_bytes(self._data, order_of(1, little))
        totals = _measure(words, 1, _BIT_REACH, _SAMPLE_WORDS)
        geometry = _geometry(totals, 1, hint.strides if hint else (), 8)
        if not geometry.row and len(words) > 6 * _BIT_REACH:
            far = _peaks(_measure(words, 8, _BYTE_REACH, _SAMPLE_WORDS // 2))
            geometry = geometry._replace(row=8 * far[0] if far else 0)
        found = [Layout(1, little, 0, geometry)]
        if not hint and _element_sizes(totals) == [2]:  # Pairs of bits, as in packed genotypes.
            found.append(Layout(2, little, 0, _geometry(totals[::2], 1, (), 4)))
        return found

    def _of_wide(self, totals: F64) -> list[Layout]:
        found = []
        for size in _element_sizes(totals)[-2:]:
            channels = _channels(totals[::size])
            geometry = _geometry(totals[::size], channels, (), channels)
            found += [Layout(8 * size, *way, geometry) for way in _alignments(self._sample, size)]
        return found
