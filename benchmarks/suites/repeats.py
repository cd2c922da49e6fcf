"""Logs, tar files and other repetitive inputs; the worst cases; data with no repeats.

Parts: made, linear, compressed, probe.
"""

import io
import sysconfig
import tarfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import twopart
from benchmarks import inputs, peers
from benchmarks.goals import Goal, print_goals
from benchmarks.race import framed, race, race_each, require, round_trip
from benchmarks.settings import Settings
from benchmarks.timing import KIB, MIB, best_times, print_table
from twopart.encoder.detect.repeats import Repeats
from twopart.options import DEFAULT_FRAME_SIZE


def _standard_library() -> bytes:
    """A tar of this Python's .py files, without owners or dates."""
    root = Path(sysconfig.get_path("stdlib"))
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path in sorted(root.rglob("*.py")):
            if "site-packages" not in path.parts:
                member = tarfile.TarInfo(path.relative_to(root).as_posix())
                member.size = path.stat().st_size
                with path.open("rb") as source:
                    tar.addfile(member, source)
    return archive.getvalue()


def _made(settings: Settings) -> list[Goal]:
    made = {
        "standard library .tar": _standard_library()[: settings.max_size],
        "JSON-lines log": inputs.log(4 * MIB),
        "CSV of numbers": inputs.csv(4 * MIB),
        "256 KiB of noise × 16": inputs.noise(256 * KIB) * 16,
    }
    rows, over_gzip, over_xz = [], [], []
    for name, data in made.items():
        ours = race(data, {name: framed(effort=settings.effort)}, settings.repeats)[name]
        ledger = twopart.analyze(data, effort=settings.effort)
        require(ledger.total_bits == 8 * ours.size, f"the ledger of {name} does not add up")
        over_gzip.append(ours.size / len(round_trip("gzip", peers.GZIP, data)))
        over_xz.append(ours.size / len(round_trip("xz", peers.xz(9), data)))
        transforms = ", ".join(f"{key} {bits:,}" for key, bits in ledger.transforms.items())
        rows.append(
            (
                *(name, len(data), ours.size, over_gzip[-1], over_xz[-1]),
                *(ours.compress, ours.decompress, transforms or None),
            )
        )
    print_table(
        "Made inputs; speeds in MB/s, one thread",
        (
            "input",
            "bytes",
            "twopart",
            "/gzip -9",
            "/xz -9",
            "compress",
            "decompress",
            "transforms, bits",
        ),
        rows,
    )
    return [
        Goal("worst size / gzip -9", max(over_gzip), "≤", 1),
        Goal("worst size / xz -9", max(over_xz), "≤", 1.3),
    ]


def _periodic(period: int, n_bytes: int) -> bytes:
    return (inputs.noise(period) * (n_bytes // period + 1))[:n_bytes]


def _fibonacci(n_bytes: int) -> bytes:
    shorter, longer = b"a", b"ab"
    while len(longer) < n_bytes:
        shorter, longer = longer, longer + shorter
    return longer[:n_bytes]


def _thue_morse(n_bytes: int) -> bytes:
    return bytes(np.bitwise_count(np.arange(n_bytes)) % 2 + ord("a"))


def _linear(settings: Settings) -> list[Goal]:
    worst_cases: dict[str, Callable[[int], bytes]] = {
        **{f"period {period}": partial(_periodic, period) for period in (1, 2, 7, 1000)},
        "Fibonacci": _fibonacci,
        "Thue–Morse": _thue_morse,
    }
    # Both sizes fit one frame: across frames any method is linear.
    n_bytes = settings.capped(DEFAULT_FRAME_SIZE) // 10
    codec = framed(effort=settings.effort)
    rows, growth = [], []
    for name, make in worst_cases.items():
        entries = {f"{name} × {times}": (codec, make(times * n_bytes)) for times in (1, 10)}
        small, large = race_each(entries, settings.repeats).values()
        growth += [10 * small.compress / large.compress, 10 * small.decompress / large.decompress]
        rows.append((name, large.size, large.compress, growth[-2], large.decompress, growth[-1]))
    print_table(
        f"Worst cases of {10 * n_bytes:,} bytes: MB/s, and time over that of a tenth as much",
        ("input", "twopart", "compress", "time ×", "decompress", "time ×"),
        rows,
    )
    return [Goal("worst time × for ten times the input", max(growth), "≤", 12)]


def _compressed(settings: Settings) -> list[Goal]:
    text = inputs.csv(8 * MIB)
    codecs = {"twopart": framed(effort=settings.effort), "xz -6": peers.xz(6)}
    rows = []
    for name, packer in ((".xz", peers.xz(0)), (".gz", peers.GZIP), (".zst", peers.zstd(3))):
        data = packer.compress(text)
        ours, xz = race(data, codecs, settings.repeats).values()
        lead = ours.compress / xz.compress
        rows.append((name, len(data), ours.size, xz.size, ours.compress, xz.compress, lead))
    print_table(
        "A CSV file, already compressed",
        ("input", "bytes", "twopart", "xz -6", "compress MB/s", "xz -6", "×"),
        rows,
    )
    return [Goal("compressed data: worst compress × xz -6", min(row[-1] for row in rows), "≥", 100)]


def _probe(settings: Settings) -> list[Goal]:
    makers: dict[str, Callable[[int], bytes]] = {
        "bits at θ = 0.3": partial(inputs.biased_bits, theta=0.3),
        **{kind: inputs.KINDS[kind] for kind in ("noise", "floats", "timestamps")},
    }
    compress = framed(effort=settings.effort).compress
    rows = []
    for name, make in makers.items():
        for n_bytes in (128 * KIB, settings.capped(DEFAULT_FRAME_SIZE)):
            data = make(n_bytes)
            jobs: dict[str, Callable[[], object]] = {
                "look": partial(Repeats.of, np.frombuffer(data, np.uint8)),
                "compress": partial(compress, data),
            }
            look, whole = best_times(jobs, settings.repeats).values()
            size = inputs.size_name(n_bytes)
            rows.append((name, size, 1e3 * look, 1e3 * whole, 100 * look / whole))
    print_table(
        "Looking for repeats in data that has none",
        ("input", "size", "look ms", "compress ms", "%"),
        rows,
    )
    return [Goal("worst % of compress spent on the look", max(row[-1] for row in rows), "≤", 10)]


def run(settings: Settings) -> None:
    print_goals(
        settings.run_parts(made=_made, linear=_linear, compressed=_compressed, probe=_probe)
    )
