"""Forged input past a limit is refused before anything is allocated for it."""

import io
import json
import tracemalloc
from dataclasses import replace

import frozen
import numpy as np
import pytest
import reference
import xxhash
from forge.files import file_of
from forge.payloads import Piece, Recipe, context, stored

import twopart
from twopart.container.header import Content, Form
from twopart.container.pipeline import Pipeline
from twopart.container.records import SavedModel, save_model
from twopart.container.segment import Coded, Kind, Segment
from twopart.entropy.columns import ColumnWriter
from twopart.entropy.fields import varint
from twopart.models.stored import Stored
from twopart.stream import Element
from twopart.transforms.elements import Elements, LooseBytes
from twopart.transforms.palette import Palette

MIB = 1 << 20
BYTES, ARRAY = b"\x892P\x10", b"\x892P\x13"
PLAIN_BITS = [0, 0, 0, 0, 0], [0]
"""The columns before the forest, for elements of one bit."""
BERNOULLI, CONTEXT = 1, 2
"""Kinds of frame in version 1."""
PREDICTED = [3, 0, 0, 1, 0]


def columns(*values):
    writer = ColumnWriter()
    for column in values:
        writer.column(column)
    return writer.finish()[0].tobytes()


def frame(kind, size, payload, variant=0, last=True):
    flags = kind | 4 * last | variant << 4
    return bytes([flags]) + varint(size) + varint(len(payload)) + payload + bytes(4)


def part_one(*values, size=1000):
    return BYTES + frame(CONTEXT, size, columns(*values))


def segment(payload, kind=Kind.PIPELINE):
    """A file of version 2."""
    return (
        b"\x892P\x20"
        + bytes([kind << 2 | 2])
        + varint(1000)
        + varint(len(payload))
        + payload
        + bytes(4)
    )


def palettes(colours, count):
    """A segment of two bytes, under `count` palettes of so many 16-bit colours."""
    palette = Palette(np.arange(colours, dtype=np.uint64), Element(16, True))
    pipeline = Pipeline.chain(Elements(palette.element, 0), *[palette] * count, Stored())
    sides = [LooseBytes(*np.empty((2, 0), np.uint8)), *[None] * count]
    return Piece(np.zeros(2, np.uint8), Coded(16, pipeline, sides, [bytes(2)]).packed(None))


def array(dtype, *shape):
    text = json.dumps(dtype).encode()
    return ARRAY + varint(len(text)) + text + b"".join(map(varint, (len(shape), *shape)))


def peak_memory(call):
    call()  # Importing and loading are not what is measured.
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def refusal(error, words, call, *arguments):
    def refuse():
        with pytest.raises(error, match=words):
            call(*arguments)

    return refuse


def read_as_a_file(blob):
    with twopart.open(io.BytesIO(blob)) as file:
        return file.read()


PAST_A_LIMIT = {
    "size of a frame": BYTES + frame(BERNOULLI, 64 * MIB + 1, b""),
    "size of a payload": BYTES + frame(BERNOULLI, 10, bytes(2 * 10 + 4097)),
    "rank": array("|u1", *[1] * 65),
    "extent": array("<u2", 2**31, 2**31),
    "size of the dtype": ARRAY + varint(MIB + 1),
    "size of a tree": part_one(*PLAIN_BITS, [0, 0], [2], [1], [2**17 + 1]),
    "size of the trees": part_one([1, 0, 0, 0, 0], [0], [0, 0], [2, 2], [1, 1], [2**17, 1]),
    "number of offsets": part_one(*PLAIN_BITS, [0, 0], [2], [64]),
    "an offset": part_one(*PLAIN_BITS, [0, 0], [2], [2], [0], [2**29, 0]),
    "period": part_one(*PLAIN_BITS, [2**16, 0]),
    "palette": part_one([6, 0, 1, 0, 0], [2**16]),
    "number of run lags": part_one(*PLAIN_BITS, [0, 65]),
    "a run lag": part_one(*PLAIN_BITS, [0, 2], [0, 0], [2**29 + 1]),
    "channels": part_one(PREDICTED, [0, 64, 0]),
    "number of lags": part_one(PREDICTED, [0, 0, 32]),
    "a lag": part_one(PREDICTED, [0, 0, 0], [2**22]),
    "a weight": part_one(PREDICTED, [0, 0, 1], [0, 1], [2**21 + 1]),
    "row": part_one(PLAIN_BITS[0], [2**29 + 1]),
    "copies": part_one(*PLAIN_BITS, [0, 0], [0], [126, 0]),
    "transforms and models": segment(columns(*[[1], [3, 0], [0]] * 33)),
    "work for each byte": segment(columns([1], [0, 0], [0], *[[7], [0, 0, 0], [0]] * 8, [0])),
    "two streams": segment(columns([1], [5, 0], [0], [13], [0], [13], [0])),
    "number of matches": segment(columns([3], [0], [501])),
    "number of lane groups": segment(columns([2], [9])),
    "size of a slice": segment(columns([8], [2**11 - 2, 2**11 - 1])),
    "length of an axis": segment(columns([15], [2**26, 0])),
    "number of segments": b"\x892P\x20" + 4097 * b"\0\1\0",
    "values in a pipeline": file_of([palettes(1 << 16, 30)] * 128).blob,
    "number of values in a pipeline": part_one([4, 0, 1, 0, 0], [29_999], [0] * 30_000),
    "values in the side information": segment(
        columns([1], [4, 0], [0], [11], [0, 0, 1, 0], [1, 0], [0], [0], [0, 9000, 0], [0] * 9000)
    ),
    "head": part_one(*PLAIN_BITS, [0, 0], [0], [0, 1001]),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_past_a_limit(name):
    for read in (twopart.decompress, twopart.decompress_bits, read_as_a_file):
        assert peak_memory(refusal(twopart.LimitError, name, read, PAST_A_LIMIT[name])) < MIB
    with pytest.raises(reference.Refused):
        reference.read_files(PAST_A_LIMIT[name])


@pytest.mark.parametrize("read", ["decompress", "decompress_bits", "decompress_array"])
def test_past_the_default_max_size(read):
    blob = BYTES + 65 * frame(BERNOULLI, 64 * MIB, b"", last=False)
    assert peak_memory(refusal(twopart.LimitError, "max_size", getattr(twopart, read), blob)) < MIB


def test_past_the_limits_of_records_and_codewords():
    model = twopart.Model.from_bytes(frozen.load("bytes.model"))
    saved = b"\x892M\x10" + varint(8 * 64 * MIB + 8) + b"\0"
    saved += xxhash.xxh3_64_intdigest(saved).to_bytes(8, "little")
    for refuse in (
        refusal(twopart.LimitError, "length", model.decode, b"\1\0\0\0" + varint(64 * MIB + 1)),
        refusal(twopart.LimitError, "length", twopart.Model.from_bytes, saved),
        refusal(twopart.OptionError, "n_bits", twopart.decompress_raw, b"", 2**40 + 1),
    ):
        assert peak_memory(refuse) < MIB


def test_a_column_too_long_for_its_payload_is_not_allocated():
    size = 8 * MIB
    blob = part_one(*PLAIN_BITS, [0, 0], [0], [size // 8, 0], size=size)
    refuse = refusal(twopart.CorruptDataError, "past the end", twopart.decompress, blob)
    assert peak_memory(refuse) < size + MIB


@pytest.mark.parametrize("read", ["decompress", "decompress_bits"])
def test_the_tables_of_earlier_hypotheses_are_let_go(read):
    """Each pair of frames has tables of a megabyte, a thousand times its size in the file."""
    recipe = Recipe(2048, 8, offsets=16, splits=0, lanes=32, rates=(0.001,))
    blob, _ = file_of(*context(np.random.default_rng(0), recipe, segments=2) * 40)
    assert peak_memory(lambda: getattr(twopart, read)(blob, threads=1)) < 16 * MIB


@pytest.mark.parametrize("segments", [1, 2])
def test_and_so_are_those_of_earlier_segments_in_a_frame(segments):
    recipe = Recipe(2048, 8, offsets=16, splits=0, lanes=32, rates=(0.001,))
    blob, _ = file_of(context(np.random.default_rng(0), recipe, segments) * 40)
    assert peak_memory(lambda: twopart.decompress(blob, threads=1)) < 16 * MIB


def test_neither_frames_nor_joined_files_get_round_the_limit_on_a_pipeline():
    large = palettes(1 << 13, 1)
    for blob in (file_of(*[large] * 100).blob, file_of(large).blob * 100):
        with pytest.raises(twopart.LimitError, match="values in a pipeline"):
            twopart.decompress(blob)


def test_a_tiny_last_frame_may_send_an_earlier_pipeline_again():
    blob, output = file_of(stored(np.zeros(8 << 13, bool)), palettes(1 << 13, 1))
    assert twopart.decompress(blob) == reference.read_files(blob) == output


def test_running_out_of_memory_is_a_limit(monkeypatch):
    monkeypatch.setattr(Segment, "decode", lambda *_: np.empty(1 << 62, np.uint8))
    with pytest.raises(twopart.LimitError, match="memory"):
        twopart.decompress(frozen.load("stored.2p"))


@pytest.mark.parametrize(
    "dtype",
    ["<M8[s/0]", "<m8[0s]", "|O", "O", "T", "<b1", "|i4", "bool", "long", "<l", "<a3", "<i4,<i4"],
)
def test_dtypes_that_the_format_does_not_have(dtype):
    for described in (dtype, {"fields": [["a", dtype, 0]], "itemsize": 8}):
        with pytest.raises(twopart.CorruptDataError, match="dtype"):
            twopart.decompress_array(array(described, 1))


def test_padding_must_be_zeros():
    piece = stored(np.ones(8, bool))
    piece = piece._replace(segment=piece.segment._replace(n_bits=5))
    with pytest.raises(twopart.CorruptDataError, match="padding"):
        twopart.decompress(file_of(piece, content=Content(Form.BITS)).blob)


def test_a_tree_that_is_one_split_and_no_leaves():
    blob = part_one(*PLAIN_BITS, [0, 0], [2], [0], [0], [1], [0], [0, 0])
    with pytest.raises(twopart.CorruptDataError, match="tree"):
        twopart.decompress(blob)


def test_a_model_with_a_broken_tree_does_not_load():
    model = SavedModel(frozen.load("bools.model"))
    *stages, context = model.pipeline.stages
    trees = context.forest.trees
    broken = replace(context.forest, trees=replace(trees, questions=np.minimum(trees.questions, 1)))
    pipeline = Pipeline.chain(*stages, replace(context, forest=broken))
    saved = save_model(replace(model.content, version=2), model.n_bits, pipeline)
    with pytest.raises(twopart.CorruptDataError, match="twice"):
        twopart.Model.from_bytes(saved)


@pytest.mark.parametrize(
    ("blob", "what"),
    [
        (b"\x892P\x40", "format version 4"),
        (segment(b"", kind=5), "a segment of kind 5"),
        (segment(columns([2 * 40 + 1])), "transform 40"),
        (segment(columns([1], [3, 0], [0], [2 * 40])), "model 40"),
    ],
)
def test_an_unknown_tag_is_from_a_newer_release(blob, what):
    with pytest.raises(twopart.CorruptDataError, match=f"^written by a newer twopart.*{what}"):
        twopart.decompress(blob)
