"""Saved models, and the records that are coded under them."""

from dataclasses import dataclass
from math import lcm, prod

from .basics import Fields, require, saw, xxh3
from .container import LARGEST_FRAME, read_files
from .exact import Stream
from .header import ARRAY, BYTES, Header
from .hypothesis import Hypothesis
from .part_two import read_part_two, require_suited_to_lanes
from .pipeline import Pipeline
from .transforms import elements_to_bytes

USUAL, OTHER_LENGTH, STORED, FILE = range(4)


@dataclass
class Model:
    header: Header
    usual_bits: int
    groups: int
    hypothesis: Hypothesis | Pipeline
    key: int


def read_model(data):
    fields, key = Fields(data[:-8]), int.from_bytes(data[-8:], "little")
    require(fields.take(3) == b"\x89\x32\x4d", "a model starts with the magic")
    require(key == xxh3(fields.data, 0), "the key is right")
    require(not fields.data[3:4] or not fields.data[3] & 8, "a model has no base")
    header = Header(fields)
    usual_bits, groups = fields.varint(), fields.integer(1) if header.version == 1 else 0
    require(0 < usual_bits <= 8 * LARGEST_FRAME, "a usual record has 1 bit to 64 MiB")
    require(groups <= 8, "there are at most 8 groups")
    stream = Stream(fields.rest())
    if header.version == 1:
        hypothesis = Hypothesis().read(stream)
        require(not hypothesis.block_sort, "a model has no block sort")
    else:
        hypothesis = Pipeline(stream)
        require(all(own.suits_records for own in hypothesis.stages()), "no stage needs a side")
    stream.end_of_data()
    if header.form == ARRAY:
        require(usual_bits == prod(header.shape) * header.item_bits, "bits is the array's length")
    require(usual_bits % unit_bits(header) == 0, "a usual record has a whole length")
    if groups:
        require_suited_to_lanes(hypothesis)
        cycle = lcm(64, hypothesis.coded_width * hypothesis.period)
        length = 8 * -(-usual_bits // 8) // hypothesis.width * hypothesis.coded_width
        require(length // (32 * groups) // cycle * cycle >= 512, "there is an S for these lanes")
    return Model(header, usual_bits, groups, hypothesis, key)


def read_record(model, data):
    """The record's output bytes."""
    fields = Fields(data)
    checksum, mode = divmod(fields.integer(4), 4)
    saw(f"record: mode {mode}")

    def check(packed, n):
        require(checksum == xxh3(packed, model.key ^ n) % 2**32 >> 2, "the checksum is right")

    if mode == FILE:
        file = fields.rest()
        check(file, 0)
        return read_files(file)

    n = model.usual_bits if mode == USUAL else fields.varint() * unit_bits(model.header)
    size = -(-n // 8)
    require(size <= LARGEST_FRAME, "a record has at most 64 MiB")
    if mode == STORED:
        packed = fields.rest()
        require(len(packed) == size, "a stored record has its length")
    elif model.header.version >= 2:
        require(n, "a coded record is not empty")
        sides = model.hypothesis.read_sides(None, size)
        packed = model.hypothesis.decode(sides, fields.rest(), b"", n == model.usual_bits)
    else:
        count, spare = divmod(8 * size, model.hypothesis.width)
        require(count and not spare, "a coded record is one or more whole elements")
        laned = mode == USUAL and model.groups > 0
        if laned:
            saw("record: laned")
        elements = read_part_two(fields.rest(), count, model.hypothesis, laned)
        packed = elements_to_bytes(elements, model.hypothesis)
    check(packed, n)
    require(not packed or packed[-1] % 2 ** (-n % 8) == 0, "the padding is zeros")
    return model.header.output(packed, n)


def unit_bits(header):
    """The bits in one unit of a record's length."""
    if header.form == ARRAY:
        return prod(header.shape[1:]) * header.item_bits
    return 8 if header.form == BYTES else 1
