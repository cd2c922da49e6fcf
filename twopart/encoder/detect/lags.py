"""How many bits differ between the data and itself at each lag, and the lags that stand out."""

import numpy as np

from twopart.encoder import constants
from twopart.encoder.sampling import spot
from twopart.jit.kernel import F64, I64, ConstU8, brief_kernel, kernel
from twopart.jit.words import at, load_word, popcount, put, u64
from twopart.stream import MAX_CHANNELS

_FAINTEST_LAG = 0.15
"""Of the strongest lag's strength. Fainter ones are mostly its echoes."""
_LAG_BIAS = 0.06
"""Strengths are divided by the lag to this power, since a period's multiples are as strong."""
_CHANNEL_DIPS = (0.3, 0.1)
"""How sharp a dip shows a record, and a pixel. A short row's dip is blunter than a record's."""
_EACH_BYTE = u64(0x0101010101010101)
MOST_COLOURS = 4
"""Up to this many fields are taken for channels more readily, as in a pixel."""
_TRIES = 16
"""Words that are looked at for each busy one."""
_SHORTEST_LAG = 8
_SIDE = 16
"""A lag is compared with the mean of this many on each side."""


@kernel
def _count_differences(
    data: ConstU8, places: I64, step: int, lowest_first: bool, sums: I64, totals: F64
) -> None:
    """Give `totals` the bits that differ at each multiple of `step`, in `data`'s words at `places`.

    A byte's bits count from the top, unless `lowest_first`. `sums` is room for each word of lag.
    """
    reach = len(sums)
    for shift in range(0, 64, step):
        for back in range(reach):
            put(sums, back, 0)
        for place in places:
            word, first = load_word(data, 8 * place), 8 * (place - reach)
            for index in range(reach):
                earlier = load_word(data, first + 8 * index + (shift >> 3))
                if shift & 7:
                    later = load_word(data, first + 8 * index + (shift >> 3) + 1)
                    bits = _EACH_BYTE * u64(255 >> (shift & 7))
                    if lowest_first:
                        earlier = ((earlier >> (shift & 7)) & bits) | (
                            (later << (-shift & 7)) & ~bits
                        )
                    else:
                        earlier = ((earlier & bits) << (shift & 7)) | (
                            (later & ~bits) >> (-shift & 7)
                        )
                put(sums, index, at(sums, index) + popcount(word ^ earlier))
        for index in range(reach):
            put(totals, (64 * (reach - index) - shift) // step, at(sums, index))


@brief_kernel
def _find_busy(data: ConstU8, first: int, stop: int, places: I64) -> int:
    """List in `places` words of `data`, from `first` to `stop`, that differ from the one before.

    Each of as many parts as `places` has room for gives at most one. Returns how many there are.
    """
    count, parts, found = min(len(places) * _TRIES, stop - first), len(places), 0
    for part in range(parts if count > 0 else 0):
        for number in range(part * count // parts, (part + 1) * count // parts):
            word = first + spot(number, count, stop - first)
            if load_word(data, 8 * word) != load_word(data, 8 * word - 8):
                places[found], found = word, found + 1
                break
    return found


def busy_places(data: ConstU8, first: int, stop: int, count: int) -> I64:
    """Up to `count` evenly spread words that differ from the word before."""
    places = np.empty(count, np.int64)
    return places[: _find_busy(data, max(first, 1), stop, places)]


@brief_kernel
def bits_apart(data: ConstU8, lag: int, first: int, count: int) -> int:
    """The bits that differ at a `lag`, in `count` of `data`'s words from `first` on."""
    total = 0
    for number in range(count):
        place = first + spot(number, count, len(data) - 7 - first)
        total += popcount(load_word(data, place) ^ load_word(data, place - lag))
    return total


def differences_at(
    data: ConstU8, places: I64, step: int, reach: int, lowest_first: bool = False
) -> F64:
    """By lag, in units of `step` bits, up to `reach` words. Lag 0 repeats lag 1."""
    totals = np.empty(64 * reach // step + 1)
    _count_differences(data, places, step, lowest_first, np.empty(reach, np.int64), totals)
    totals[0] = totals[1]
    return totals


def differences(
    data: ConstU8, step: int, reach: int, count: int, lowest_first: bool = False
) -> F64:
    """`differences_at` some `count` places of all the data. A lag must recur a few times."""
    reach = max(min(reach, len(data) // 8 // constants.FEWEST_ROWS), 1)
    places = busy_places(data, reach, max(len(data) // 8, reach), count)
    return differences_at(data, places, step, reach, lowest_first)


@kernel
def _prominence(totals: F64, side: int, strengths: F64) -> float:
    """Give `strengths` how far each lag of `totals` is below, or above, the `side` lags either way.

    A slope is below one side and above the other, so only a true dip or bump counts. Returns the
    standard deviation that chance would give.
    """
    before = after = spread = mean = 0.0
    for lag in range(1, _SHORTEST_LAG):
        before += totals[lag]
    for lag in range(_SHORTEST_LAG + 1, _SHORTEST_LAG + side):
        after += totals[lag]
    for lag in range(_SHORTEST_LAG, len(totals) - side):
        own = at(totals, lag)
        after += at(totals, lag + side)
        left, right = before / min(lag - 1, side), after / side
        put(strengths, lag, max(min(left, right) - own, own - max(left, right)))
        before += own - (at(totals, lag - side) if lag > side else 0.0)
        after -= at(totals, lag + 1)
        spread += abs(right - own) * (2 * lag >= len(totals))
        mean += own
    # A short period makes every lag look noisy, so a binomial's deviation is the bound.
    count = len(totals) - side - _SHORTEST_LAG
    return 2.5 * min(spread / count, (mean / count) ** 0.5) + 1


def prominent_lags(totals: F64, most: int) -> list[int]:
    """Up to `most` lags that stand out from those around them, strongest first."""
    side = min(_SIDE, len(totals) // 4)
    if side < _SHORTEST_LAG:
        return []
    strengths = np.zeros(len(totals))
    chance = constants.SIGNIFICANT * _prominence(totals, side, strengths)
    lags = np.flatnonzero(strengths > max(chance, _FAINTEST_LAG * strengths.max()))
    # Among near equals the shortest lag is the true period, and the others its multiples.
    ranked = lags[np.argsort(-strengths[lags] * lags**-_LAG_BIAS)[:64]].tolist()
    if ranked:
        strong = lags[strengths[lags] > constants.NEAR_EQUAL * strengths[ranked[0]]]
        best = int(strong[ranked[0] % strong == 0][0])
        # In a broad dip, as between the rows of large regions, the lowest point is the surest.
        dip = totals[best - _SHORTEST_LAG + 1 : best + _SHORTEST_LAG]
        is_dip = best > 2 * _SIDE and totals[best] < dip.mean()
        ranked.insert(0, best - _SHORTEST_LAG + 1 + int(dip.argmin()) if is_dip else best)
    found: list[int] = []
    for lag in ranked:
        if all(abs(lag - other) > 2 for other in found):
            found.append(lag)
        if len(found) == most:
            break
    return found


def channels(totals: F64) -> int:
    """The length of a record whose fields differ more from each other than from their last."""
    near = totals[1 : MAX_CHANNELS + 1]
    least, most = near.min(), near.max()
    lag = int(np.argmax(near <= least + _FAINTEST_LAG * (most - least))) + 1
    # Beside a row's length the lags are nearly as good; beside a record's they are not.
    is_short = lag <= MOST_COLOURS
    beside = near[0] if is_short else min(near[0], *totals[lag - 1 : lag + 2 : 2])
    margin = _CHANNEL_DIPS[is_short] * (most - least) + 3 * np.sqrt(most)
    return lag if beside - near[lag - 1] > margin else 1
