"""Hints from headers: what each format yields, and that a bad header costs only size."""

import io
import struct

import headers
import numpy as np
import pytest

import twopart
from twopart.container.header import Content, Form
from twopart.encoder import constants
from twopart.encoder.hints.finder import Finder
from twopart.stream import Element


def field(dtype, *shape):
    """Smooth along every axis."""
    values = np.random.default_rng(0).normal(size=shape)
    for axis in range(len(shape)):
        values = values.cumsum(axis)
    return ((values - values.min()) / np.ptp(values) * 250).astype(dtype)


SOUND, RGB, GREY = field("<i2", 900, 2), field("u1", 30, 41, 3), field(">u2", 30, 41)
BIG, LITTLE, SHORTS = field(">f4", 4, 20, 30), field("<f4", 4, 20, 30), field(">i2", 4, 20, 30)
LARGE = field("<i2", 4, 180, 190)
OF_BIG, OF_LITTLE = ((Element(32, little), "f", (30, 600), 9600) for little in (False, True))
OF_SHORTS = Element(16), "i", (30, 600), 4800
OF_LARGE = Element(16, True), "i", (190, 34200), LARGE.nbytes
FILES = {
    "wav": (headers.wav(SOUND, 2), [(Element(16, True), "i", (2,), 3600)]),
    "wav of 24 bits": (headers.wav(SOUND, 3), [(Element(24, True), "i", (2,), 5400)]),
    "wav of floats": (headers.extensible_wav(SOUND), [(Element(32, True), "f", (2,), 7200)]),
    "ppm": (headers.pnm(RGB), [(Element(8), "u", (3, 123), 3690)]),
    "pgm": (headers.pnm(GREY), [(Element(16), "u", (41,), 2460)]),
    "bmp": (headers.bmp(RGB), [(Element(8), "u", (3, 124), 3720)]),
    "tiff": (headers.tiff(GREY[None]), [(Element(16), "u", (41,), 2460)]),
    "tiff stack": (headers.tiff(LITTLE), [OF_LITTLE]),
    "compressed tiff": (headers.tiff(LITTLE, compression=5), []),
    "nifti": (headers.nifti(LITTLE), [OF_LITTLE]),
    "big-endian nifti": (headers.nifti(SHORTS), [OF_SHORTS]),
    "fits": (headers.fits(BIG, SHORTS), [OF_BIG, OF_SHORTS]),
    "netcdf": (headers.netcdf(BIG, SHORTS), [OF_BIG, OF_SHORTS]),
    "netcdf records": (headers.netcdf(BIG, in_records=True), [OF_BIG]),
    "netcdf turns": (headers.netcdf(BIG, SHORTS, in_records=True), []),
    "checkpoint": (headers.checkpoint(LITTLE, LITTLE + 1), [OF_LITTLE] * 2),
    "npz": (headers.npz(LARGE, GREY, LARGE // 2), [OF_LARGE] * 2),
    "tar": (
        headers.tar(headers.pnm(RGB), headers.nifti(LARGE), headers.npz(LARGE // 2)),
        [OF_LARGE] * 2,
    ),
}


def hints_of(file, frame_size=1 << 23):
    finder, data = Finder(Content(Form.BYTES)), np.frombuffer(file, np.uint8)
    starts = range(0, len(data), frame_size)
    return sorted(
        {own for at in starts for own in finder.hints_for(data[at:][:frame_size], at)},
        key=lambda own: own.first,
    )


@pytest.mark.parametrize("name", FILES)
def test_a_header_declares_its_arrays(name):
    file, expected = FILES[name]
    found = [(own.element, own.kind, own.strides, own.stop - own.first) for own in hints_of(file)]
    assert found == expected
    assert twopart.decompress(twopart.compress(file)) == file


@pytest.mark.parametrize("name", ["tar", "npz", "checkpoint", "fits"])
def test_later_frames_find_their_members(name):
    file, _ = FILES[name]
    found = hints_of(file, frame_size=8192)
    assert found == hints_of(file)
    arrays = [own.tobytes() for own in (LARGE // 2, LITTLE + 1, SHORTS)]
    assert file[found[-1].first : found[-1].stop] in arrays


@pytest.mark.parametrize("write", [headers.nifti, headers.tiff, headers.netcdf])
def test_a_file_costs_little_more_than_its_array(write):
    array = field(">f4", 12, 50, 70)
    assert len(twopart.compress(write(array))) < 1.01 * len(twopart.compress(array)) + 500


@pytest.mark.parametrize("name", ["tar", "npz", "checkpoint"])
def test_the_bytes_do_not_depend_on_pieces_or_threads(name):
    file, written = FILES[name][0], set()
    for piece, threads in ((len(file), 1), (1001, 2)):
        with twopart.open(
            out := io.BytesIO(), "wb", frame_size=len(file) // 3, threads=threads
        ) as writer:
            for first in range(0, len(file), piece):
                writer.write(file[first : first + piece])
        written.add(out.getvalue())
    assert len(written) == 1


def damaged(file, rng):
    """With a few bytes changed just before some hint's elements, and perhaps cut."""
    ends = [own.first for own in hints_of(file)] or [200]
    own, end = bytearray(file), rng.choice(ends)
    places = [at for at in range(max(end - 3000, 0), end) if own[at] not in b"\0 " or at < 120]
    for place in rng.choice(places, rng.integers(1, 4)):
        own[place] = rng.choice([0, 1, 0x7F, 0xFF, ord("9"), rng.integers(256)])
    return bytes(own[: rng.choice([len(own), len(own), rng.integers(end), rng.integers(len(own))])])


@pytest.mark.parametrize("name", FILES)
def test_damaged_headers_round_trip(name):
    file, rng = FILES[name][0], np.random.default_rng(list(name.encode()))
    for turn in range(150):
        own = damaged(file, rng)
        assert all(0 <= hint.start <= hint.first < hint.stop for hint in hints_of(own))
        if turn < (20 if len(file) < 1 << 16 else 3):
            size = rng.choice([1 << 20, len(file) // 2])
            assert twopart.decompress(twopart.compress(own, frame_size=int(size))) == own


@pytest.mark.parametrize("name", FILES)
def test_every_format_can_be_coded_against_a_base(name):
    base = FILES[name][0]
    file = base[:-300] + bytes(99) + base[-201:]
    assert twopart.decompress(twopart.compress(file, base=base), base=base) == file


def test_a_forged_offset_does_not_leave_the_data_loose():
    file = bytearray(headers.nifti(LARGE))
    honest = len(twopart.compress(bytes(file)))
    struct.pack_into("<f", file, 108, len(file) - 1000)
    assert len(twopart.compress(bytes(file))) < 1.3 * honest


def test_a_forged_width_costs_little():
    file = bytearray(headers.bmp(field("u1", 200, 300, 3)))
    honest = len(twopart.compress(bytes(file)))
    struct.pack_into("<I", file, 18, 400)
    assert len(twopart.compress(bytes(file))) < 1.05 * honest


def test_hints_are_bounded():
    assert len(hints_of(headers.netcdf(*[SHORTS[:1]] * 500))) == constants.SMALL_ARRAYS
    assert not hints_of(headers.netcdf(*[SHORTS[:1, :1, :2]] * 9000))
    assert not hints_of(headers.tar(*[b""] * constants.HEADERS, headers.nifti(LARGE)))
