"""A 5 GiB file and pipe: peak memory and Ctrl-C; seeking in 1 GiB. Takes many minutes.

Needs a POSIX system, and about 13 GiB free in TMPDIR. Parts: memory, seek.
"""

import hashlib
import itertools
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import twopart
from benchmarks import inputs
from benchmarks.command import RSS_UNIT, TWOPART, WATCHER, write_file
from benchmarks.goals import Goal, print_goals
from benchmarks.race import require, require_same
from benchmarks.settings import Settings
from benchmarks.timing import GIB, KIB, MIB, best_times, mb_per_s, print_table, seconds

Args = Sequence[str | Path]


def _start(argv: Args, piped: Path | None, **streams: Any) -> list["subprocess.Popen[bytes]"]:
    """Start a command, with the file `piped` arriving through a pipe. It is last in the list."""
    if piped is None:
        return [subprocess.Popen(argv, stdin=subprocess.DEVNULL, **streams)]
    cat = subprocess.Popen(["cat", piped], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    assert cat.stdout is not None
    with cat.stdout:
        return [cat, subprocess.Popen(argv, stdin=cat.stdout, **streams)]


def _time_and_peak(args: Args, piped: Path | None, output: Path) -> tuple[float, float]:
    """Seconds, and the most memory in MB. What arrives through a pipe also leaves through one."""
    start = time.perf_counter()
    argv = [sys.executable, "-c", WATCHER, *TWOPART, *args]
    *feeders, process = _start(argv, piped, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert process.stdout is not None
    if piped:
        write_file(output, iter(partial(process.stdout.read, MIB), b""))
    _, errors = process.communicate()
    elapsed = time.perf_counter() - start
    for feeder in feeders:
        feeder.wait()
    require(process.returncode == 0, errors.decode())
    return elapsed, int(errors.split()[-1]) * RSS_UNIT / 1e6


def _ctrl_c(args: Args, piped: Path | None, after: float) -> float | None:
    """Seconds from the signal to the exit, or None if the command was over too soon."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    *feeders, process = _start([*TWOPART, *args], piped, **quiet)
    time.sleep(after)
    running = process.poll() is None
    process.send_signal(signal.SIGINT)
    latency = seconds(process.wait)
    for feeder in feeders:
        feeder.wait()
    return latency if running else None


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _memory(settings: Settings) -> list[Goal]:
    n_bytes = settings.capped(5 * GIB)
    plain, packed, restored = (settings.scratch / name for name in ("in", "in.2p", "out"))
    expected = _digest(write_file(plain, inputs.pieces(n_bytes)))
    rows = []
    for way in ("file", "pipe"):
        for verb, source, output in (("compress", plain, packed), ("decompress", packed, restored)):
            piped = source if way == "pipe" else None
            args: Args = (verb, "-c", "-") if piped else (verb, source, "-f", "-o", output)
            elapsed, peak = _time_and_peak(args, piped, output)
            # An interrupted run must leave this finished output alone, or the digest will differ.
            stops = [_ctrl_c(args, piped, min(elapsed / 2, after)) for after in (2, 3.3, 4.7)]
            latency = max((stop for stop in stops if stop is not None), default=None)
            rows.append((f"{verb} a {way}", mb_per_s(n_bytes, elapsed), peak, latency))
        require(_digest(restored) == expected, f"the {way} did not come back")
        packed.unlink()
        restored.unlink()
    plain.unlink()
    print_table(
        f"{inputs.size_name(n_bytes)} of every kind of data in turn; the command line's defaults",
        ("command", "MB/s", "peak MB", "Ctrl-C, worst of 3, seconds"),
        rows,
    )
    goals = [Goal("peak memory, MB", max(row[2] for row in rows), "≤", 500)]
    if latencies := [row[3] for row in rows if row[3] is not None]:
        goals.append(Goal("Ctrl-C to exit, seconds", max(latencies), "≤", 1))
    return goals


def _read_at(path: Path, offset: int) -> bytes:
    with twopart.open(path, "rb") as file:
        file.seek(offset)
        return bytes(file.read(4 * KIB))


def _seek(settings: Settings) -> list[Goal]:
    n_bytes = settings.capped(GIB)
    path = settings.scratch / "small-frames.2p"
    places = {}
    with twopart.open(path, "wb", frame_size=64 * KIB) as file:
        start = 0
        for kind, piece in zip(itertools.cycle(inputs.KINDS), inputs.pieces(n_bytes)):
            file.write(piece)
            # For each kind, its last piece before the middle; the read straddles two frames.
            if start <= n_bytes // 2 or kind not in places:
                middle = start + len(piece) // 2
                offset = middle - middle % (64 * KIB) - 2 * KIB
                places[kind] = offset, piece[offset - start :][: 4 * KIB]
            start += len(piece)
    for kind, (offset, expected) in places.items():
        require_same(f"seeking in {kind}", _read_at(path, offset), expected)
    jobs = {kind: partial(_read_at, path, offset) for kind, (offset, _) in places.items()}
    times = best_times(jobs, settings.repeats)
    print_table(
        f"Open, seek and read 4 KiB across two of the 64 KiB frames of {inputs.size_name(n_bytes)}",
        ("data there", "offset", "ms"),
        [(kind, places[kind][0], 1e3 * elapsed) for kind, elapsed in times.items()],
    )
    return [Goal("slowest seek, ms", 1e3 * max(times.values()), "≤", 20)]


def run(settings: Settings) -> None:
    print_goals(settings.run_parts(memory=_memory, seek=_seek))
