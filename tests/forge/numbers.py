"""Numeric models and lattices, drawn from all that the format allows."""

from dataclasses import replace

import numpy as np

from forge.forests import pick
from twopart.encoder.fit.floats.blocks import blocks_of
from twopart.entropy.token_tables import ESCAPE, TOKENS
from twopart.models.floats.blocks import Blocks
from twopart.models.floats.model import Floats
from twopart.models.numeric.model import Numeric
from twopart.models.numeric.predictor import MAX_LAG, Clue, Flag, Linear, Scale
from twopart.models.numeric.residuals import Scan
from twopart.models.numeric.tables import LEAF, QUESTIONS, Tables
from twopart.models.numeric.tokens import Tokens
from twopart.stream import Order
from twopart.transforms.grids import Kind
from twopart.transforms.lattice import Lattice, Listed, Side


def _word(rng, width=64):
    return int.from_bytes(rng.bytes(8)) >> (64 - int(pick(rng, width, rng.integers(width))))


def _lags(rng, count, row):
    near = rng.integers(0, pick(rng, 3, 40, 140), count) * row + rng.integers(-9, 10, count)
    return np.where(rng.random(count) < 0.05, MAX_LAG, np.maximum(near, 1))


def _linear(rng, width, channels, row):
    taps, opening = pick(rng, 0, 1, 4, 5, 9), pick(rng, 0, 0, 1, 3)
    rows, most = channels * (1 + bool(opening)), pick(rng, 2, 4096, 1 << 20)
    biases = np.array([_word(rng) for _ in range(rows)], np.uint64).view(np.int64)
    weights, fraction_bits = rng.integers(-most, most, (rows, taps)), pick(rng, 0, 1, 12, 20)
    return Linear(_word(rng, width), biases, _lags(rng, taps, row), weights, fraction_bits, opening)


def _scale(rng, row):
    clues = [Clue(own) for own in rng.integers(len(Clue), size=pick(rng, 0, 2, 4, 4))]
    flags = tuple(Flag(clue, int(rng.integers(4)) * (clue < Clue.QUARTER)) for clue in clues)
    weights = pick(rng, (16, 0, 0, 0), (5, 5, 3, 3), (0, 1, 2, 9))
    rest = (int(rng.integers(*own)) for own in ((7,), (7,), (pick(rng, 9, 256),), (1, 17)))
    return Scale(tuple(_lags(rng, 4, row).tolist()), weights, flags, *rest)


def _tree(rng, splits):
    if not splits:
        return [LEAF]
    left = int(rng.integers(splits))
    return [int(rng.integers(QUESTIONS)) + 1, *_tree(rng, left), *_tree(rng, splits - 1 - left)]


def model_for(rng, stream):
    """Its tables leave out some tokens that occur, so that those need the escape."""
    width, channels = stream.element.width, pick(rng, 1, 1, 1, 2, 3, 64)
    lanes = pick(rng, 1, 2, 17, 32, 32, 32, 64, 96, 128)
    row = channels * (2 * lanes + pick(rng, -3, 0, 7, 45)) * (lanes >= 32 and rng.random() < 0.8)
    fill = pick(rng, None, *stream.values[0, :1].tolist())
    tokens = Tokens(int(pick(rng, 0, 0, rng.integers(width))), int(rng.integers(7)))
    parts = _linear(rng, width, channels, row or 7), _scale(rng, row or 7), tokens
    scan = Scan(stream.element, lanes, row, pick(rng, *Order), fill, *parts)
    scan = replace(scan, bridges=fill is not None and pick(rng, False, True))
    seen = next(scan.residuals(stream.data, stream.length)).counts().by_token
    tree = np.array(_tree(rng, pick(rng, 0, 1, 5, 5, 63 * (stream.length > 5000))))
    shape = len(tree) // 2 + 1, TOKENS
    roots = rng.integers(1, pick(rng, 2, 50, 4096), shape) * (seen > 0) * (rng.random(shape) < 0.9)
    roots[:, ESCAPE] += ~roots.any(axis=1)
    return Numeric(scan, Tables(tree, roots.reshape(len(roots), -1, 2)))


def grid_for(rng, kind):
    words = [_word(rng) for _ in range(kind.words)]
    if kind == Kind.SCALED:
        words[0], words[2] = pick(rng, 0, 1950, 2040, 4095), pick(rng, 0, 0, words[2])
        words[4] = pick(rng, 0, 0, 2**64 - 1, words[4])
    return tuple(words)


def lattice_for(rng, element):
    kind = pick(rng, *Kind) if element.width >= 32 else Kind.INTEGERS
    widths = [own for own in (8, 16, 32, 64) if own <= element.width]
    width = pick(rng, *widths[1:-1] if kind == Kind.NARROW else widths)
    fill = pick(rng, None, _word(rng, element.width))
    return Lattice(kind, pick(rng, False, True), width, grid_for(rng, kind), fill)


def side_for(rng, lattice, length):
    def listed(count, among, words):
        places = np.unique(rng.integers(among, size=count)) if among else np.empty(0, int)
        return Listed(places, np.array([own for _ in places for own in words()], np.uint64))

    changes = listed(pick(rng, 0, 0, 3), length, lambda: grid_for(rng, lattice.kind))
    table = 2**lattice.width * (lattice.width <= 16 and not len(changes.places))
    amendments = listed(pick(rng, 0, 200), table, lambda: [_word(rng)])
    return Side(changes, amendments, listed(pick(rng, 0, 9), length, lambda: [_word(rng)]))


def floats_for(rng, width):
    roots = rng.integers(pick(rng, 2, 40, 4096), size=(pick(rng, 1, 2, 32), 128, 2))
    roots[:, pick(rng, 1, 30, 127) :], roots[:, 0, 1] = 0, 1
    return Floats(width - int(rng.integers(2, 15)), roots)


def blocks_for(rng, model, values):
    """Tops that are near the heads, or anywhere."""
    found = blocks_of(values, model.raw_bits)
    tops = pick(rng, found.tops, found.tops, rng.integers(2**14 + 1, size=len(found.tops)))
    zeros = rng.integers(found.zero_bits + 1)
    return Blocks(tops, rng.integers(len(model.roots), size=len(tops)), zeros)
