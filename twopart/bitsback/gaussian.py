"""Gaussian latents on a grid. A symbol is a cell, and its probability the Gaussian's mass there.

The grid's fineness costs nothing: what a finer cell adds under the prior comes back under the
posterior.
"""

import math
from itertools import accumulate, pairwise
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray

from twopart.bitsback.distributions import MAX_SYMBOLS, Distribution, Shape, Symbols, as_symbols
from twopart.entropy.arguments import own_floats
from twopart.entropy.rans import (
    SLOTS,
    RansStack,
    last_at_most,
    pause_popping,
    pause_pushing,
    pop_interval,
    push_interval,
    resume,
    top_slot,
)
from twopart.errors import InputError
from twopart.jit.kernel import I64, U32, ConstF64, Word, inline, kernel
from twopart.jit.words import at, i64, u64
from twopart.options import whole_number

_HUGE = 1e150
"""Bounds every parameter, and 1/std, so that no product is NaN."""
_REACH, _STEPS = 6, 128
"""Φ is tabulated to 6 standard deviations either way, at 128 steps to each."""


def _normal_cdf() -> NDArray[np.int64]:
    """2³²·Φ at each step, in integers: the binomial of 4·128² tosses has a deviation of 128."""
    half = 2 * _STEPS**2
    masses = [1 << 96]
    for k in range(_REACH * _STEPS):
        masses.append(masses[-1] * (half - k) // (half + k + 1))
    masses = masses[:0:-1] + masses
    areas = [0, *accumulate(map(sum, pairwise(masses)))]
    # The last entry is doubled for the interpolation to read.
    return np.array([(area << 32) // areas[-1] for area in [*areas, areas[-1]]], np.int64)


_CDF = _normal_cdf()
_QUANTILES = np.interp(np.arange(1025) << 22, _CDF, np.arange(len(_CDF)) / _STEPS - _REACH)
"""Φ⁻¹ at 1024 steps. It only guesses, so its rounding does not matter."""
_erfc = np.vectorize(math.erfc, otypes=[np.float64])


class Grid:
    """Cells of the real line, cut at the rising `edges`. `points[s]` stands for cell s."""

    def __init__(self, edges: ArrayLike, points: ArrayLike) -> None:
        cuts = own_floats("an edge", edges, -_HUGE, _HUGE)
        self.points = own_floats("a point", points, -_HUGE, _HUGE)
        self.size = whole_number("the number of cells", self.points.size, 2, MAX_SYMBOLS)
        if self.points.ndim != 1 or cuts.shape != (self.size - 1,) or (np.diff(cuts) <= 0).any():
            raise InputError("a grid needs a row of points and, between them, rising edges")
        self._edges = np.concatenate(([-np.inf], cuts, [np.inf]))

    @classmethod
    def normal(cls, size: int = 1024) -> "Grid":
        """Cells of equal mass under N(0, 1), which on this grid is `Uniform(size)`."""
        size = whole_number("the number of cells", size, 2, MAX_SYMBOLS)
        quantiles = [NormalDist().inv_cdf(i / (2 * size)) for i in range(1, 2 * size)]
        return cls(quantiles[1::2], quantiles[::2])

    @classmethod
    def linear(cls, low: float, high: float, size: int = 1024) -> "Grid":
        """Evenly spaced points from `low` to `high`. The outer two also take the tails."""
        points = np.linspace(low, high, whole_number("the number of cells", size, 2, MAX_SYMBOLS))
        return cls((points[:-1] + points[1:]) / 2, points)


@inline
def _start(edges: ConstF64, cell: int, mean: float, std: float) -> Word:
    """Rises strictly with `cell`, from 0 to 2²⁴: each step of it is monotone, rounding included."""
    deviations = (at(edges, cell) - mean) * (1 / max(std, 1 / _HUGE))
    place = i64((min(max(deviations, -_REACH), _REACH) + _REACH) * (_STEPS << 16))
    below, above = at(_CDF, place >> 16), at(_CDF, (place >> 16) + 1)
    mass = below + (((above - below) * (place & 0xFFFF)) >> 16)
    return u64(((mass * (SLOTS - (len(edges) - 1))) >> 32) + cell)


@inline
def _guess(edges: ConstF64, slot: int, mean: float, std: float) -> int:
    """The cell that holds the slot's quantile. Outside the tails, it mostly owns the slot."""
    below, above = at(_QUANTILES, slot >> 14), at(_QUANTILES, (slot >> 14) + 1)
    return last_at_most(edges, mean + std * (below + (above - below) * (slot & 0x3FFF) / 0x4000))


@kernel
def _push_cells(
    state: I64, words: U32, cells: I64, mean: ConstF64, std: ConstF64, edges: ConstF64
) -> None:
    """Push `cells`, last first, each under the Gaussian of its `mean` and `std`.

    `edges` bound the cells, from −∞ to ∞. `state` and `words` are a `RansStack`'s.
    """
    coder = resume(state)
    for i in range(len(cells) - 1, -1, -1):
        start = _start(edges, cells[i], mean[i], std[i])
        stop = _start(edges, cells[i] + 1, mean[i], std[i])
        coder = push_interval(coder, words, start, stop - start)
    pause_pushing(state, coder)


@kernel
def _pop_cells(
    state: I64, words: U32, cells: I64, mean: ConstF64, std: ConstF64, edges: ConstF64
) -> None:
    """Pop into `cells`: guess from the quantile, then bisect.

    Each has its own `mean` and `std`, and `edges` bound the cells, from −∞ to ∞. `state` and
    `words` are a `RansStack`'s.
    """
    coder = resume(state)
    for i in range(len(cells)):
        slot = top_slot(coder)
        cell = _guess(edges, i64(slot), mean[i], std[i])
        least, most = 0, len(edges) - 2
        while True:
            start = _start(edges, cell, mean[i], std[i])
            stop = _start(edges, cell + 1, mean[i], std[i])
            if slot < start:
                most = cell - 1
            elif slot >= stop:
                least = cell + 1
            else:
                break
            cell = (least + most) >> 1
        coder = pop_interval(coder, words, start, stop - start)
        cells[i] = cell
    pause_popping(state, coder)


class Gaussian(Distribution):
    """The cells of `grid` that draws from N(mean, std²) fall in."""

    def __init__(self, mean: ArrayLike, std: ArrayLike, grid: Grid) -> None:
        self._mean = own_floats("a mean", mean, -_HUGE, _HUGE)
        self._std = own_floats("a standard deviation", std, 0.0, _HUGE)
        self._edges, self._size = grid._edges, len(grid._edges) - 1
        self.shape = self._mean.shape
        if self._std.shape != self.shape:
            try:
                self.shape = np.broadcast_shapes(self.shape, self._std.shape)
            except ValueError:
                raise InputError(f"mean has shape {self.shape} but std {self._std.shape}") from None

    def _moments(self, shape: Shape) -> tuple[ConstF64, ConstF64]:
        return self._flat(self._mean, shape), self._flat(self._std, shape)

    def information(self, symbols: ArrayLike) -> float:
        cells = as_symbols(symbols, self._size)
        mean, std = self._moments(cells.shape)
        edges = np.stack((self._edges[cells.ravel()], self._edges[cells.ravel() + 1]))
        ends = (edges - mean) / np.maximum(std, 1 / _HUGE)
        # Mirrored into the upper tail, where erfc keeps its digits.
        tails = _erfc(np.where(ends[1] < 0, -ends, ends) / math.sqrt(2))
        with np.errstate(divide="ignore"):
            return float(-np.log2(np.abs(tails[0] - tails[1]) / 2).sum())

    def sample(self, rng: np.random.Generator, shape: Shape) -> Symbols:
        return np.reshape(self._edges.searchsorted(rng.normal(*self._moments(shape))) - 1, shape)

    def _push(self, rans: RansStack, symbols: ArrayLike) -> None:
        cells = as_symbols(symbols, self._size)
        mean, std = self._moments(cells.shape)
        _push_cells(rans.state, rans.room(len(mean)), cells.ravel(), mean, std, self._edges)

    def _pop(self, rans: RansStack, shape: Shape) -> Symbols:
        mean, std = self._moments(shape)
        cells = np.empty(len(mean), np.int64)
        _pop_cells(rans.state, rans.words, cells, mean, std, self._edges)
        return cells.reshape(shape)
