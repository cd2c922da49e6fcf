"""Short texts, and the model that learns as it codes them."""

import gzip
import pydoc_data.topics
from pathlib import Path

import numpy as np
import pytest
import reference
from forge.files import file_of
from forge.payloads import Piece, adaptive
from mixtures import log, prose

import twopart
from twopart.container.pipeline import Pipeline
from twopart.models.adaptive import coder
from twopart.models.adaptive.model import LONGEST, Adaptive
from twopart.stream import Stream

PROSE = Path(pydoc_data.topics.__file__).read_bytes()
SOURCES = sorted(Path(twopart.__file__).parent.glob("cli/*.py"))


@pytest.mark.parametrize("width", range(1, 9))
def test_the_reference_decodes_it_and_it_is_within_two_bits_of_its_ideal(width):
    rng = np.random.default_rng(width)
    for length in (1, 2, 33, 600):
        data = np.frombuffer(PROSE, np.uint8)[rng.integers(9999) :][:length]
        data = np.where(rng.random(length) < 0.1, ~data, data) % np.uint16(1 << width)
        blob = file_of(adaptive(original := data.astype(np.uint8).tobytes(), width)).blob
        assert twopart.decompress(blob) == reference.read_files(blob) == original
        code = coder.encode(np.frombuffer(original, np.uint8), width)
        written, ideal = coder.decode(code, width, np.empty(length, np.uint8))
        assert ideal - 0.01 <= written <= ideal + 2.01


def test_the_same_in_every_extreme():
    """Runs drive the logit to its bounds, and long lines the column."""
    data = bytes(1500) + b"\xff" * 1500 + b"\n" + bytes(range(256)) * 2 + b"\n" * 300
    blob = file_of(adaptive(data, 8)).blob
    assert reference.read_files(blob) == twopart.decompress(blob) == data


def test_source_files_are_smaller_than_under_gzip():
    for path in SOURCES:
        text = path.read_bytes()
        assert len(blob := twopart.compress(text)) < 0.95 * len(gzip.compress(text, 9)), path.name
        assert twopart.decompress(blob) == text


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("e", "é").encode("cp1252", "replace"),
        lambda text: text.encode("utf-16"),
        lambda text: "".join(text.split()).encode(),
    ],
)
def test_however_a_text_was_saved(saved):
    data = saved(SOURCES[1].read_text())
    assert len(twopart.compress(data)) < len(gzip.compress(data, 9))


def test_what_suits_another_model_still_gets_it():
    assert len(twopart.compress(PROSE[5000:5300] * 200)) < 400
    tosses = np.random.default_rng(0).choice([b"0 ", b"1 "], 8000, p=(0.8, 0.2)).tobytes()
    assert len(twopart.compress(tosses)) < 8000 * 0.722 / 8 + 60


def test_its_price_alone_decides_where_so_slow_a_model_is_used():
    assert twopart.analyze(PROSE[: 1 << 16]).model == "adaptive"
    lines = log(np.random.default_rng(0), 317_000).tobytes()
    assert len(twopart.compress(lines)) < 1.15 * len(twopart.compress(lines, effort=3))
    words = prose(np.random.default_rng(0), 1 << 20).tobytes()[: 1 << 20]
    assert twopart.analyze(words).model != "adaptive"


def test_it_declines_what_it_cannot_code():
    for data in (np.array([128], np.uint8), np.zeros(LONGEST + 1, np.uint8)):
        assert Pipeline(Adaptive(7)).encode([Stream.of_bytes(data)]) is None


def test_a_longer_stream_is_refused_at_once():
    segment = adaptive(b"abc", 7).segment._replace(n_bits=8 * LONGEST + 8)
    with pytest.raises(twopart.LimitError, match="adaptive"):
        twopart.decompress(file_of(Piece(np.zeros(LONGEST + 1, np.uint8), segment)).blob)
