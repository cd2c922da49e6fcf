"""Differences from a base."""

import io
import mmap
import os
import pickle
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
import reference
from bitarray import bitarray
from checkpoints import BF16, safetensors, weights
from mixtures import npy, prose
from shapes import field, mask, same
from test_damage import damaged, is_refused

import twopart
from twopart.api import file_identity

OLD = weights(BF16)


def tuned(tensors, step=0.002):
    rng = np.random.default_rng(1)
    return {
        name: (own.astype("f4") + rng.normal(0, step, own.shape)).astype(own.dtype)
        for name, own in tensors.items()
    }


def size(data, base, **options):
    blob = twopart.compress(data, base=base, **options)
    assert twopart.decompress(blob, base=base) == (data if type(data) is bytes else data.tobytes())
    ledger = twopart.analyze(data, base=base, **options)
    assert ledger.total_bits == 8 * len(blob)
    assert ledger.body_bits < 1.02 * ledger.ideal_body_bits + 20_000
    return len(blob)


def test_tensors_are_matched_by_name():
    new, base = tuned(OLD), safetensors(OLD)
    usual = size(safetensors(new), base)
    assert usual < 0.65 * len(twopart.compress(safetensors(new)))
    shuffled = dict(reversed(new.items()))
    assert size(safetensors(shuffled, padding=1), base, frame_size=200_001) < 1.05 * usual
    grown = new | {
        "0.weight": np.vstack((new["0.weight"], new["1.weight"][:2])),
        "new": np.arange(9),
    }
    assert size(safetensors(grown), base) < 1.02 * usual


def test_frozen_layers_cost_next_to_nothing():
    changed = OLD | {"3.weight": weights(BF16, seed=9)["3.weight"]}
    alone = len(twopart.compress(changed["3.weight"]))
    assert size(safetensors(changed), safetensors(OLD)) < 1.02 * alone + 500
    assert size(safetensors(OLD), safetensors(OLD)) < 100


@pytest.mark.parametrize("kind", ["text", "shifted text", "weights", "empty"])
def test_a_base_that_does_not_help_does_no_harm(kind):
    text = prose(np.random.default_rng(0), 200_000).tobytes()
    data, base = {
        "text": (text[:90_000], text[90_000:]),
        "shifted text": (text[:3000] + b"new" + text[3000:], text),
        "weights": (safetensors(OLD), safetensors(weights(BF16, seed=9))),
        "empty": (text, b""),
    }[kind]
    for options in ({}, {"frame_size": 1 << 16}):
        assert size(data, base, **options) < 1.01 * len(twopart.compress(data, **options)) + 40


@pytest.mark.parametrize("dtype", ["u1", "<i2", ">i2", ">u4", "<f4", ">f4", "<i8"])
@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tobytes, npy])
def test_other_data_is_matched_by_position(dtype, form):
    rng = np.random.default_rng(2)
    old = rng.uniform(0, 250 if dtype == "u1" else 30_000, (40, 100)).astype(dtype)
    new = (old + (rng.random(old.shape) < 0.1) * rng.integers(4, size=old.shape)).astype(dtype)
    assert size(form(new), form(old)) < 0.2 * len(twopart.compress(form(new)))
    blob = twopart.compress(form(new), base=form(old))
    assert reference.read_files(blob, bytes(form(old))) == bytes(form(new))


def test_the_reference_reads_sorted_differences():
    old = weights(BF16, layers=1, shape=(520, 256))
    data, base = safetensors(tuned(old)), safetensors(old)
    reference.paths_taken.clear()
    assert reference.read_files(twopart.compress(data, base=base), base) == data
    assert "extent: kind 2, little, sorted" in reference.paths_taken


def test_bits_and_bools():
    old = mask((301, 299)) ^ (np.random.default_rng(0).random((301, 299)) < 0.2)
    new = old.copy()
    new[100:110, 50:90] ^= True
    assert size(new, old) < 200
    ours, theirs = (bitarray(own.ravel().tolist()) for own in (new, old))
    blob = twopart.compress(ours, base=theirs)
    assert twopart.decompress_bits(blob, base=theirs) == ours and len(blob) < 200


def test_an_array_against_a_npy_file_and_into_its_own_base(folder):
    old = np.random.default_rng(3).integers(1 << 30, size=(300, 300))
    new = old + np.rint(field(old.shape)).astype(int)
    np.save("old.npy", old)
    assert size(new, "old.npy") == size(new, Path("old.npy")) < 0.02 * new.nbytes
    blob = twopart.compress(new, base=old, frame_size=100_000)
    assert same(twopart.decompress_array(blob, out=old, base=old), new)


def test_a_missing_or_wrong_base_is_named():
    base = prose(np.random.default_rng(0), 5000).tobytes()
    blob = twopart.compress(base + b"more", base=base)
    for given, words in [
        (None, "needs the base"),
        (base[1:], "4,999 bytes"),
        (base[::-1], "differ"),
    ]:
        with pytest.raises(twopart.InputError, match=f"{words}.*5,000 bytes, XXH128"):
            twopart.decompress(blob, base=given)
        with pytest.raises(twopart.InputError, match=words):
            twopart.open(io.BytesIO(blob), base=given).read()
    assert twopart.decompress(twopart.compress(b"plain"), base=base) == b"plain"
    with pytest.raises(twopart.OptionError, match="base"):
        twopart.compress(b"x", raw=True, base=base)


def test_damage_is_refused():
    old = weights("f4", layers=1, shape=(4, 40))["0.weight"]
    new = tuned({"": old}, 1e-7)[""]
    blob = twopart.compress(new, base=old)
    assert len(blob) < new.nbytes / 2

    def read(blob):
        return twopart.decompress(blob, base=old)

    passed = [bad for bad in damaged(blob) if not is_refused(read, bad, new.tobytes())]
    assert all(len(bad) == len(blob) for bad in passed)


def test_files_flush_append_and_seek(folder):
    data, base = safetensors(tuned(OLD)), Path("old")
    base.write_bytes(safetensors(OLD))
    with twopart.open("new.2p", "wb", base=base, frame_size=100_000) as file:
        file.write(data[:250_001])
        file.flush()
        file.write(data[250_001:])
    assert Path("new.2p").stat().st_size < 0.8 * len(twopart.compress(data))
    with twopart.open("new.2p", "ab", base=base) as file:
        file.write(b"end")
    with twopart.open("new.2p", base=base) as file:
        file.seek(400_000)
        assert file.read() == data[400_000:] + b"end"
    with pytest.raises(twopart.InputError, match="base itself"):
        twopart.open("old", "wb", base=base)
    assert base.read_bytes() == safetensors(OLD)


def test_tensors_are_opened_against_it(folder):
    new = tuned(OLD)
    Path("old").write_bytes(safetensors(OLD))
    Path("new.2p").write_bytes(twopart.compress(safetensors(new), base="old", frame_size=100_000))
    with twopart.open_tensors("new.2p", base="old") as tensors:
        assert same(pickle.loads(pickle.dumps(tensors["4.weight"]))[7:], new["4.weight"][7:])


def test_a_base_that_changes_meanwhile_leaves_no_whole_file():
    base, sink = np.arange(50_000), io.BytesIO()
    file = twopart.open(sink, "wb", base=base, frame_size=100_000, threads=1)
    file.write(base)
    base[-1] = 0
    with pytest.raises(twopart.InputError, match="base changed"):
        file.close()
    with pytest.raises(twopart.CorruptDataError):
        twopart.decompress(sink.getvalue(), base=np.arange(50_000))


@pytest.mark.parametrize("change", ["grow", "replace"])
def test_nor_does_a_file_that_grows_or_is_replaced(folder, change):
    Path("old").write_bytes(bytes(range(256)))
    file = twopart.open("new.2p", "wb", base="old")
    if change == "replace":
        Path("old").unlink()
    with open("old", "ab") as base:
        base.write(bytes(256))
    file.write(bytes(range(256)))
    with pytest.raises(twopart.InputError, match="base changed"):
        file.close()


def test_a_map_of_the_base_is_not_decoded_into(folder):
    np.save("old.npy", old := np.arange(10_000) ** 3)
    for base in ("old.npy", np.load("old.npy", mmap_mode="r")[:]):
        blob = twopart.compress(old + 1, base=base)
        with pytest.raises(twopart.InputError, match="base itself"):
            twopart.decompress_array(
                blob, np.asarray(np.load("old.npy", mmap_mode="r+")), base=base
            )
    assert same(np.load("old.npy"), old)


def mapped(path):
    with open(path, "r+b") as file:
        return np.frombuffer(mmap.mmap(file.fileno(), 0), np.int64)


@pytest.mark.parametrize("system_lists_maps", [True, False])
def test_nor_is_a_map_that_has_no_file_name(folder, monkeypatch, system_lists_maps):
    if not system_lists_maps:
        monkeypatch.setattr(file_identity, "_MAPS", "missing")
    (old := np.arange(10_000) ** 3).tofile("old")
    os.link("old", "alias")
    blob = twopart.compress(old + 1, base="old")
    for base in ("old", mapped("old"), mapped("old").base):
        with pytest.raises(twopart.InputError, match="base itself"):
            twopart.decompress_array(blob, mapped("alias"), base=base)
        with pytest.raises(twopart.InputError, match="base itself"):
            twopart.open("alias", "wb", base=base)
    assert same(np.fromfile("old", np.int64), old)


def test_a_map_of_another_file_is_decoded_into(folder):
    (old := np.arange(10_000) ** 3).tofile("old")
    old.tofile("new")
    twopart.decompress_array(twopart.compress(old + 1, base=old), mapped("new"), base=mapped("old"))
    assert same(np.fromfile("new", np.int64), old + 1)


def test_the_file_behind_a_lazy_base_is_not_written(folder):
    Path("old.2p").write_bytes(blob := twopart.compress(old := np.arange(1000)))
    with h5py.File("old.h5", "w") as store, open("old.2p", "r+b") as file:
        for target, base in (
            ("old.2p", twopart.open_array("old.2p")),
            ("old.2p", twopart.open_array(file)),
            (file, "old.2p"),
            ("old.h5", store.create_dataset("old", data=old)),
        ):
            with pytest.raises(twopart.InputError, match="base itself"):
                twopart.open(target, "wb", base=base)
    assert Path("old.2p").read_bytes() == blob


def test_nor_is_it_appended_to_through_the_shell(piped):
    with open("mask.pbm", "ab") as base:
        result = piped("-c", "--base=mask.pbm", "coin.bits", stdout=base)
    assert result.failed_with("would replace the base")


def test_a_list_needs_no_base(cli):
    cli("--base=signal.npy", "coin.bits")
    assert cli("-l", "coin.bits.2p").text.split()[-3] == "125"


def test_a_base_that_is_cut_short_serves_as_far_as_it_goes():
    data, base = safetensors(OLD), safetensors(OLD)[:400_000]
    assert size(data, base) < 0.4 * len(twopart.compress(data))


@pytest.mark.parametrize("first", [0, 1950, 3896])
def test_a_few_changed_columns_cost_only_themselves(first):
    old = np.random.default_rng(0).normal(size=(64, 4096)).astype("f4")
    new = old.copy()
    new[:, first : first + 200] *= 1.7
    assert size(new, old) < 0.06 * new.nbytes


def test_memory_does_not_follow_the_base(folder):
    with open("huge", "wb") as file:
        file.truncate(1 << 28)
    size(bytes(100_000), "huge")
    tracemalloc.start()
    size(bytes(100_000), "huge")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 23


def test_on_the_command_line(cli):
    def run(line, status=0):
        return cli(*line.split(), status=status)

    data = safetensors(tuned(OLD))
    Path("old").write_bytes(safetensors(OLD))
    Path("new").write_bytes(data)
    run("compress --base old --rm new")
    assert not Path("new").exists() and Path("new.2p").stat().st_size < 0.45 * len(data)
    run("test --base old new.2p")
    run("info --base old new.2p")
    assert "needs the base" in run("decompress new.2p", status=1).err
    assert "wrong base" in run("test --base new.2p new.2p", status=1).err
    assert "nowhere" in run("test --base nowhere new.2p", status=1).err
    assert "replace the base" in run("decompress -f --base old new.2p -o old", status=1).err
    assert "never removes" in run("compress --rm --base ./old old", status=1).err
    run("decompress --base old --range 5000:5100 -o part new.2p")
    run("decompress --base old --rm new.2p")
    assert Path("new").read_bytes() == data and Path("part").read_bytes() == data[5000:5100]
    assert Path("old").read_bytes() == safetensors(OLD)
