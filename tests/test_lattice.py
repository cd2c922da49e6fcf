"""Elements that share a step cost what their indices do."""

from itertools import product

import ml_dtypes
import numpy as np
import pytest
import reference
from forge.numbers import grid_for
from shapes import field

import twopart
from twopart.encoder.fit.lattice.transform import fit_lattice
from twopart.encoder.layout import Layout
from twopart.encoder.plan import Trial
from twopart.encoder.price import Effort
from twopart.stream import Element, Stream
from twopart.transforms.grids import Kind
from twopart.transforms.lattice import Lattice


def size(array):
    blob = twopart.compress(array)
    assert twopart.decompress(blob) == array.tobytes()
    return len(blob)


def walk(count):
    return np.cumsum(np.random.default_rng(0).integers(-40, 41, count))


@pytest.mark.parametrize(
    ("dtype", "step", "offset"),
    [("<i8", 60 * 10**9, 17 * 10**17), (">i8", 1000, -7), ("<i4", 256, 0), ("<u4", 3, 1 << 31)],
)
def test_a_common_step_costs_little(dtype, step, offset):
    indices = walk(100_000)
    assert size((indices * step + offset).astype(dtype)) < 1.05 * size(indices.astype(dtype))


FLOATS = {
    "whole": lambda k: k.astype("f8"),
    "divided": lambda k: k / 100,
    "multiplied": lambda k: k * 0.01,
    "big-endian": lambda k: (k / 10).astype(">f8"),
    "divided in float32": lambda k: k.astype("f4") / np.float32(100),
    "multiplied in float32": lambda k: k.astype("f4") * np.float32(0.01),
    "float32 decimals held in float64": lambda k: (k / 100).astype("f4").astype("f8"),
    "unpacked": lambda k: k * 0.0018731 + 273.15,
    "unpacked in float32": lambda k: k.astype("f4") * np.float32(0.0018731) + np.float32(273.15),
}


@pytest.mark.parametrize("made", FLOATS)
def test_floats_on_a_grid_cost_what_their_integers_do(made):
    indices = walk(100_000)
    assert size(FLOATS[made](indices)) < 1.05 * size(indices)


def test_floats_off_the_grid_cost_little_more_than_themselves():
    values = walk(100_000) / 100
    clean = size(values)
    nans = np.uint64([0x7FF8000000000001, 0xFFF0000000000BAD]).view(float)
    odd = np.resize([*nans, -0.0, np.inf, -np.inf, 5e-324, 1.7e308, np.pi], 100)
    values[::1000] = odd
    assert size(values) < 1.03 * clean + 3 * odd.nbytes


def test_the_step_may_change_on_the_way():
    indices = walk(100_000)
    assert size(indices * np.repeat([7, 1000], 50_000)) < 1.05 * size(indices)


def test_bfloat16_held_in_float32_costs_little():
    weights = np.random.default_rng(0).normal(0, 0.02, 100_000).astype(ml_dtypes.bfloat16)
    assert size(weights.astype("f4")) < 1.05 * size(weights)


@pytest.mark.parametrize(("narrow", "wide"), [("f4", "f8"), ("f2", "f4")])
def test_a_narrow_float_held_in_a_wide_one_costs_little(narrow, wide):
    values = (field((300, 300)) + 20).astype(narrow)
    assert size(values.astype(wide)) < 1.05 * size(values)


def test_the_reference_reads_it():
    values = walk(3000) * 86_400_123 - 5
    values[[0, 1, 7, -3, -2]] = np.iinfo(np.int64).min
    assert "lattice" in twopart.analyze(values).transforms
    assert reference.read_files(twopart.compress(values)) == values.tobytes()


@pytest.mark.parametrize("extra", [3, 16, 100])
def test_other_bytes_at_its_ends_cost_little_more_than_themselves(extra):
    data, rng = (walk(50_000) * 10**9).tobytes(), np.random.default_rng(0)
    padded = np.frombuffer(rng.bytes(extra) + data + rng.bytes(extra), np.uint8)
    assert size(padded) < 1.03 * size(np.frombuffer(data, np.uint8)) + 3 * extra


@pytest.mark.parametrize("stray", [1, 2, 5000])
def test_a_stray_value_that_shares_a_factor_with_the_step_does_not_hide_it(stray):
    values = walk(50_000) * 10**9
    clean = size(values)
    values[0] += stray
    assert size(values) < 1.01 * clean


def test_a_later_frame_or_record_may_leave_the_lattice():
    values = walk(60_000) * 1001
    values[50_000] += 1
    assert twopart.decompress(twopart.compress(values, frame_size=100_000)) == values.tobytes()
    records = values.reshape(-1, 100)
    model = twopart.fit(records[:200])
    assert np.array_equal(model.decode_many(model.encode_many(records)), records)


@pytest.mark.parametrize("seed", range(200))
def test_any_lattice_is_found_and_undone_up_to_the_limits_of_its_type(seed):
    rng = np.random.default_rng(seed)
    dtype = np.dtype(f"{rng.choice(['<', '>'])}{rng.choice(['i', 'u'])}{rng.choice([2, 4, 8])}")
    limits = np.iinfo(dtype)
    step = int(2 ** rng.uniform(1, limits.bits - 3))
    first = int(rng.choice([limits.min, 0])) + int(rng.integers(step))
    last = (limits.max - first) // step
    indices = rng.integers(last, size=53).tolist()
    indices[20:23] = 0, 1, last
    values = np.array([first + k * step for k in indices], dtype)
    stream = Stream(values.view(np.uint8)[None], Element(limits.bits, dtype.str[0] == "<"), 53)
    found = fit_lattice(stream, Trial(Layout(), Effort.of(2), 1, 0, values.nbytes, 1, {}))
    out = Stream.empty(1, stream.element, 53)
    found.transform.inverse(found.side, found.streams, out)
    assert found.transform.grid[0] == step and out.data.tobytes() == values.tobytes()


@pytest.mark.parametrize("kind", Kind)
def test_every_width_and_sign_that_the_format_allows_has_machine_code(kind):
    rng, widths, tried = np.random.default_rng(0), (8, 16, 32, 64), 0
    for signed, index_width, width in product((False, True), widths, widths):
        if not kind.allows(index_width, width):
            continue
        lattice, tried = Lattice(kind, signed, index_width, grid_for(rng, kind), 7), tried + 1
        indices = Stream.empty(1, Element(index_width, True), 9)
        indices.data[0] = rng.integers(256, size=indices.data.size)
        out = Stream.empty(1, Element(width, True), 9)
        lattice.inverse(None, [indices], out)
        plain = object.__new__(reference.lattice.Lattice)
        vars(plain).update(kind=kind, signed=signed, index_width=index_width, width=width, fill=7)
        expected = [plain.element(index, lattice.grid) for index in indices.values[0].tolist()]
        assert out.values[0].tolist() == expected
        lattice.misses(out.values[0])  # A saved model may ask this of the encoder.
    assert tried == (20, 14, 6)[kind]
