"""Part one of a context model: the transforms, and a tree for each plane."""

from dataclasses import dataclass, field
from fractions import Fraction

from .basics import require, saw, signed
from .exact import ascending, column
from .lanes import FAIR, MODELLED, ZEROS
from .levels import jeffreys


@dataclass
class Node:
    """A split has an offset and two branches. A leaf has a level."""

    is_split: bool
    follows_split: bool = False
    offset: int = 0
    branches: list = field(default_factory=list)
    level: Fraction = Fraction(1, 2)


@dataclass
class Plane:
    index: int
    kind: int
    offsets: list = field(default_factory=list)
    nodes: list = field(default_factory=list)  # in preorder


class Hypothesis:
    """Version 1's whole hypothesis. A stage of version 2 reads only its own part of one."""

    def __init__(self, width=8, little_endian=False):
        self.width = self.coded_width = width
        self.little_endian, self.colours, self.lags = little_endian, None, None

    def read(self, stream):
        self.read_pipeline(stream)
        (row,) = column(stream, 1)
        require(row <= 2**29, "a row has at most 2^29 elements")
        return self.read_forest(stream)

    def read_forest(self, stream):
        self.read_period_and_runs(stream)
        self.planes = [Plane(*pair) for pair in enumerate(column(stream, self.coded_width))]
        require(all(p.kind in (ZEROS, FAIR, MODELLED) for p in self.planes), "a kind is 0 to 2")
        read_trees(stream, [plane for plane in self.planes if plane.kind == MODELLED])
        return self

    def read_pipeline(self, stream):
        log_width, *flags = column(stream, 5)
        require(log_width <= 6 and max(flags) <= 1, "the pipeline is a width and four flags")
        self.little_endian, palette, prediction, self.block_sort = flags
        self.width = self.coded_width = 2**log_width
        if self.block_sort:
            require(self.width == 8 and not palette and not prediction, "a block sort is of bytes")
        if palette:
            self.read_palette(stream)
        if prediction:
            self.read_prediction(stream)

    def read_palette(self, stream):
        count = column(stream, 1)[0] + 1
        require(self.width >= 8, "a palette needs W >= 8")
        require(count <= 2**16, "there are at most 2^16 colours")
        self.colours = ascending(column(stream, count))
        require(self.colours[-1] < 2**self.width, "a colour is under 2^W")
        self.coded_width = min(w for w in (1, 2, 4, 8, 16) if 2**w >= count)

    def read_prediction(self, stream):
        self.signed, channels, lags = column(stream, 3)
        channels, lags = channels + 1, lags + 1
        require(self.signed <= 1 and channels <= 64 and lags <= 32, "a predictor's limits")
        self.lags = [lag + 1 for lag in column(stream, lags)]
        require(max(self.lags) <= 2**22, "no lag is over 2^22")
        weights = [signed(value) for value in column(stream, channels * (lags - 1))]
        require(all(abs(weight) <= 2**20 for weight in weights), "weights are within 2^20")
        self.weights = [weights[c * (lags - 1) : (c + 1) * (lags - 1)] for c in range(channels)]

    def read_period_and_runs(self, stream):
        period, n_run_lags = column(stream, 2)
        self.period = period + 1
        require(self.period <= 2**16 and n_run_lags <= 64, "the limits on the period and run lags")
        self.run_lags = []
        if n_run_lags:
            precision, bin_index = column(stream, 2)
            require(precision <= 16, "a break's K is at most 2^16")
            self.break_level = jeffreys(bin_index + 1, 2**precision)
            distances = column(stream, n_run_lags - 1)
            require(all(distance <= 2**29 for distance in distances), "the limit on a run lag")
            self.run_lags = [1, *ascending(distances, before=1)]


def read_trees(stream, planes):
    offset_counts = column(stream, len(planes))
    require(all(count <= 63 for count in offset_counts), "a plane has at most 63 offsets")
    split_counts = column(stream, len(planes))
    require(sum(split_counts) <= 2**17, "there are at most 2^17 splits")

    distances = iter(column(stream, sum(offset_counts)))
    for plane, count in zip(planes, offset_counts, strict=True):
        plane.offsets = ascending(next(distances) for _ in range(count))
        require(all(offset <= 2**29 for offset in plane.offsets), "no offset is over 2^29")

    shape = column(stream, 2 * sum(split_counts) + len(planes))
    require(all(value <= 1 for value in shape), "a node is a split or a leaf")
    nodes = [Node(now, before) for now, before in zip(shape, [0, *shape], strict=False)]
    unclaimed = iter(nodes)
    for plane, count in zip(planes, split_counts, strict=True):
        plane.nodes = [next(unclaimed) for _ in range(2 * count + 1)]
        require(sum(node.is_split for node in plane.nodes) == count, "a split count is right")

    splits = [(plane, node) for plane in planes for node in plane.nodes if node.is_split]
    questions = column(stream, len(splits), [plane.index for plane, _ in splits])
    for (plane, node), question in zip(splits, questions, strict=True):
        require(question < len(plane.offsets), "a question is about one of the plane's offsets")
        node.offset = plane.offsets[question]

    for plane in planes:
        preorder = iter(plane.nodes)
        link(preorder, asked=set())
        require(next(preorder, None) is None, "a plane's nodes are one tree")
    read_levels(stream, [node for node in nodes if not node.is_split])


def link(preorder, asked):
    """Takes one subtree off the nodes, and returns its root."""
    node = next(preorder, None)
    require(node, "a plane's nodes are a whole tree")
    if node.is_split:
        require(node.offset not in asked, "no path asks about an offset twice")
        node.branches = [link(preorder, asked | {node.offset}) for _ in range(2)]
    return node


def read_levels(stream, leaves):
    precisions = column(stream, len(leaves))
    require(all(b <= 12 for b in precisions), "a leaf's K is at most 2^12")
    contexts = [leaf.follows_split for leaf, b in zip(leaves, precisions, strict=True) if b >= 1]
    halves = iter(column(stream, len(contexts), contexts))
    contexts = [b for b in precisions if b >= 2]
    bins = iter(column(stream, len(contexts), contexts))
    for leaf, b in zip(leaves, precisions, strict=True):
        saw(f"leaf: precision {min(b, 2)}")
        half = next(halves) if b >= 1 else 0
        from_edge = next(bins) if b >= 2 else 0
        require(half <= 1 and 2 * from_edge < 2**b, "a bin lies in its half")
        leaf.level = jeffreys(2**b - from_edge if half else 1 + from_edge, 2**b)
