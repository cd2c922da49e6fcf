"""Payloads of every kind, each with the bytes that it must decode to."""

import math
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple
from unittest import mock

import numpy as np

from forge import numbers
from forge.forests import boundary_trees, forest_for, pick, some_distance
from twopart.container.pipeline import MAX_WORK, Pipeline
from twopart.container.segment import Coded, Packed
from twopart.encoder import plain
from twopart.entropy import skipped_steps
from twopart.entropy.fields import varint
from twopart.entropy.probability_table import KIND, MODELLED, ROW, ZEROS
from twopart.models.adaptive.model import Adaptive
from twopart.models.bernoulli import laned
from twopart.models.bernoulli import model as bernoulli
from twopart.models.boundaries.model import Boundaries, decisions_of
from twopart.models.context import body
from twopart.models.context.model import ContextModel
from twopart.models.floats.model import Floats
from twopart.models.lzma import Lzma
from twopart.models.stored import Stored
from twopart.stream import BYTE, Element, Order, Stream
from twopart.theory.lengths import ideal_body_bits
from twopart.transforms.bwt import BlockSort
from twopart.transforms.elements import Elements, LooseBytes
from twopart.transforms.fixed_point import FixedPoint, Sizes
from twopart.transforms.lz import LZ, SHORTEST, Matches, Parse
from twopart.transforms.palette import Palette
from twopart.transforms.predict import MAX_LAG, MAX_WEIGHT, Predictor
from twopart.transforms.transpose import Transpose


class Unfit(Exception):
    """What was drawn cannot be written, as when lanes would outgrow their input."""


class Piece(NamedTuple):
    """One segment's worth."""

    data: np.ndarray
    segment: Packed

    @property
    def n_bits(self):
        return self.segment.n_bits


def coin_bits(rng, n_bits, theta):
    return rng.random(n_bits) < theta


def stored(bits):
    data = np.packbits(bits)
    return Piece(data, plain.stored(data, len(bits)))


def coin(bits, *, bins=None, quantizer="uniform", k=None, lanes=0):
    data, n_bits, ones = np.packbits(bits), len(bits), int(bits.sum())
    quantizer = bernoulli.quantizer_for(n_bits, bins, quantizer)
    chosen = bernoulli.Bin(quantizer, k or quantizer.bin_index(ones, n_bits))
    bytes_a_lane = max(ideal_body_bits(ones, n_bits, chosen.level) / 8 / (lanes + 1), 2)
    with (
        mock.patch.multiple(laned, _BYTES_A_LANE=bytes_a_lane, MOST_EXCESS=math.inf),
        mock.patch.object(bernoulli.Bin, "fitted", lambda *_: chosen),
    ):
        return Piece(data, plain.bernoulli(data, n_bits, quantizer, lanes > 0))


@dataclass
class Recipe:
    """A segment with a pipeline, in outline. `size` is the bytes of whole elements."""

    size: int
    width: int = 8
    little_endian: bool = False
    lattice: bool = False
    colours: int = 0
    order: int = 0
    lags: int = 0
    channels: int = 1
    signed: bool = False
    sorts: bool = False
    transposes: bool = False
    model: str = "context"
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


def transforms_for(rng, recipe):
    """Those after any matches, and the element that the last hands on."""
    element = Element(recipe.width, recipe.little_endian)
    stages = [Elements(element, int(rng.integers(30)))] + [BlockSort()] * recipe.sorts
    (element,) = stages[0].outputs(BYTE)
    if recipe.transposes:
        stages.append(Transpose(pick(rng, 1, 2, 7, 65, 2**26), pick(rng, 1, 1, 3, 2**26)))
    if recipe.lattice:
        stages.append(numbers.lattice_for(rng, element))
        (element,) = stages[-1].outputs(element)
    if recipe.colours:
        most = min(pick(rng, 4 * recipe.colours, 2**64), 2**recipe.width)
        colours = {most - 1}
        while len(colours) < recipe.colours:
            colours.add(int(rng.integers(most, dtype=np.uint64)))
        stages.append(Palette(np.array(sorted(colours), np.uint64), element, Order(recipe.order)))
        element = stages[-1].rank
    if recipe.lags:
        lags = np.array([min(some_distance(rng), MAX_LAG) for _ in range(recipe.lags)])
        most = pick(rng, 4096, MAX_WEIGHT)
        weights = rng.integers(-most, most + 1, (recipe.channels, recipe.lags - 1))
        stages.append(Predictor(recipe.signed, lags, weights))
    return stages, element


def drawn_elements(rng, recipe, width):
    """A row of bits for each coded element."""
    count = 8 * recipe.size // recipe.width
    fresh = rng.random((count, width)) < rng.choice(recipe.rates, width)
    return fresh[np.cumsum(rng.random(count) < 1 / recipe.run) % max(count, 1)]


def stream_of(elements, element):
    stream, packed = Stream.empty(1, element, len(elements)), np.packbits(elements)
    stream.fill(Stream.of_bytes(packed).to_words(stream.strings()), stream.strings())
    return stream


def elements_of(stream):
    packed = Stream.empty(1, BYTE, stream.data.size)
    packed.fill(stream.to_words(stream.strings()), stream.strings())
    bits = np.unpackbits(packed.data, count=stream.n_bits).view(bool)
    return bits.reshape(-1, stream.element.width)


def bytes_of(elements, stages, element, sides=None):
    """The bytes that coded elements stand for. There must be no block sort."""
    out = Stream.empty(1, BYTE, len(elements) * stages[0].element.width // 8)
    pipeline = Pipeline.chain(*stages, Stored())
    pipeline.decode(sides or [None] * len(stages), stream_of(elements, element).data, out)
    return out.data[0]


def transformed(rng, recipe, stages, element):
    """(bytes, their coded elements, the transforms' side information)."""
    elements, sides = drawn_elements(rng, recipe, element.width), [None] * len(stages)
    if recipe.lattice and recipe.stray:
        sides[1] = numbers.side_for(rng, stages[1], len(elements))
    data = np.packbits(elements) if recipe.sorts else bytes_of(elements, stages, element, sides)
    if recipe.stray and not recipe.sorts:
        return data, elements, sides
    stream = Stream.of_bytes(data)
    for index, stage in enumerate(stages):
        if not (made := stage.forward(stream, None)):
            raise Unfit
        sides[index], (stream,) = made
    return data, elements_of(stream), sides


def _boundaries_for(rng, recipe, stream):
    shape = pick(rng, 2, 3, 9, 20, 63, 64, 65, 129), pick(rng, 2, 3, 8, 30, 2**14)
    (rows,) = decisions_of(stream, *shape)
    if rows is None:
        raise Unfit
    trees = boundary_trees(rng, rows, offsets=recipe.offsets, splits=recipe.splits)
    return Boundaries(*shape, trees)


def pipeline_for(rng, recipe, stages, elements):
    pipeline = _pipeline_for(rng, recipe, stages, elements)
    if Pipeline(LZ(), (pipeline,)).work(BYTE) > MAX_WORK:
        raise Unfit
    return pipeline


def _pipeline_for(rng, recipe, stages, elements):
    if recipe.model in ("numeric", "boundaries") and elements.shape[1] >= 8:
        stream = stream_of(elements, reduce(lambda own, stage: stage.outputs(own)[0], stages, BYTE))
        if recipe.model == "numeric":
            return Pipeline.chain(*stages, numbers.model_for(rng, stream))
        return Pipeline.chain(*stages, _boundaries_for(rng, recipe, stream))
    if recipe.model == "floats" and elements.shape[1] >= 16:
        return Pipeline.chain(*stages, numbers.floats_for(rng, elements.shape[1]))
    if recipe.model == "adaptive" and elements.shape[1] == 8:
        used = int(np.packbits(elements).max(initial=1)).bit_length()
        return Pipeline.chain(*stages, Adaptive(pick(rng, max(used, 1), 8)))
    if recipe.model == "lzma" and elements.shape[1] == 8:
        return Pipeline.chain(*stages, Lzma(pick(rng, False, True)))
    if recipe.model != "context":
        model = Stored() if recipe.model == "stored" else bernoulli.Bernoulli(pick(rng, 0, 1))
        return Pipeline.chain(*stages, model)
    shape = {name: getattr(recipe, name) for name in ("offsets", "splits", "period", "run_lags")}
    forest = forest_for(rng, elements, **shape)
    if recipe.lanes and not body.runs_on_lanes(elements.size, recipe.lanes, forest):
        raise Unfit
    return Pipeline.chain(*stages, ContextModel(forest, recipe.lanes))


def context(rng, recipe, segments=1, history=b""):
    """Segments of one size: the first brings a pipeline, and the others use it again.

    The first one's matches may reach back into `history`.
    """
    stages, element = transforms_for(rng, recipe)
    data, elements, sides = transformed(rng, recipe, stages, element)
    pipeline = pipeline_for(rng, recipe, stages, elements)
    lengths, has_matches = rng.integers(SHORTEST, 40, recipe.copies), recipe.copies and len(data)
    pipeline = Pipeline(LZ(), (pipeline,)) if has_matches else pipeline
    pieces = []
    for _ in range(segments):
        loose = LooseBytes(*(rng.integers(0, 256, n, np.uint8) for n in (recipe.head, recipe.end)))
        whole, own = np.concatenate((loose.head, data, loose.tail)), [loose, *sides[1:]]
        if has_matches:
            parse, whole = _with_matches(rng, whole, lengths, b"" if pieces else history)
            own.insert(0, parse)
        part_two = _part_two(rng, recipe, pipeline, stream_of(elements, element))
        coded = Coded(8 * len(whole), pipeline, own, part_two)
        pieces.append(Piece(whole, coded.packed(pipeline if pieces else None)))
        if not recipe.sorts:
            elements = elements[::-1]
            data = bytes_of(elements, stages, element, sides)
    return pieces


def adaptive(data, width):
    """A segment of bytes that use only `width` bits."""
    pipeline, stream = Pipeline(Adaptive(width)), Stream.of_bytes(np.frombuffer(data, np.uint8))
    coded = Coded(8 * len(data), pipeline, [], pipeline.encode([stream])[0])
    return Piece(stream.data[0], coded.packed(None))


def fixed_point(rng):
    """A segment of floats of any size, from the subnormal to the infinite."""
    size, count = pick(rng, 4, 8), int(rng.integers(1, 99))
    floats = (rng.normal(size=count) * 2.0 ** rng.integers(-30, 3, count)).astype(f"f{size}")
    bits = np.where(
        rng.random(count) < 0.1,
        np.frombuffer(rng.bytes(count * size), f"u{size}"),
        floats.view(f"u{size}"),
    )
    bits[rng.random(count) < 0.1] = 0
    element = Element(8 * size, pick(rng, False, True))
    stream = Stream(bits.astype(element.dtype).view(np.uint8)[None], element, count)
    transform = FixedPoint(pick(rng, None, int(bits[0])))
    side, streams = transform.forward(
        stream, Sizes(pick(rng, 1, 127, 254) if size == 4 else pick(rng, 1023, 2046))
    )
    pipeline = Pipeline(Elements(element), (Pipeline(transform, (Pipeline(Stored()),) * 2),))
    coded = Coded(8 * count * size, pipeline, [None, side], pipeline.encode(streams)[0])
    return Piece(stream.data[0], coded.packed(None))


def _part_two(rng, recipe, pipeline, stream):
    plan = partial(_skip, rng) if recipe.skips_steps else skipped_steps.plan
    if isinstance(model := pipeline.stages[-1], Floats):
        stream = stream._replace(derived=numbers.blocks_for(rng, model, stream.native()[0]))
    with (
        mock.patch.object(skipped_steps, "plan", plan),
        mock.patch.object(body, "fitting_lanes", lambda _, most, __: most),
    ):
        bodies = pipeline.encode([stream])
    if bodies is None:
        raise Unfit
    return bodies[0]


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


def _with_matches(rng, literals, lengths, history):
    """(the matches, the segment's bytes)."""
    ends = np.sort(rng.integers(1, len(literals) + 1, len(lengths)))
    ends[-1] = pick(rng, ends[-1], len(literals))
    skips = np.diff(ends, prepend=0)
    left, whole, codes = literals.tolist(), list(history), []
    latest = earlier = 1
    for skip, length in zip(skips, lengths, strict=True):
        whole += left[:skip]
        del left[:skip]
        codes.append(pick(rng, 0, 1, 1 + min(some_distance(rng), len(whole))))
        if codes[-1]:
            latest, earlier = earlier if codes[-1] == 1 else codes[-1] - 1, latest
        for _ in range(length):
            whole.append(whole[-latest])
    data = np.array(whole[len(history) :] + left, np.uint8)
    return Parse(Matches(skips, lengths, np.array(codes)), len(data)), data
