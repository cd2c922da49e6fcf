"""The frozen files decode to what went into them: here, by the reference, and at each level."""

import os
import subprocess
import sys
from hashlib import sha256
from itertools import product
from pathlib import Path

import frozen
import numpy as np
import pytest
import reference
from forge.files import on_vectors

import twopart
from twopart.jit.levels import X86_LEVELS
from twopart.jit.library import highest_level

MANIFEST = frozen.manifest()
CODED = [name for name, entry in MANIFEST.items() if "output" in entry]

PATHS = {
    "": ["raw codeword", "index", "joined files", "palette"],
    "form ": range(4),
    "dtype: ": ["string", "bool", "fields", "field that is an array"],
    "frame: ": ["empty", "kind 0", "kind 1", "kind 2", "kind 3"],
    "ragged frame: kind ": range(3),
    "bernoulli: variant ": range(8),
    "context again: variant ": range(2),
    "gaps: ": ["event", "no event"],
    "coin: ": ["last bits", "escape 1", "escape 2"],
    "coin: bytes, rare ": range(2),
    "coin: gaps, rare ": range(2),
    "column: ": ["counts halved", "64 bits"],
    "lanes: ": [
        *(32, 96, 256, "long tail", "short tail", "zeros step", "fair step", "coded step"),
        *("skipped step, usual 0", "skipped step, usual 1", "run of 255"),
    ],
    "dense lanes: ": ["fair", "modelled"],
    "sparse lanes: ": ["width 16", "width 32", "rare 0", "rare 1"],
    "leaf: precision ": range(3),
    "coded width ": [1, 2, 4, 8, 16, 32, 64],
    "part two: ": ["coin", "bit by bit", "laned"],
    "offset: ": ["phase", "near", "far"],
    "stream: ": ["zeros plane", "fair plane"],
    "runs: ": ["not in a run", "break flips the bit", "break is read"],
    "prediction: ": ["signed", "unsigned", "channels", "total wraps"],
    "palette: ": ["past the last colour"],
    "elements: ": [f"{1 << log} bits" for log in range(7)],
    "elements: bytes, ": ["big", "little"],
    "elements: parts of a byte, ": ["big", "little"],
    "block sort: ": ["one chain", "chains"],
    "loose bytes: ": ["head", "end"],
    "copy: ": ["source 0", "source 1", "source 2", "overlaps itself"],
    # Version 2.
    "segment: kind ": range(5),
    "tag ": [*range(14), 15],
    "elements: 24 ": ["bits"],
    "elements: loose ": ["bytes"],
    "copy: from ": ["an earlier segment"],
    "match: ": ["to the end"],
    "extent: kind ": [
        *(f"{kind}, little, in order" for kind in (0, 1)),
        *map(", ".join, product("234", ("big", "little"), ("sorted", "in order"))),
    ],
    "lattice: kind ": range(3),
    "numeric: ": ["escape", "token", "rows", "stretches", "fill 1", "fill 2"],
    "floats: token ": range(3),
    "contour: ": ["first vertex", "fork"],
    "label: ": ["candidate", "new", "old"],
    "adaptive: ": ["a bucket is taken over"],
    "record: ": ["mode 0", "mode 1", "mode 2", "mode 3", "laned"],
}


def by_reference(name):
    entry, blob = MANIFEST[name], frozen.load(name)
    if name.endswith(".record"):
        return reference.read_record(reference.read_model(frozen.load(entry["model"])), blob)
    if name.endswith(".raw"):
        bits, length = reference.read_raw_codeword(blob + b"\xa5" * 9, **entry["given"])
        assert (length + 7) // 8 == len(blob)
        return np.packbits(bits).tobytes()
    return reference.read_files(blob, frozen.base_of(name))


def test_the_files_are_those_that_were_frozen():
    present = {
        folder + path.name
        for folder in frozen.FOLDERS
        for path in (frozen.HERE / folder).glob("[a-z]*.*")
        if path.suffix not in (".py", ".json")
    }
    hashes = {name: sha256(frozen.load(name)).hexdigest() for name in present}
    assert hashes == {name: entry["file"] for name, entry in MANIFEST.items()}


@pytest.mark.parametrize("name", CODED)
def test_the_package_decodes(name):
    assert frozen.is_right(name, frozen.decode(name))


def test_what_the_bits_are_is_kept():
    rows = twopart.bitsback.decompress_rows(frozen.load("hidden-rates.rows"))
    assert (rows.dtype, rows.shape) == (bool, (400, 21))
    bits = twopart.decompress_bits(frozen.load("stored-little.2p"))
    assert (bits.endian, len(bits)) == ("little", 21)
    fields = [("at", "<M8[ms]"), (("a title", "xy"), ">f2", (2,)), ("ok", "?")]
    for name, dtype, shape in [
        ("array-of-records", np.dtype(fields, align=True), (2, 1)),
        ("array-of-times", "<m8[s]", (2,)),
        ("array-scalar", ">f4", ()),
        ("array-empty", "<U3", (4, 0)),
        ("mixed", bool, (5, 241)),
    ]:
        array = twopart.decompress_array(frozen.load(f"{name}.2p"))
        assert (array.dtype, array.shape) == (dtype, shape)
        assert frozen.is_right(f"{name}.2p", frozen.as_output(array))


@pytest.mark.parametrize("name", [name for name in CODED if name.endswith(".record")])
def test_a_saved_model_still_encodes(name):
    """As it must for a Zarr store that holds one to stay writable."""
    saved = frozen.load(MANIFEST[name]["model"])
    model = twopart.Model.from_bytes(saved)
    record = model.decode(frozen.load(name))
    assert model.to_bytes() == saved
    assert frozen.is_right(name, frozen.as_output(model.decode(model.encode(record))))


def test_the_reference_decodes_them_and_takes_every_path():
    reference.paths_taken.clear()
    described = [name for name in CODED if not name.endswith(".rows")]
    assert [name for name in described if not frozen.is_right(name, by_reference(name))] == []
    expected = {f"{start}{end}" for start, ends in PATHS.items() for end in ends}
    assert expected - reference.paths_taken == set()


def test_the_reference_shares_no_code_with_the_package():
    sources = list(Path(reference.__file__).parent.glob("*.py"))
    assert sources
    assert [path.name for path in sources if "twopart" in path.read_text()] == []


AT_A_LEVEL = """
import sys
from pathlib import Path
import frozen, twopart
from forge.files import on_vectors
from frozen.make import FILES, seeded
from twopart.jit.library import level

assert level() == sys.argv[1]
for name in sys.argv[3:]:
    assert frozen.is_right(name, frozen.decode(name)), name
for name, make in FILES.items():
    blob, output = make(seeded(name))
    assert twopart.decompress(blob) == output, name
assert [own.blob.hex() for own in on_vectors()] == Path(sys.argv[2]).read_text().split()
for blob, output in on_vectors():
    assert twopart.decompress(blob) == output
"""


@pytest.mark.parametrize("level", X86_LEVELS)
def test_each_level_of_cpu_decodes_them_and_round_trips(level, tmp_path):
    """The vector operations compile to other code at each level, in the encoders too."""
    if X86_LEVELS.index(level) > X86_LEVELS.index(highest_level()):
        pytest.skip(f"this CPU cannot run {level}")
    numbers = tmp_path / "numbers"
    numbers.write_text(" ".join(own.blob.hex() for own in on_vectors()))
    command = [sys.executable, "-c", AT_A_LEVEL, level, numbers, *CODED]
    environment = os.environ | {"TWOPART_CPU": level}
    subprocess.run(command, cwd=frozen.HERE.parent, env=environment, check=True)
