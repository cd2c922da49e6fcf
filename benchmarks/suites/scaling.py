"""Every command and public call from 1 KiB to 1 GiB, in search of slow corners. Takes minutes.

All options are at their defaults, threads included. A call on a large input is timed once.
Parts: kinds, bytes, arrays, bits, commands, digits, records, coders.
"""

import itertools
import math
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from bitarray import bitarray

import twopart
from benchmarks import inputs
from benchmarks.command import command, write_file
from benchmarks.goals import Goal, print_goals
from benchmarks.race import framed, require, require_same, round_trip
from benchmarks.settings import Settings
from benchmarks.timing import GIB, KIB, MIB, best_times, mb_per_s, print_table

_SIZES = (KIB, MIB, 100 * MIB, GIB)
# For calls whose input or output takes many times the packed size in memory.
_SMALLER = (KIB, MIB, 10 * MIB)
_QUICK = 0.3


class _Clock:
    """Times named calls on one size of input, and passes their results on."""

    def __init__(self, n_bytes: int, settings: Settings) -> None:
        self.n_bytes = n_bytes
        self.scratch = settings.scratch
        self.times: dict[str, float] = {}
        self._repeats = settings.repeats

    def __call__(self, name: str, call: Callable[..., Any], *args: Any, **options: Any) -> Any:
        latest: list[Any] = []

        def job() -> None:
            latest[:] = [call(*args, **options)]

        # Up to 1 MiB a first run may be mostly importing, so it is not counted.
        warm_up = self.n_bytes <= MIB
        self.times |= best_times({name: job}, self._repeats, budget=_QUICK, warm_up=warm_up)
        return latest[0]


def _kinds(clock: _Clock) -> None:
    for kind in inputs.KINDS:
        data = b"".join(inputs.pieces(clock.n_bytes, kind))
        blob = clock(f"compress {kind}", twopart.compress, data)
        require_same(kind, clock(f"decompress {kind}", twopart.decompress, blob), data)


def _write(path: Path, pieces: Iterable[bytes]) -> None:
    with twopart.open(path, "wb") as file:
        for piece in pieces:
            file.write(piece)


def _read(path: Path) -> Any:
    with twopart.open(path, "rb") as file:
        return file.read()


def _bytes(clock: _Clock) -> None:
    pieces = list(inputs.pieces(clock.n_bytes))
    data, path = b"".join(pieces), clock.scratch / "written.2p"
    blob = clock("compress", twopart.compress, data)
    require_same("decompress", clock("decompress", twopart.decompress, blob), data)
    ledger = clock("analyze", twopart.analyze, data)
    require(ledger.total_bits == 8 * len(blob), "the ledger does not add up")
    clock("open, write", _write, path, pieces)
    require_same("open", clock("open, read", _read, path), data)


def _arrays(clock: _Clock) -> None:
    values = np.frombuffer(b"".join(inputs.pieces(clock.n_bytes, "timestamps")), "<i8")
    array = values.reshape(-1, 16)
    blob = clock("compress an array", twopart.compress, array)
    restored = clock("decompress_array", twopart.decompress_array, blob)
    require(np.array_equal(restored, array), "the array did not come back")


def _bits(clock: _Clock) -> None:
    data = b"".join(inputs.pieces(clock.n_bytes, "masks"))
    bits = bitarray(buffer=data)[:-3]
    blob = clock("compress a bitarray, bernoulli", twopart.compress, bits, model="bernoulli")
    restored = clock("decompress_bits", twopart.decompress_bits, blob)
    require(restored == bits, "the bitarray did not come back")
    codeword = clock("compress, raw", twopart.compress, data, raw=True)
    restored = clock("decompress_raw", twopart.decompress_raw, codeword, 8 * len(data))
    require_same("decompress_raw", restored, data)


def _commands(clock: _Clock) -> None:
    plain, packed, restored = (clock.scratch / name for name in ("in", "in.2p", "out"))
    data = write_file(plain, inputs.pieces(clock.n_bytes)).read_bytes()
    clock("twopart compress", command, "compress", "-f", plain)
    unpack = partial(command, "decompress", packed, "-f", "-o", restored)
    clock("twopart decompress", unpack)
    require_same("twopart decompress", restored.read_bytes(), data)
    start, stop = len(data) // 2, len(data) // 2 + 256
    clock("twopart decompress --range", unpack, "--range", f"{start}:{stop}")
    require_same("twopart decompress --range", restored.read_bytes(), data[start:stop])
    for verb in ("test", "info"):
        clock(f"twopart {verb}", command, verb, packed)
    for verb in ("verify", "analyze", "sweep"):
        clock(f"twopart {verb}", command, verb, plain)


def _digits(clock: _Clock) -> None:
    bits = np.unpackbits(np.frombuffer(inputs.biased_bits(clock.n_bytes // 16, 0.2), np.uint8))
    lines = np.column_stack([bits + ord("0"), np.full_like(bits, ord("\n"))])
    text = write_file(clock.scratch / "digits.txt", [lines.tobytes()])
    packed, restored = clock.scratch / "digits.2p", clock.scratch / "digits.out"
    for verb, source, output in (("compress", text, packed), ("decompress", packed, restored)):
        clock(f"twopart {verb} --digits", command, verb, "--digits", source, "-f", "-o", output)
    before, after = (path.read_bytes().translate(None, b" \r\n") for path in (text, restored))
    require_same("twopart decompress --digits", after, before)


def _records(clock: _Clock) -> None:
    data = b"".join(inputs.pieces(clock.n_bytes, "structs"))
    records = [data[start : start + 260] for start in range(0, len(data), 260)]
    clock("fit", twopart.fit, records)
    # One model for every size: a model of few records is smaller, and so quicker.
    model = twopart.fit(np.frombuffer(inputs.structs(260_000), "V260").tolist())
    blobs = clock("Model.encode, each", lambda: [model.encode(record) for record in records])
    restored = clock("Model.decode, each", lambda: [model.decode(blob) for blob in blobs])
    require(restored == records, "the records did not come back")
    blobs = clock("Model.encode_many", model.encode_many, records)
    restored = clock("Model.decode_many", model.decode_many, blobs)
    require(list(restored) == records, "the batch did not come back")


def _coders(clock: _Clock) -> None:
    packed = np.frombuffer(b"".join(inputs.pieces(clock.n_bytes, "masks")), np.uint8)
    bits = np.unpackbits(packed).view(bool)
    p = np.where(np.roll(bits, 1), 0.95, 0.01)
    clock("arithmetic.ideal_bits", twopart.arithmetic.ideal_bits, bits, p)
    codeword = clock("arithmetic.encode", twopart.arithmetic.encode, bits, p)
    restored = clock("arithmetic.decode", twopart.arithmetic.decode, codeword, p)
    require(np.array_equal(restored, bits), "the bits did not come back")
    rows = bits.reshape(-1, 64)
    blob = clock("bitsback.compress_rows", twopart.bitsback.compress_rows, rows)
    restored = clock("bitsback.decompress_rows", twopart.bitsback.decompress_rows, blob)
    require(np.array_equal(restored, rows), "the rows did not come back")


def _scale(
    title: str, calls: Callable[[_Clock], None], sizes: Iterable[int], settings: Settings
) -> list[Goal]:
    clocks = [_Clock(n, settings) for n in sorted({settings.capped(n) for n in sizes})]
    for clock in clocks:
        calls(clock)
    rows: list[tuple[Any, ...]] = []
    for name, longest in clocks[-1].times.items():
        growth = max(
            (large.times[name] / small.times[name]) ** math.log(10, large.n_bytes / small.n_bytes)
            for small, large in itertools.pairwise(clocks)
        )
        times = [1e3 * clock.times[name] for clock in clocks]
        rows.append((name, *times, mb_per_s(clocks[-1].n_bytes, longest), growth))
    print_table(
        f"{title}: ms; MB/s at the largest size; the steepest step, as time × for 10 × the input",
        ("call", *(inputs.size_name(clock.n_bytes) for clock in clocks), "MB/s", "time ×"),
        rows,
    )
    steepest, name = max((row[-1], row[0]) for row in rows)
    return [Goal(f"time × for ten times the input: {name}", steepest, "≤", 12)]


def run(settings: Settings) -> None:
    # Import what only full frames need, so that no single timing includes it.
    round_trip("twopart", framed(), b"".join(inputs.every_kind(settings.max_size)))
    print_goals(
        settings.run_parts(
            # Each kind alone stops at 100 MiB; the mixture of them all goes on to 1 GiB.
            kinds=partial(_scale, "Each kind of data", _kinds, (*_SMALLER, 100 * MIB)),
            bytes=partial(_scale, "Bytes of every kind in turn", _bytes, _SIZES),
            arrays=partial(_scale, "An int64 array", _arrays, _SIZES),
            bits=partial(_scale, "Masks as bits", _bits, _SIZES),
            commands=partial(_scale, "A file of every kind in turn", _commands, _SIZES),
            digits=partial(_scale, "Text, a digit a line", _digits, _SIZES[:-1]),
            records=partial(_scale, "Records of 260 bytes", _records, _SMALLER),
            coders=partial(_scale, "Masks as bools, by packed size", _coders, _SMALLER),
        )
    )
