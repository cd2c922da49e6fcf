"""Any flipped bit, truncation or junk gives one of twopart's errors, or exactly the original."""

import io
import subprocess
import sys

import frozen
import numpy as np
import pytest
from shapes import cells, field, signal

import twopart

FILES = [
    *("empty", "stored", "stored-little", "array-of-times", "array-empty", "mixed"),
    *("bernoulli-last-bits", "bernoulli-gaps", "bernoulli-lanes", "context-ragged"),
    *("context-nibbles-flat", "context-palette-1", "context-copies", "context-sorted"),
    *("context-lanes-skipped", "bernoulli-lanes-sparse"),
    # Of version 2, which has tests of its own below for what the search finds.
    *(
        name[:-3]
        for name in frozen.manifest()
        if "forged" in name and name.endswith(".2p") and len(frozen.load(name)) < 400
    ),
]
MODELS = ["bytes", "coin", "bools", "labels", "lanes"]


def damaged(blob, zeros_are_junk=False):
    for place in range(8 * len(blob)):
        copy = bytearray(blob)
        copy[place // 8] ^= 1 << place % 8
        yield bytes(copy)
    for size in range(len(blob)):
        yield blob[:size]
    for junk in (b"\xff", b"\n", bytes(16) + b"\1", blob[:3], blob[:-1], blob[-16:-1], blob[4:]):
        yield blob + junk
    if zeros_are_junk:  # After a .2p file they are padding.
        yield from (blob + b"\0", blob + bytes(16))


def is_refused(read, blob, original):
    try:
        assert read(blob) == original
    except twopart.TwopartError:
        return True
    return False


def as_bits(blob):
    bits = twopart.decompress_bits(blob, threads=1)
    return bits.endian, bits


def as_array(blob):
    array = twopart.decompress_array(blob, threads=1)
    return array.dtype, array.shape, array.tobytes()


def by_seeking(blob, starts):
    """Each read stands alone, so that one which misses the damage must still be right."""
    with twopart.open(io.BytesIO(blob), threads=1) as file:
        for start in starts:
            try:
                yield file.seek(*start), file.read(7)
            except twopart.TwopartError:
                yield None


@pytest.mark.parametrize("name", FILES)
def test_damaged_files(name):
    blob = frozen.load(f"{name}.2p")
    readers = [lambda blob: twopart.decompress(blob, threads=1)]
    if len(blob) < 250:
        readers += [as_array if name.startswith(("array", "mixed")) else as_bits]
    for read in readers:
        original = read(blob)
        passed = [bad for bad in damaged(blob) if not is_refused(read, bad, original)]
        # Only a bit that nothing depends on, such as a stream's padding, may change unnoticed.
        assert all(len(bad) == len(blob) for bad in passed)


@pytest.mark.parametrize(
    ("values", "phrase"),
    [
        (np.rint(9 * signal(600)).astype(np.int16), "16-bit"),
        (np.where(field((600,)) > 2, np.nan, np.round(signal(600), 1)), "steps of 0.1"),
        (field((400,)).astype(np.float32), "fixed point"),
    ],
)
def test_damaged_numbers(values, phrase):
    (found,), blob = twopart.analyze(values).found, twopart.compress(values)
    assert phrase in found and "each value predicted" in found
    original = as_array(blob)
    passed = [bad for bad in damaged(blob) if not is_refused(as_array, bad, original)]
    assert all(len(bad) == len(blob) for bad in passed)


def test_damaged_text():
    text = __doc__.encode() * 2
    assert twopart.analyze(text).model == "adaptive"
    blob = twopart.compress(text)
    passed = [bad for bad in damaged(blob) if not is_refused(twopart.decompress, bad, text)]
    assert all(len(bad) == len(blob) for bad in passed)


def test_damaged_labels():
    volume = np.uint16(1000) * cells((5, 30, 40), 9, depth=8).T
    (found,), blob = twopart.analyze(volume).found, twopart.compress(volume)
    assert "to the front" in found and "outlines" in found
    original = as_array(blob)
    passed = [bad for bad in damaged(blob) if not is_refused(as_array, bad, original)]
    assert all(len(bad) == len(blob) for bad in passed)


@pytest.mark.parametrize("name", ["stored", "bernoulli-lanes", "context-copies", "mixed"])
def test_seeking_in_damaged_files(name):
    blob = frozen.load(f"{name}.2p")
    size = len(twopart.decompress(blob))
    starts = [(size // 2, io.SEEK_SET), (-3, io.SEEK_END), (0, io.SEEK_SET)]
    original = list(by_seeking(blob, starts))
    assert None not in original
    for bad in damaged(blob):
        for got, expected in zip(by_seeking(bad, starts), original, strict=True):
            assert got in (None, expected)


@pytest.mark.parametrize("name", MODELS)
def test_damaged_models(name):
    for bad in damaged(frozen.load(f"{name}.model"), zeros_are_junk=True):
        with pytest.raises(twopart.CorruptDataError):
            twopart.Model.from_bytes(bad)


@pytest.mark.parametrize("name", MODELS)
def test_damaged_records(name):
    model = twopart.Model.from_bytes(frozen.load(f"{name}.model"))
    names = [own for own in frozen.manifest() if own.startswith(f"{name}-")]
    records = [frozen.load(own) for own in names[1:]]
    assert {record[0] & 3 for record in records} == {0, 1, 2, 3}

    def read(record):
        value = model.decode(record)
        return type(value), len(value), frozen.as_output(value)

    for record in records:
        original = read(record)
        passed = [
            bad
            for bad in damaged(record, zeros_are_junk=True)
            if not is_refused(read, bad, original)
        ]
        assert all(len(bad) == len(record) for bad in passed)


def test_damaged_rows():
    blob = frozen.load("hidden-rates.rows")

    def read(blob):
        return twopart.bitsback.decompress_rows(blob).tolist()

    original = read(blob)
    assert sum(
        is_refused(read, bad, original) for bad in damaged(blob, zeros_are_junk=True)
    ) > 8 * len(blob)


@pytest.mark.parametrize(("target", "cases"), [("readers", 50), ("hints", 20), ("mixtures", 10)])
def test_a_short_run_of_the_fuzzer(target, cases):
    fuzzer = frozen.HERE.parent / "fuzz.py"
    subprocess.run(
        [sys.executable, fuzzer, target, f"--cases={cases}", "--seconds=600"], check=True
    )
