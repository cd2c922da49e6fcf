"""Version 2's part one: a tree of tagged stages. Each turns its branches' elements into its own."""

from fractions import Fraction
from itertools import count

from .adaptive import Adaptive
from .basics import Fields, Stage, digits, from_ordinal, number, pack, require, saw
from .bernoulli import read_bernoulli
from .boundaries import Boundaries
from .exact import Stream, column
from .floats import Floats
from .hypothesis import Hypothesis
from .lattice import FixedPoint, Lattice
from .lzma_model import Lzma
from .numeric import Numeric
from .part_two import read_part_two
from .transforms import (
    chain_length,
    elements_to_bytes,
    undo_block_sort,
    undo_copies,
    undo_prediction,
)

BYTE = 8, False


def to_bytes(elements, width, little_endian):
    return elements_to_bytes(elements, Hypothesis(width, little_endian))


def from_bytes(data, length, width, little_endian):
    if width >= 8:
        order, size = "little" if little_endian else "big", width // 8
        return [int.from_bytes(data[i : i + size], order) for i in range(0, len(data), size)]
    elements = []
    for byte in data:
        in_byte = [number(digits(byte, 8)[i : i + width]) for i in range(0, 8, width)]
        elements += reversed(in_byte) if little_endian else in_byte
    return elements[:length]


class Stored(Stage):
    def decode(self, body, length, may_use_lanes):
        require(len(body) == -(-length * self.width // 8), "stored bytes have their length")
        return from_bytes(body, length, self.width, self.little_endian)


class Context(Stage):
    def __init__(self, stream, width, little_endian):
        (self.groups,) = column(stream, 1)
        require(self.groups <= 8, "there are at most 8 groups")
        self.forest = Hypothesis(width, little_endian).read_forest(stream)

    def decode(self, body, length, may_use_lanes):
        return read_part_two(body, length, self.forest, self.groups and may_use_lanes)


class Bernoulli(Stage):
    def __init__(self, stream, *element):
        super().__init__(stream, *element)
        (self.variant,) = column(stream, 1)

    def decode(self, body, length, may_use_lanes):
        variant = self.variant if may_use_lanes else self.variant & ~4
        bits = read_bernoulli(body, length * self.width, variant)
        return from_bytes(pack(bits), length, self.width, self.little_endian)


class Elements(Stage):
    def __init__(self, stream, width, little_endian):
        code, order = column(stream, 2)
        require(code <= 7 and order <= 1, "an element is a width and an order")
        require(column(stream, 1)[0] <= 2**29, "a row has at most 2^29 elements")
        require(width == 8, "elements are made of bytes")
        self.element = 24 if code == 7 else 2**code, bool(order)
        self.outputs = [(32, True) if code == 7 else self.element]

    def read_side(self, stream, length):
        (head,), width = column(stream, 1) if stream else [0], self.element[0]
        require(head <= length, "the head lies within the stream")
        end = (length - head) % max(width // 8, 1)
        require(stream or not end, "a record is whole elements")
        loose = column(stream, head + end)
        require(all(value < 256 for value in loose), "loose bytes are bytes")
        return (loose[:head], loose[head:]), 8 * (length - head - end) // width

    def undo(self, side, elements, history):
        elements = [own % 2 ** self.element[0] for own in elements]
        return side[0] + list(to_bytes(elements, *self.element)) + side[1]


class Matches(Stage):
    outputs, suits_records = (BYTE,), False

    def __init__(self, stream, width, little_endian):
        require(width == 8, "matches are of bytes")

    def read_side(self, stream, length):
        (code,) = column(stream, 1)
        require(code <= 2 * (length // 4), "there are at most length // 4 matches")
        total, to_the_end = (code + 1) // 2, code % 2
        skips = column(stream, total)
        sources = column(stream, total, [min(skip, 2) for skip in skips])
        contexts = [3 * min(a, 2) + min(b, 2) for a, b in zip(skips, sources, strict=True)]
        lengths = [value + 4 for value in column(stream, total - to_the_end, contexts)]
        left = length - sum(skips) - sum(lengths)
        require(left >= 4 * to_the_end, "the matches lie within the stream")
        if to_the_end:
            saw("match: to the end")
            lengths.append(left)
        return list(zip(skips, sources, lengths, strict=True)), length - sum(lengths)

    def undo(self, side, elements, history):
        return list(undo_copies(bytes(elements), side, history))


class Palette(Stage):
    def __init__(self, stream, *element):
        (order,) = column(stream, 1)
        require(order <= 2, "a palette is in one of three orders")
        self.read = Hypothesis(*element)
        self.read.read_palette(stream)
        self.read.colours = [from_ordinal(own, order, element[0]) for own in self.read.colours]
        self.outputs = [(self.read.coded_width, self.read.coded_width == 16)]

    def undo(self, side, elements, history):
        return [self.read.colours[min(rank, len(self.read.colours) - 1)] for rank in elements]


class Prediction(Stage):
    def __init__(self, stream, *element):
        self.read, self.outputs = Hypothesis(*element), [element]
        self.read.read_prediction(stream)

    def undo(self, side, elements, history):
        return undo_prediction(elements, self.read)


class BlockSort(Stage):
    outputs, suits_records = (BYTE,), False

    def __init__(self, stream, width, little_endian):
        require(width == 8, "a block sort is of bytes")

    def read_side(self, stream, length):
        rows = [value + 1 for value in column(stream, -(-length // chain_length(length)))]
        require(all(row <= length for row in rows), "a row is from 1 to the length")
        return rows, length

    def undo(self, side, elements, history):
        return list(undo_block_sort(elements, side))


class Transpose(Stage):
    def __init__(self, stream, *element):
        self.axis, self.block = (value + 1 for value in column(stream, 2))
        require(element[0] >= 8 and max(self.axis, self.block) <= 2**26, "a transpose's limits")
        self.outputs = [element]

    def undo(self, side, elements, history):
        count, output = len(elements) // (self.axis * self.block), []
        for i in range(count):
            for j in range(self.axis):
                first = (j * count + i) * self.block
                output += elements[first : first + self.block]
        return output + elements[len(output) :]


TAGS = {
    **{0: Stored, 2: Context, 4: Bernoulli, 6: Numeric, 8: Boundaries, 10: Floats},
    **{12: Adaptive, 14: Lzma},
    **{1: Elements, 3: Matches, 5: Palette, 7: Prediction, 9: BlockSort, 11: Lattice},
    **{13: FixedPoint, 15: Transpose},
}


class Pipeline:
    def __init__(self, stream, element=BYTE, numbers=None):
        self.element, is_root, numbers = element, not numbers, numbers or count(1)
        require(next(numbers) <= 32, "a pipeline has at most 32 stages")
        (tag,) = column(stream, 1)
        require(tag in TAGS, "the tag is known")
        saw(f"tag {tag}")
        self.stage = TAGS[tag](stream, *element)
        require(getattr(self.stage, "variant", 0) < 8, "a variant is under 8")
        self.branches = [Pipeline(stream, own, numbers) for own in self.stage.outputs]
        forks = [own for own in self.stages() if len(own.outputs) > 1]
        require(len(forks) <= 1, "a pipeline has at most one fixed point")

        if is_root:
            require(self.work() <= 832, "the limit on work")

    def work(self):
        """For each element."""
        stage, (width, _) = self.stage, self.element
        if isinstance(stage, Context):
            offsets = sum(len(plane.offsets) for plane in stage.forest.planes)
            return 8 * width + offsets + len(stage.forest.run_lags) // 8
        if not self.branches:
            return 32 * stage.digits if isinstance(stage, Adaptive) else 8 * width
        first, *others = (branch.work() for branch in self.branches)
        if isinstance(stage, Elements):
            return 8 + first * Fraction(8, stage.element[0])
        if isinstance(stage, BlockSort):
            return 128 + first
        lags = len(stage.read.lags) if isinstance(stage, Prediction) else 0
        return 8 + 4 * lags + first + 8 * sum(others)

    def stages(self):
        return [self.stage, *(stage for branch in self.branches for stage in branch.stages())]

    def read_sides(self, stream, length):
        """A tree of (length, side information, the same for each branch)."""
        side, *lengths = self.stage.read_side(stream, length)
        pairs = zip(self.branches, lengths, strict=False)
        return length, side, [branch.read_sides(stream, own) for branch, own in pairs]

    def undo(self, sides, bodies, history, may_use_lanes):
        length, side, others = sides
        if not self.branches:
            return self.stage.decode(next(bodies), length, may_use_lanes)
        pairs = zip(self.branches, others, strict=True)
        streams = [branch.undo(own, bodies, b"", may_use_lanes) for branch, own in pairs]
        return self.stage.undo(side, *streams, history)

    def decode(self, sides, part_two, history=b"", may_use_lanes=True):
        fields, models = Fields(part_two), [own for own in self.stages() if not own.outputs]
        bodies = [fields.take(fields.varint()) for _ in models[1:]] + [fields.rest()]
        return bytes(self.undo(sides, iter(bodies), history, may_use_lanes))


def read_segment(payload, size, extent, history, pipeline=None):
    """(the segment's bytes, its pipeline). A segment of kind 2 is given the pipeline."""
    stream = Stream(payload)
    stream.start_pipeline(extent)
    pipeline = pipeline or Pipeline(stream)
    stream.start_side_information(size)
    sides = pipeline.read_sides(stream, size)
    return pipeline.decode(sides, payload[stream.end_in_bytes() :], history), pipeline
