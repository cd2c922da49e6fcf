"""Redundancy: the bits that a code spends above N·H(θ̂). Formulas alone, for whole curves."""

import math

import numpy as np
from numpy.typing import NDArray

from twopart.theory.lengths import entropy_bits, ideal_body_bits
from twopart.theory.quantizers import Quantizer

_Floats = NDArray[np.float64]
_LN2 = math.log(2)
_LOG_GLAISHER = 0.24875447703378426


def bit_information(bits: NDArray[np.bool_], p: _Floats) -> float:
    """−log₂ of the probability of `bits`, each a one with its own probability."""
    with np.errstate(divide="ignore"):
        return 0.0 - float(np.where(bits, np.log(p), np.log1p(-p)).sum()) / _LN2


def two_part(ones: int, n_bits: int, quantizer: Quantizer) -> float:
    """R = log₂K + N·D(θ̂ ‖ r_k)."""
    level = quantizer.level(quantizer.bin_index(ones, n_bits))
    body = ideal_body_bits(ones, n_bits, level)
    return math.log2(quantizer.bins) + body - entropy_bits(ones, n_bits)


def levels(quantizer: Quantizer) -> _Floats:
    """Every r_k, in floats. Reversed, they are every 1 − r_k."""
    middles = (np.arange(quantizer.bins) + 0.5) / quantizer.bins
    return middles if quantizer.name == "uniform" else np.sin(math.pi / 2 * middles) ** 2


def _occupied_bins(n_bits: int, quantizer: Quantizer) -> tuple[_Floats, _Floats, _Floats, _Floats]:
    """For each bin that some count of ones falls in: the least, the greatest, r_k and 1 − r_k."""
    k = np.arange(quantizer.bins)
    if quantizer.name == "uniform":
        whole, rest = divmod(n_bits, quantizer.bins)
        first = k * whole - (-k * rest) // quantizer.bins
    else:  # Nudged down, so that a count exactly on an edge goes to the bin above.
        first = np.ceil(n_bits * np.sin(math.pi / 2 * k / quantizer.bins) ** 2 * (1 - 1e-15))
    last = np.append(first[1:] - 1.0, n_bits)
    used, level = first <= last, levels(quantizer)
    return first[used].astype(np.float64), last[used], level[used], level[::-1][used]


def _entropies(ones: _Floats, n_bits: int) -> _Floats:
    """N·H(θ̂) for each count."""
    counts = np.stack((ones, n_bits - ones))
    return np.asarray(-(counts * np.log2(np.maximum(counts, 1) / n_bits)).sum(0))


def _mean_entropy(n_bits: int) -> float:
    """N·H(θ̂), averaged over the N + 1 counts. Σ n·ln n has Glaisher's expansion."""
    if n_bits < 1000:
        return float(_entropies(np.arange(n_bits + 1.0), n_bits).mean())
    return (n_bits**2 / 2 - math.log(n_bits) / 6 - 2 * _LOG_GLAISHER) / (n_bits + 1) / _LN2


def average(n_bits: int, quantizer: Quantizer) -> float:
    """R averaged over the N + 1 values of θ̂. Within a bin, the body is linear in the count."""
    first, last, one, zero = _occupied_bins(n_bits, quantizer)
    middle = (first + last) / 2
    bodies = -middle * np.log2(one) - (n_bits - middle) * np.log2(zero)
    mean_body = float((bodies * (last - first + 1)).sum()) / (n_bits + 1)
    return math.log2(quantizer.bins) + mean_body - _mean_entropy(n_bits)


def worst(n_bits: int, quantizer: Quantizer) -> float:
    """The greatest R of any string. Within a bin R is convex, so it peaks at an end."""
    first, last, one, zero = _occupied_bins(n_bits, quantizer)
    ends = np.stack((first, last))
    bodies = -ends * np.log2(one) - (n_bits - ends) * np.log2(zero)
    return math.log2(quantizer.bins) + float((bodies - _entropies(ends, n_bits)).max())


def best_bins(n_bits: int, name: str) -> int:
    """The K of least average redundancy: a coarse search around √N, then two finer ones."""
    best = math.isqrt(n_bits)
    for reach, steps in ((4, 21), (1.2, 21), (1.025, 101)):
        tried = np.unique(np.rint(best * np.geomspace(1 / reach, reach, steps)).clip(1).astype(int))
        best = min(tried.tolist(), key=lambda bins: average(n_bits, Quantizer(name, bins)))
    return best


def exact_count(n_bits: int) -> float:
    """Send N1 itself, then code under θ̂."""
    return math.log2(n_bits + 1)


def bits_back(ones: int, n_bits: int) -> float:
    """Send θ finely under Jeffreys' prior, and get back what the exact posterior knows of it.

    What is left is −log₂ of the Beta(½, ½) mixture.
    """
    log_beta = math.lgamma(ones + 0.5) + math.lgamma(n_bits - ones + 0.5) - math.lgamma(n_bits + 1)
    return (math.log(math.pi) - log_beta) / _LN2 - entropy_bits(ones, n_bits)


def floor(n_bits: int) -> float:
    """Normalised maximum likelihood: no code has a smaller worst case.

    Shtarkov's sum over all strings equals Σ_j N!/((N − j)!·N^j), whose terms die out by 10√N.
    """
    j = np.arange(min(n_bits, 10 * math.isqrt(n_bits) + 10))
    return math.log2(1 + np.cumprod(1 - j / n_bits).sum())
