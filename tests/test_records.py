import copy
import pickle
from functools import cache

import numpy as np
import pytest
from bitarray import bitarray
from shapes import field, labels, mask, same

import twopart
from twopart import CorruptDataError, InputError, LimitError, Model, OptionError
from twopart.container.records import SavedModel

IDS = np.random.default_rng(0).integers(1 << 64, size=6, dtype=np.uint64)
READING = np.dtype([("level", ">i2"), ("wet", "?"), ("place", "u1", (2,))])


def line(seed):
    sensor, value = np.random.default_rng(seed).integers(10, 99, 2)
    return f'{{"sensor": {sensor}, "value": 20.{value}, "status": "ok"}}'.encode()


def readings(seed):
    table = np.zeros(40, READING)
    table["level"], table["wet"] = 5 * field((40,), seed), mask((40,), seed)
    return table


KINDS = {
    "bytes": line,
    "bytes of many lengths": lambda seed: line(seed) * (1 + seed % 5),
    "bits": lambda seed: bitarray(mask((1003,), seed).tolist()),
    "little bits of many lengths": lambda seed: bitarray(
        mask((900 + seed,), seed).tolist(), "little"
    ),
    "coin": lambda seed: np.random.default_rng(seed).random(4001) < 0.03,
    "bool": lambda seed: mask((27, 29), seed),
    "bool of many heights": lambda seed: mask((20 + seed % 7, 29), seed),
    "labels": lambda seed: labels((24, 24), seed),
    "palette": lambda seed: IDS[labels((15, 15), seed)],
    "big-endian": lambda seed: (99 * field((200,), seed)).astype(">i2"),
    "int32 of many lengths": lambda seed: (99 * field((90 + seed,), seed)).astype(np.int32),
    "three axes": lambda seed: (9 * field((6, 7, 3), seed) + 99).astype(np.uint8),
    "float": lambda seed: field((60,), seed).round().astype(np.float32),
    "complex": lambda seed: field((30,), seed).round() * (1 + 2j),
    "datetime": lambda seed: (1_600_000_000 + seed + 60 * np.arange(50)).astype("M8[s]"),
    "text": lambda seed: np.array(["rain", "sun"])[mask((30,), seed).astype(int)],
    "structured": readings,
}
STRANGERS = [
    b"",
    b"\xff",
    bytes(range(256)) * 3,
    bitarray(),
    bitarray("10110"),
    bitarray("10110", "little"),
    np.zeros((0, 29), bool),
    np.ones((3, 5), bool),
    np.array(2.5),
    np.arange(12, dtype=">u2").reshape(3, 4),
]


@cache
def fitted(kind):
    return twopart.fit(KINDS[kind](seed) for seed in range(100, 160))


def unseen(kind, count=12):
    return [KINDS[kind](seed) for seed in range(count)]


def size(record):
    bits = isinstance(record, bitarray) or getattr(record, "dtype", None) == np.dtype(bool)
    return (
        -(-getattr(record, "size", len(record)) // 8) if bits else len(np.array(record).tobytes())
    )


def round_trip(model, records):
    """The records' codes, once single calls and batches are seen to agree both ways."""
    codes = [model.encode(record) for record in records]
    assert model.encode_many(records) == codes
    for restored in (model.decode_many(codes), map(model.decode, codes)):
        assert all(same(*pair) for pair in zip(restored, records, strict=True))
    return codes


@pytest.mark.parametrize("kind", KINDS)
def test_records_like_the_samples_shrink(kind):
    records = unseen(kind)
    codes = round_trip(fitted(kind), records)
    assert sum(map(len, codes)) < 0.7 * sum(map(size, records))
    assert sum(map(len, codes)) < sum(len(twopart.compress(own, effort=1)) for own in records)


@pytest.mark.parametrize("kind", KINDS)
def test_other_kinds_and_lengths_come_back(kind):
    record = KINDS[kind](0)
    round_trip(fitted(kind), [record[:0], record[:1], *STRANGERS, record, record[:-1]])


@pytest.mark.parametrize("kind", KINDS)
def test_values_never_seen_come_back_and_grow_by_at_most_8_bytes(kind):
    rng, usual = np.random.default_rng(1), KINDS[kind](0)
    if isinstance(usual, bytes):
        odd = [rng.bytes(len(usual)), b"\xff" * len(usual)]
    elif isinstance(usual, bitarray):
        odd = [bitarray((rng.random(len(usual)) < p).tolist(), usual.endian) for p in (0.5, 1)]
    elif usual.dtype == bool:
        odd = [rng.random(usual.shape) < p for p in (0.5, 1)]
    else:
        raw = [rng.bytes(usual.nbytes), usual.tobytes()[:-1] + b"\xff"]
        odd = [np.frombuffer(own, usual.dtype).reshape(usual.shape) for own in raw]
    codes = round_trip(fitted(kind), [usual, odd[0], usual, odd[1]])
    assert max(map(len, codes)) <= size(usual) + 8


@pytest.mark.parametrize("length", [4000, 4001, 1 << 22])
def test_a_record_is_within_8_bytes_of_its_information(length):
    rng, theta = np.random.default_rng(2), 0.1
    model = twopart.fit(rng.random((500, 4000)) < theta)
    record = rng.random(length) < theta
    information = -np.log2(np.where(record, theta, 1 - theta)).sum() / 8
    (code,) = round_trip(model, [record])
    assert len(code) <= 1.001 * information + 1 + 8  # The level is an estimate; the body is padded.


@pytest.mark.parametrize("kind", ["bool", "palette", "big-endian", "structured"])
def test_an_array_stands_for_the_records_along_its_first_axis(kind):
    records = unseen(kind)
    stack = np.array(records, records[0].dtype)
    assert twopart.fit(stack) == twopart.fit(records)
    codes = fitted(kind).encode_many(records)
    for batch in (stack, np.asfortranarray(stack), stack.repeat(2, 0)[::2], iter(records)):
        assert fitted(kind).encode_many(batch) == codes
    assert fitted(kind).encode_many(stack[:0]) == fitted(kind).decode_many([]) == []


@pytest.mark.parametrize("dtype", [bool, np.uint8, ">i4", np.float64, "M8[s]", "U3"])
def test_records_without_axes(dtype):
    values = (np.arange(300) % 3).astype(dtype)
    model = twopart.fit(values)
    codes = round_trip(model, [values[index, ...] for index in range(5)])
    assert model.encode_many(values[:5]) == codes
    assert max(map(len, codes)) <= values.itemsize + 5


def test_large_records_run_on_lanes():
    *samples, record = np.random.default_rng(5).normal(100, 5, (3, 512, 1024)).astype(np.uint8)
    model = twopart.fit(samples)
    (chosen,) = SavedModel(model.to_bytes()).pipeline.models
    assert getattr(chosen, "scan", chosen).lanes >= 32
    codes = round_trip(model, [record, record[:100], np.zeros_like(record), ~record])
    assert len(codes[0]) < 0.6 * record.size
    with pytest.raises(CorruptDataError):
        model.decode(codes[0][:-1])


def test_a_batch_of_many_kernel_calls():
    records = np.random.default_rng(3).random((9000, 27, 29)) < 0.01
    model = fitted("bool")
    assert np.array_equal(model.decode_many(model.encode_many(records)), records)


def test_a_long_record_that_the_model_does_not_suit_gets_its_own():
    record = (IDS + np.uint64(1))[labels((15, 15))]
    assert len(round_trip(fitted("palette"), [record])[0]) < record.nbytes / 4


def test_results_are_writable_and_share_nothing():
    model, records = fitted("labels"), unseen("labels", 2)
    first, second = model.decode_many(model.encode_many(records))
    first[:] = 9
    assert same(second, records[1])


def test_any_buffer_will_do():
    model, record = fitted("bytes"), line(0)
    code = model.encode(record)
    for kind in (bytearray, memoryview):
        assert model.encode(kind(record)) == code == model.encode_many([kind(record)])[0]
        assert model.decode(kind(code)) == record
        assert Model.from_bytes(kind(model.to_bytes())) == model


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_saves_loads_and_pickles(kind):
    model, records = fitted(kind), unseen(kind, 3)
    saved = Model.from_bytes(model.to_bytes())
    for twin in (saved, pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert twin == model and hash(twin) == hash(model)
        assert round_trip(twin, records) == model.encode_many(records)
    assert saved.dtype == getattr(records[0], "dtype", None)


def test_another_models_record_is_an_error():
    right, wrong = fitted("bool"), twopart.fit(unseen("bool", 60))
    noise = np.random.default_rng(4).random((27, 29)) < 0.5
    for code in right.encode_many([*unseen("bool"), mask((5, 29)), noise, b"stranger"]):
        for model in (wrong, fitted("bytes")):
            with pytest.raises(CorruptDataError):
                model.decode(code)


def damaged(code):
    for place in range(len(code)):
        yield code[:place]
        for bit in range(8):
            yield code[:place] + bytes([code[place] ^ 1 << bit]) + code[place + 1 :]
    yield code + b"\0"


@pytest.mark.parametrize("kind", ["bytes", "coin", "bool", "palette", "big-endian"])
def test_damage_never_gives_other_data(kind):
    model, usual = fitted(kind), KINDS[kind](0)
    for record in (usual, usual[:3], bitarray("101")):
        unnoticed = 0
        for code in damaged(model.encode(record)):
            try:
                restored = model.decode(code, max_size=1 << 16)
            except (CorruptDataError, LimitError):
                continue
            assert same(restored, record)
            unnoticed += 1
        assert unnoticed <= 9  # Padding, and the slack in a codeword's last bits.


def test_a_damaged_model_is_refused():
    for saved in damaged(fitted("coin").to_bytes()):
        with pytest.raises(CorruptDataError):
            Model.from_bytes(saved)


@pytest.mark.parametrize("record", [mask((27, 29)), mask((400, 29)), np.zeros(999), bytes(99)])
def test_max_size_bounds_a_record(record):
    model, n_bytes = fitted("bool"), memoryview(record).nbytes
    code = model.encode(record)
    assert same(model.decode(code, max_size=n_bytes), record)
    with pytest.raises(LimitError, match="max_size"):
        model.decode(code, max_size=n_bytes - 1)


@pytest.mark.parametrize(
    ("samples", "words"),
    [
        ([], "not empty"),
        ([b"", b""], "not empty"),
        (b"one record", "collection"),
        (bitarray("101"), "collection"),
        (7, "collection"),
        (["text"], "not str"),
        ([b"bytes", bitarray("1")], "one kind"),
        ([np.zeros((2, 3)), np.zeros((2, 4))], "one kind"),
        ([np.array([None])], "objects"),
    ],
)
def test_bad_samples_are_named(samples, words):
    with pytest.raises(InputError, match=words):
        twopart.fit(samples)


def test_bad_arguments_are_named():
    model = fitted("bytes")
    for call, argument in [
        (model.encode, "text"),
        (model.decode, None),
        (model.encode_many, b"one record"),
        (model.decode_many, model.encode(b"one record")),
        (Model.from_bytes, "model.bin"),
    ]:
        with pytest.raises(InputError):
            call(argument)
    with pytest.raises(OptionError, match="effort"):
        twopart.fit([b"a"], effort=4)
