"""Elements that share a step cost what their indices do."""

import numpy as np
import pytest
import reference
from shapes import field

import twopart
from twopart.encoder.fit.lattice.transform import fit_lattice
from twopart.encoder.layout import Layout
from twopart.encoder.plan import Trial
from twopart.encoder.price import Effort
from twopart.stream import Element, Stream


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
