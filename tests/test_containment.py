"""Damage costs only the frames that it touches, and all that is sound before it comes out."""

import io
import itertools
from pathlib import Path

import numpy as np
import pytest
import reference
from forge.files import file_of
from forge.payloads import Recipe, context
from shapes import signal

import twopart
from twopart import CorruptDataError

SIGNAL = np.rint(900 * signal(200_000)).astype("<i2").tobytes()


def flipped(blob, place):
    return blob[:place] + bytes([blob[place] ^ 4]) + blob[place + 1 :]


def lost_frames(blob, frame_size):
    lost = []
    with twopart.open(io.BytesIO(blob)) as file:
        for number, start in enumerate(range(0, len(SIGNAL), frame_size)):
            try:
                file.seek(start)
                assert file.read(frame_size) == SIGNAL[start : start + frame_size]
            except twopart.TwopartError:
                lost.append(number)
    return lost


@pytest.mark.parametrize("frame_size", [40_000, 65_536, 133_332])
@pytest.mark.parametrize("place", [4, 6, 12, 20])
def test_damage_to_a_model_loses_only_its_frame(frame_size, place):
    blob = twopart.compress(SIGNAL, frame_size=frame_size)
    assert lost_frames(flipped(blob, place), frame_size) == [0]


def test_small_frames_share_a_model_only_within_64_kib():
    blob = twopart.compress(SIGNAL, frame_size=4096)
    lost = lost_frames(flipped(blob, 12), 4096)
    assert len(lost) > 1 and set(lost) <= set(range(16))


def test_an_error_names_the_frame_whose_model_is_reused():
    blob, output = file_of(*context(np.random.default_rng(0), Recipe(500, 8), segments=3))
    with twopart.open(io.BytesIO(flipped(blob, 12))) as file:
        file.seek(len(output) - 1)
        with pytest.raises(twopart.TwopartError, match=r"frame 3, .* or in frame 1, whose model"):
            file.read()


@pytest.mark.parametrize("threads", ["-T1", "-T2", "-T5"])
@pytest.mark.parametrize("how", [["-dc"], ["decompress", "--range=0:"]])
def test_all_before_a_cut_comes_out(cli, how, threads):
    blob = twopart.compress(SIGNAL, model="stored", frame_size=50_000)
    for kept, sound in ((280_000, 250_000), (len(blob) - 1, len(SIGNAL))):
        Path("cut.2p").write_bytes(blob[:kept])
        result = cli(*how, threads, "cut.2p", status=1)
        assert result.failed_with("truncated") and result.out == SIGNAL[:sound]


def in_blocks(blob, size):
    return blob + bytes(-len(blob) % size)


PARTS = [twopart.compress(SIGNAL[:size], frame_size=1000) for size in (10, 3000)]


@pytest.mark.parametrize("zeros", [1, 3, 512, 10_240])
def test_zeros_may_end_the_data(zeros):
    for part in PARTS:
        for read in (twopart.decompress, reference.read_files):
            assert read(part + bytes(zeros)) == read(part)


def test_files_that_tar_has_padded_may_be_joined():
    for first, second in itertools.product(PARTS, repeat=2):
        joined = in_blocks(first, 10_240) + in_blocks(second, 512) + first
        expected = twopart.decompress(first + second + first)
        assert twopart.decompress(joined) == reference.read_files(joined) == expected
        with twopart.open(io.BytesIO(joined)) as file:
            assert file.seek(-5, io.SEEK_END) and file.read() == expected[-5:]


def test_a_wiped_part_is_not_taken_for_padding():
    wiped = PARTS[0] + bytes(len(PARTS[1])) + PARTS[0]
    with pytest.raises(CorruptDataError, match="junk"):
        twopart.decompress(wiped)
    with pytest.raises(reference.Refused):
        reference.read_files(wiped)


def test_appending_after_padding_stays_readable(tmp_path):
    path = tmp_path / "padded.2p"
    path.write_bytes(in_blocks(PARTS[0], 512))
    with twopart.open(path, "ab") as file:
        file.write(b"more")
    assert twopart.decompress(path.read_bytes()) == SIGNAL[:10] + b"more"
    path.write_bytes(PARTS[0] + bytes(7))
    with pytest.raises(CorruptDataError, match=r"cannot append.*zeros"):
        twopart.open(path, "ab")
