"""What the container allows beyond what the encoder writes today."""

import io
from dataclasses import dataclass

import numpy as np
import pytest

import twopart
from twopart import transforms
from twopart.container import frame
from twopart.container.header import Content
from twopart.container.pipeline import Pipeline
from twopart.container.segment import Coded
from twopart.encoder.writer import FileWriter
from twopart.models.bernoulli.model import Bernoulli, quantizer_for
from twopart.models.stored import Stored
from twopart.options import Options
from twopart.stream import Stream
from twopart.transforms.base import Transform


@dataclass(frozen=True)
class Unzip(Transform):
    """Hands on the even bytes and the odd ones."""

    def growth(self, element):
        return 1, 1

    def outputs(self, element):
        return element, element

    def lengths(self, side, length):
        return (length + 1) // 2, length // 2

    def forward(self, stream, side):
        return None, [Stream.of_bytes(stream.data[:, first::2].copy()) for first in (0, 1)]

    def inverse(self, side, streams, out):
        out.data[:, ::2], out.data[:, 1::2] = (own.data for own in streams)

    def describe(self, side, element):
        return ["unzipped"]


def test_a_new_transform_needs_only_a_tag_and_may_hand_on_two_streams(monkeypatch):
    data = np.random.default_rng(0).integers(0, (1, 256), (500, 2), np.uint8).ravel()
    coin = Bernoulli.of(quantizer_for(4000, None, "jeffreys"), 4000, False)
    pipeline = Pipeline(Unzip(), (Pipeline(coin), Pipeline(Stored())))
    with monkeypatch.context() as patch:
        patch.setitem(transforms.TAGS, 90, f"{__name__}.Unzip")
        (body,) = pipeline.encode(pipeline.forward(Stream.of_bytes(data)))
        segment = Coded(8000, pipeline, [None], body).packed(None)
        blob = Content().header + b"".join(frame.pack(Content(), 0, data, True, [segment]))
        assert twopart.decompress(blob) == data.tobytes() and len(blob) < 530
    with pytest.raises(twopart.TwopartError, match=r"newer twopart.*transform 90"):
        twopart.decompress(blob)


def test_frames_may_differ_in_size(monkeypatch):
    sizes = iter([10, 39_990, 1, 4999, 15_000])
    monkeypatch.setattr("twopart.encoder.framing._in_slices", lambda *_: next(sizes))
    data, file = np.arange(30_000, dtype="<u2").view(np.uint8), io.BytesIO()
    writer = FileWriter(file.write, Content(), Options(threads=1, frame_size=1))
    writer.add(data, last=True)
    writer.close()
    assert next(sizes, None) is None
    assert twopart.decompress(file.getvalue()) == data.tobytes()
    with twopart.open(io.BytesIO(file.getvalue())) as reader:
        for place in (59_000, 5, 39_999, 44_000):
            reader.seek(place)
            assert reader.read(1500) == data[place : place + 1500].tobytes()
