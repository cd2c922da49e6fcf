"""Fuzzes twopart, with kernels that check their bounds.

    python tests/fuzz.py [readers | hints | mixtures] --seconds 600 [--seed N]

Each case is drawn from its own seed, and `--seed N --cases 1` repeats it. The readers of files and
models are set against the reference decoder. For them every hash reads as 0, so changed bytes still
match their checksums. The other two targets are in fuzz_encoder.py.
"""

import argparse
import faulthandler
import io
import os
import sys
import time
import traceback
import warnings
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import count, islice
from unittest import mock

if __name__ == "__main__":
    os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")

import numpy as np
import pytest
import reference
from forge import files, payloads
from forge.forests import pick
from forge.payloads import Recipe, Unfit, coin_bits
from frozen import as_output, load, manifest
from fuzz_encoder import fuzz_hints, fuzz_mixtures
from mixtures import npy

import twopart
from twopart.api.stream_decoding import decompress_stream
from twopart.container import records
from twopart.container.header import Content, Form
from twopart.entropy.columns import ColumnWriter

MAX_SIZE = 1 << 17
"""Past this, the reference decoder would be too slow."""
LEFT_TO_THE_CHECKSUM = (
    "the code lies within the span",
    "a chain starts where the one before it ends",
    "only the empty suffix is in row 0",
    "a package has registered the dtype's name",
)
"""The rules that docs/format.md lets a decoder leave unchecked."""
DTYPES = ["<f4", ">u2", "<M8[ns]", "<U2", "S3", [("a", "<i2", (2,)), (("title", "b"), "?")]]
EDGES = [0, 1, 2, 3, 16, 17, 63, 64, 65, 127, 128, 255]

tally = Counter()


def some_recipe(rng, record=False):
    width = pick(rng, 1, 1, 2, 4, 8, 8, 16, 24, 32, 64)
    recipe = Recipe(0, width, pick(rng, False, True), stray=not record and rng.random() < 0.3)
    if width >= 8 and rng.random() < 0.3:
        recipe.colours = pick(rng, 1, 2, 3, 4, 11, 17, 256, 256 + 44 * (width > 8))
        recipe.order = pick(rng, 0, 1, 2)
    elif width > 8 and rng.random() < 0.5:
        recipe.lattice = True
    if rng.random() < 0.3:
        recipe.lags, recipe.channels = pick(rng, 1, 2, 5, 32), pick(rng, 1, 1, 3, 64)
        recipe.signed = pick(rng, False, True)
    recipe.sorts = width == 8 and not (record or recipe.colours or recipe.lags or rng.integers(2))
    recipe.transposes = width >= 8 and not (recipe.lattice or recipe.sorts or rng.integers(6))
    recipe.offsets, recipe.splits = pick(rng, 0, 1, 6, 7, 16, 63), pick(rng, 0, 1, 5, 300 // width)
    recipe.period, recipe.run = pick(rng, 1, 1, 2, 3, 28, 65536), pick(rng, 1, 1, 5, 100)
    count = pick(rng, 0, 1, 8, 64, 512 // width, 2048 // width) + int(rng.integers(record, 9))
    if width >= 8 and rng.random() < 0.4:
        recipe.model = "numeric"
        count += pick(rng, 0, 0, 0, 2500, 2500, 9000 * (width < 24))
    elif width >= 16 and not record and rng.random() < 0.3:
        recipe.model, count = "floats", count + pick(rng, 0, 250, 500, 1100)
    elif width >= 8 and rng.random() < 0.4:
        recipe.model, count = "boundaries", count + pick(rng, 9, 130, 600)
    elif rng.random() < 0.15:
        recipe.lanes, recipe.skips_steps = pick(rng, 32, 32, 32, 64, 160), pick(rng, False, True)
        recipe.offsets, recipe.period = min(recipe.offsets, 16), min(recipe.period, 3)
        coded_width = payloads.transforms_for(rng, recipe)[1].width
        count += recipe.lanes * pick(rng, 576, 768) // coded_width
    elif rng.random() < 0.5:
        recipe.run_lags = pick(rng, 1, 2, 4, 64)
    if not recipe.lanes and recipe.model == "context":
        recipe.model = pick(
            rng, "context", "context", "context", "stored", "bernoulli", "adaptive", "lzma"
        )
    recipe.size = -(-count * width // 8)
    if recipe.size > MAX_SIZE // 4:
        raise Unfit
    recipe.copies, recipe.head = pick(rng, 0, 0, 1, 20), pick(rng, 0, 0, 1, 9)
    recipe.end = int(rng.integers(max(width // 8, 1)))
    return recipe


def some_coin(rng, n_bits, lanes=0):
    theta = pick(rng, 0.5, 0.2, 0.04, 0.028, 0.009, 0.003, 0)
    bits = coin_bits(rng, n_bits, theta)
    burst = int(rng.integers(n_bits + 1))
    bits[burst : burst + pick(rng, 0, 20)] = True
    bins = pick(rng, None, None, 1, 2, 3, 1000, 2**32 - 1, 2**32)
    k = 1 + int(rng.integers(bins)) if bins and not lanes and rng.random() < 0.3 else None
    quantizer = pick(rng, "uniform", "jeffreys")
    return payloads.coin(
        bits ^ pick(rng, False, True), bins=bins, quantizer=quantizer, k=k, lanes=lanes
    )


def some_content(rng, n_bits):
    """One that holds this many bits."""
    dtype = np.dtype(pick(rng, *DTYPES))
    choices = [Content(Form.BITS), Content(Form.LITTLE_BITS)]
    choices.append(Content.of_array(np.dtype(bool), (n_bits,)))
    if n_bits % 8 == 0:
        choices += [files.BYTES] * 3
    if n_bits % (8 * dtype.itemsize) == 0:
        choices += [Content.of_array(dtype, (n_bits // 8 // dtype.itemsize, 1))] * 3
    return pick(rng, *choices)


def some_symbols(rng):
    """As the encoder writes them: tosses, or the categorical code."""
    model, dtype = pick(rng, "bernoulli", "categorical"), pick(rng, "?", "u1", ">i2", "<f8", "S3")
    size = 2 if model == "bernoulli" else pick(rng, 1, 2, 3, 40)
    array = rng.integers(size, size=rng.integers(pick(rng, 3, 300))).astype(dtype)
    data = pick(rng, array, array, npy(array) + b"x")
    bins, frame_size = pick(rng, None, None, 1, 7, 2**20), pick(rng, None, None, 201)
    blob = twopart.compress(data, model=model, bins=bins, frame_size=frame_size)
    return files.Forged(blob, bytes(data.data if data is array else data))


def some_file(rng):
    if rng.random() < 0.1:
        return some_symbols(rng)
    if rng.random() < 0.05:
        pieces = [payloads.fixed_point(rng)]
    elif rng.random() < 0.7:
        pieces = payloads.context(rng, some_recipe(rng), pick(rng, 1, 1, 1, 2))
    elif rng.random() < 0.3:
        pieces = [some_coin(rng, int(rng.integers(300, 60_000)), pick(rng, 32, 32, 96, 256))]
    else:
        pieces = [some_coin(rng, int(rng.integers(pick(rng, 20, 3000))))]
    n_bits = pieces[0].n_bits
    if not n_bits:
        del pieces[1:]
    elif n_bits % 8 == 0 and n_bits < 4000 and rng.random() < 0.4:
        pieces.insert(1, payloads.stored(coin_bits(rng, 8 * int(rng.integers(1, 99)), 0.5)))
        pieces.append(some_coin(rng, 1 + int(rng.integers(n_bits))))
    elif n_bits % 8 == 0 and len(pieces) == 1 and rng.random() < 0.3:
        pieces += payloads.context(rng, some_recipe(rng), history=pieces[0].data.tobytes())
        if not pieces[1].n_bits:
            raise Unfit
        return files.file_of(pieces)
    content, cut = some_content(rng, sum(own.n_bits for own in pieces)), rng.integers(len(pieces))
    return files.file_of(*pieces[:cut], pieces[cut:], content=content)


def some_model(rng):
    recipe = some_recipe(rng, record=True)
    padding = pick(rng, 0, 0, 0, 3)
    return files.model_of(rng, recipe, some_content(rng, 8 * recipe.size - padding), padding)


def mutated(rng, blob):
    data = bytearray(blob)
    for _ in range(pick(rng, 1, 1, 1, 2, 5)):
        near_an_end = int(rng.integers(40)) * pick(rng, 1, 1, -1)
        place = pick(rng, near_an_end, int(rng.integers(1 << 30))) % max(len(data), 1)
        here, length = slice(place, place + 1), pick(rng, 1, 2, 9)
        match pick(rng, "flip", "flip", "flip", "step", "step", "edge", "fill", "insert", "delete"):
            case "flip":
                data[here] = [byte ^ 1 << int(rng.integers(8)) for byte in data[here]]
            case "step":
                data[here] = [(byte + pick(rng, -1, 1)) % 256 for byte in data[here]]
            case "edge":
                data[here] = [pick(rng, *EDGES)]
            case "fill":
                data[place : place + length] = pick(rng, bytes(length), b"\xff" * length)
            case "insert":
                data[place:place] = rng.bytes(length)
            case "delete":
                del data[place : place + length]
    return bytes(data)


@contextmanager
def one_wrong_value(rng):
    """While this lasts, the writer of part one changes one value in one of its columns."""
    write, columns, victim = ColumnWriter.column, count(), rng.integers(24)

    def column(writer, values, contexts=None):
        values = np.array(values, np.uint64).tolist()
        if values and next(columns) == victim:
            place = rng.integers(len(values))
            power = (1 << int(rng.integers(65))) - pick(rng, 0, 1)
            wrong = pick(rng, values[place] + 1, values[place] - 1, pick(rng, *EDGES), power)
            values[place] = wrong % 2**64
        write(writer, values, contexts)

    with mock.patch.object(ColumnWriter, "column", column):
        yield


def compare(by_package, by_reference):
    """Both give the same, or both refuse. Returns what they give, or None."""
    try:
        ours = by_package()
    except twopart.LimitError as error:
        if (
            "max_size" in str(error)
            or "record's length" in str(error)
            or "length of a record" in str(error)
        ):
            return None
        ours = error
    except twopart.TwopartError as error:
        if "dtype" in str(error):  # What numpy will take as a dtype is its own affair.
            return None
        ours = error
    refused = isinstance(ours, Exception)
    try:
        theirs = by_reference()
    except reference.Refused as rule:
        assert refused or str(rule) in LEFT_TO_THE_CHECKSUM, f"only the reference refuses: {rule}"
        tally["refused"] += 1
        return None
    assert not refused, f"only the package refuses: {ours}"
    assert ours == theirs, "the decoders differ"
    tally["decoded"] += 1
    return ours


def read_file(rng, blob):
    output = compare(
        lambda: twopart.decompress(blob, threads=1, max_size=MAX_SIZE),
        lambda: reference.read_files(blob),
    )
    if output is not None:
        decompress_stream(io.BytesIO(blob), io.BytesIO(), threads=1, account=True)
        twopart.decompress_bits(blob, threads=1)
        with suppress(twopart.InputError):
            values = as_output(twopart.decompress_array(blob, threads=1))
            assert values == output or values == np.load(io.BytesIO(output)).tobytes()
    if output is not None or len(blob) < 300:
        start = int(rng.integers(len(output or blob) + 1))
        with suppress(twopart.TwopartError), twopart.open(io.BytesIO(blob), threads=1) as file:
            file.seek(start)
            assert file.read(9) == output[start : start + 9] if output else file.read(9) is not None
    return output


def read_records(saved, some):
    def by_reference():
        model = reference.read_model(saved)
        return [reference.read_record(model, record) for record in some]

    def by_package():
        model = twopart.Model.from_bytes(saved)
        assert repr(model)
        return [as_output(record) for record in model.decode_many(some)]

    return compare(by_package, by_reference)


def fuzz_a_file(rng):
    blob, output = some_file(rng)
    if len(output) > MAX_SIZE:
        raise Unfit
    if read_file(rng, blob) != output:
        # The forge does not count values, so a large forest on a few bytes may be over the limit.
        with pytest.raises(twopart.LimitError, match="values in a pipeline"):
            twopart.decompress(blob)
        raise Unfit
    for _ in range(12 if len(output) < 1500 else 3):
        read_file(rng, mutated(rng, blob))


def fuzz_a_model(rng):
    saved, forged = some_model(rng)
    blobs, outputs = map(list, zip(*forged, strict=True))
    assert read_records(saved, blobs) == outputs, "well-formed records are not read back"
    for _ in range(6 if len(outputs[0]) < 1500 else 1):
        read_records(mutated(rng, saved), [pick(rng, *blobs)])
        read_records(saved, [mutated(rng, pick(rng, *blobs)) for _ in range(pick(rng, 1, 2))])
    honest = records.SavedModel(saved)
    for _ in range(6):
        with one_wrong_value(rng):
            wrong = records.save_model(honest.content, honest.n_bits, honest.pipeline)
        read_records(wrong, [pick(rng, *blobs)])


def fuzz_part_one(rng):
    with one_wrong_value(rng):
        blob = files.file_of(*payloads.context(rng, some_recipe(rng), pick(rng, 1, 2))).blob
    read_file(rng, blob)


def without_checksums(blob):
    """Of a lone frame: the last four bytes. A file with an index is left to fail."""
    return blob[:-4] + bytes(4)


def fuzz_frozen(rng):
    """Of both versions. Nothing writes version 1 any more, so these are its only seeds."""
    name = pick(rng, *(name for name in manifest() if name.endswith((".2p", ".record"))))
    blob = load(name)
    for _ in range(6 if len(blob) < 1500 else 0):
        if name.endswith(".2p"):
            read_file(rng, mutated(rng, without_checksums(blob)))
        else:
            saved = load(manifest()[name]["model"])[:-8] + bytes(8)
            record = bytes([blob[0] & 3, 0, 0, 0]) + blob[4:]
            read_records(
                *pick(rng, (mutated(rng, saved), [record]), (saved, [mutated(rng, record)]))
            )


def fuzz_readers(rng):
    with (
        mock.patch("xxhash.xxh3_64_intdigest", lambda data, seed=0: 0),
        mock.patch.object(records, "MAX_RECORD_BITS", 8 * MAX_SIZE),
        suppress(Unfit),
    ):
        pick(rng, *[fuzz_a_file, fuzz_part_one] * 2, fuzz_a_model, fuzz_frozen)(rng)


TARGETS = {"readers": fuzz_readers, "hints": fuzz_hints, "mixtures": fuzz_mixtures}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("target", nargs="?", choices=TARGETS, default="readers")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--cases", type=int, help="stop after this many")
    parser.add_argument("--seed", type=int, default=0, help="of the first case")
    args = parser.parse_args()
    faulthandler.enable()
    faults, deadline = Counter(), time.monotonic() + args.seconds
    for seed in islice(count(args.seed), args.cases):
        if time.monotonic() > deadline:
            break
        faulthandler.dump_traceback_later(120, exit=True)
        try:
            with warnings.catch_warnings(action="error"):
                TARGETS[args.target](np.random.default_rng(seed))
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            kind = place.filename, place.lineno, str(error)[:60]
            if not faults[kind]:
                print(f"seed {seed}: {traceback.format_exc()}", flush=True)
            faults[kind] += 1
        tally["cases"] += 1
    print(f"{dict(tally)}; faults: {faults.total()}; processor: {time.process_time():.0f} s")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
