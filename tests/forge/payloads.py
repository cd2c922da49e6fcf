"""Payloads of every kind, each with the bytes that it must decode to."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple
from unittest import mock

import numpy as np

from forge.forests import forest_for, pick, some_distance
from twopart.entropy import bitstring, skipped_steps
from twopart.entropy.fields import varint
from twopart.entropy.probability_table import KIND, MODELLED, ROW, ZEROS
from twopart.models.bernoulli import laned
from twopart.models.bernoulli import model as bernoulli
from twopart.models.context import body
from twopart.models.hypothesis import Coded, Hypothesis, Particulars
from twopart.models.payload import Kind, Payload
from twopart.models.pipeline import NO_ROWS, Pipeline
from twopart.theory.lengths import ideal_body_bits
from twopart.transforms.lz import SHORTEST, Copies
from twopart.transforms.palette import Palette
from twopart.transforms.predict import MAX_LAG, MAX_WEIGHT, Predictor


class Unfit(Exception):
    """What was drawn cannot be written, as when lanes would outgrow their input."""


class Piece(NamedTuple):
    """One frame's worth."""

    data: np.ndarray
    n_bits: int
    payload: Payload


def coin_bits(rng, n_bits, theta):
    return rng.random(n_bits) < theta


def stored(bits):
    data = np.packbits(bits)
    return Piece(data, len(bits), Payload(Kind.STORED, 0, [data]))


def coin(bits, *, bins=None, quantizer="uniform", k=None, lanes=0):
    data, n_bits, ones = np.packbits(bits), len(bits), int(bits.sum())
    quantizer = bernoulli.quantizer_for(n_bits, bins, quantizer)
    chosen = bernoulli.Bin(quantizer, k or quantizer.bin_index(ones, n_bits))
    bytes_a_lane = max(ideal_body_bits(ones, n_bits, chosen.level) / 8 / (lanes + 1), 2)
    with mock.patch.multiple(laned, _BYTES_A_LANE=bytes_a_lane, _TOLERANCE=math.inf):
        return Piece(data, n_bits, bernoulli.encode(data, n_bits, ones, chosen, not lanes))


@dataclass
class Recipe:
    """A context frame, in outline. `size` is the bytes of whole elements."""

    size: int
    width: int = 8
    little_endian: bool = False
    colours: int = 0
    lags: int = 0
    channels: int = 1
    signed: bool = False
    sorts: bool = False
    offsets: int = 3
    splits: int = 3
    period: int = 1
    run_lags: int = 0
    lanes: int = 0
    skips_steps: bool = False
    copies: int = 0
    head: int = 0
    end: int = 0
    rates: tuple = (0, 0.5, 0.1, 0.02, 0.0003, 0.9, 0.9997)
    """Each plane draws its rate of ones from these."""
    run: int = 1
    """The mean length of a run of equal elements."""
    stray: bool = False
    """Whether coded elements may be past the palette's end, as no encoder leaves them."""


def pipeline_for(rng, recipe):
    palette = predictor = None
    if recipe.colours:
        most = min(pick(rng, 4 * recipe.colours, 2**64), 2**recipe.width)
        colours = {most - 1}
        while len(colours) < recipe.colours:
            colours.add(int(rng.integers(most, dtype=np.uint64)))
        palette = Palette(np.array(sorted(colours), np.uint64))
    if recipe.lags:
        lags = np.array([min(some_distance(rng), MAX_LAG) for _ in range(recipe.lags)])
        most = pick(rng, 4096, MAX_WEIGHT)
        weights = rng.integers(-most, most + 1, (recipe.channels, recipe.lags - 1))
        predictor = Predictor(recipe.signed, lags, weights)
    return Pipeline(recipe.width, recipe.little_endian, palette, predictor, recipe.sorts)


def drawn_elements(rng, recipe, pipeline):
    """A row of bits for each coded element."""
    width, count = pipeline.coded_width, 8 * recipe.size // recipe.width
    fresh = rng.random((count, width)) < rng.choice(recipe.rates, width)
    return fresh[np.cumsum(rng.random(count) < 1 / recipe.run) % max(count, 1)]


def bytes_of(elements, pipeline):
    """The bytes that coded elements stand for. There must be no block sort."""
    data = np.empty(len(elements) * pipeline.width // 8, np.uint8)
    pipeline.inverse(bitstring.from_bytes(np.packbits(elements)), NO_ROWS, data)
    return data


def transformed(rng, recipe, pipeline):
    """(bytes, their coded elements, the block sort's rows)."""
    elements = drawn_elements(rng, recipe, pipeline)
    data = np.packbits(elements) if pipeline.sorts else bytes_of(elements, pipeline)
    if not len(data) or (recipe.stray and not pipeline.sorts):
        return data, elements, NO_ROWS
    words, rows = pipeline.forward(data)
    packed = np.empty((elements.size + 7) // 8, np.uint8)
    bitstring.to_bytes(words, packed)
    return data, np.unpackbits(packed, count=elements.size).view(bool).reshape(elements.shape), rows


def hypothesis_for(rng, recipe, pipeline, elements):
    shape = {name: getattr(recipe, name) for name in ("offsets", "splits", "period", "run_lags")}
    return Hypothesis(pipeline, forest_for(rng, elements, **shape), int(rng.integers(30)))


def context(rng, recipe, frames=1):
    """Frames of one size: the first brings a hypothesis, and the others use it again."""
    pipeline = pipeline_for(rng, recipe)
    data, elements, rows = transformed(rng, recipe, pipeline)
    hypothesis = hypothesis_for(rng, recipe, pipeline, elements)
    lengths = rng.integers(SHORTEST, 40, recipe.copies)
    pieces = []
    for _ in range(frames):
        head, end = (rng.integers(0, 256, n, np.uint8) for n in (recipe.head, recipe.end))
        copies, whole = _with_copies(rng, np.concatenate((head, data, end)), lengths)
        part_two = _part_two(rng, recipe, elements, hypothesis.forest)
        coded = Coded(hypothesis, Particulars(copies, head, end, rows), recipe.lanes > 0, part_two)
        pieces.append(Piece(whole, 8 * len(whole), coded.payload(again=bool(pieces))))
        if not pipeline.sorts:
            elements = elements[::-1]
            data = bytes_of(elements, pipeline)
    return pieces


def _part_two(rng, recipe, elements, forest):
    words = bitstring.from_bytes(np.packbits(elements))
    if not recipe.lanes:
        return [body.encode_stream(words, elements.size, forest)]
    if not body.runs_on_lanes(elements.size, recipe.lanes, forest):
        raise Unfit
    with mock.patch.object(
        skipped_steps, "plan", partial(_skip, rng) if recipe.skips_steps else skipped_steps.plan
    ):
        pieces = body.encode_lanes(words, elements.size, forest, recipe.lanes)
    if pieces is None:
        raise Unfit
    return pieces


def _skip(rng, slices, groups, probabilities):
    """In place of the encoder's plan: skips steps however few the lanes, and whether it pays."""
    steps = slices.reshape(-1, probabilities.width, groups)
    kinds = probabilities.planes[KIND::ROW].astype(np.uint8)
    usual_bit = (steps != 0).mean(axis=(0, 2)) > 0.9
    has_usual = (kinds == MODELLED) & (rng.random(probabilities.width) < 0.9)
    skipped = has_usual & (steps == 0xFFFFFFFF * usual_bit[:, None]).all(axis=2)
    runs, passed = bytearray(), 0
    for step in np.flatnonzero(~skipped[:, has_usual]).tolist():
        runs += b"\xff" * ((step - passed) // 255) + bytes([(step - passed) % 255])
        passed = step + 1
    actions = np.where(
        skipped, np.where(usual_bit, skipped_steps.SKIPPED_ONES, ZEROS), kinds
    ).astype(np.uint8)
    usual = bytes((has_usual * (1 + usual_bit)).tolist())
    return actions.ravel(), varint(len(runs) + 1) + usual + runs


def _with_copies(rng, literals, lengths):
    """(the copies or None, the frame's bytes)."""
    if not len(lengths) or not len(literals):
        return None, literals
    skips = np.diff(np.sort(rng.integers(1, len(literals) + 1, len(lengths))), prepend=0)
    left, whole, sources = literals.tolist(), [], []
    latest = earlier = 1
    for skip, length in zip(skips, lengths, strict=True):
        whole += left[:skip]
        del left[:skip]
        sources.append(pick(rng, 0, 1, 1 + min(some_distance(rng), len(whole))))
        if sources[-1]:
            latest, earlier = earlier if sources[-1] == 1 else sources[-1] - 1, latest
        for _ in range(length):
            whole.append(whole[-latest])
    return Copies(skips, lengths - SHORTEST, np.array(sources)), np.array(whole + left, np.uint8)
