"""Many files in one call: worker processes must not show, except in the time taken."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from test_cli_process import heed_signals, snapshot

import twopart
from twopart.cli import batch, transcript
from twopart.cli import compress as compress_module

NAMES = ["coin.bits", "signal.npy", "coin.txt", "mask.pbm", "sparse.bits"]

# The real entry point, with two workers that write a little and then stay in native code.
STUCK_WORKERS = """
import hashlib, os
from twopart.cli import batch, compress, main

def encode(source, sink, *_):
    sink.write(b"half")
    if source.name != "coin.bits":
        os.write(1, b"%d\\n" % os.getpid())
        hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)

compress.encode, batch._cores = encode, lambda threads: 2
main()
"""


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(batch, "_cores", lambda threads: threads or 3)


@pytest.mark.parametrize(
    "line",
    [
        "compress {all} missing {all}",
        "compress -c {all} missing {all}",
        "compress --json --rm {all} ./coin.txt",
        "compress -f --rm coin.bits mask.pbm mask.pbm.2p mask.pbm.2p.2p coin.txt",
        "verify coin.bits missing coin.txt coin.bits",
        "decompress -c a.2p b.2p coin.bits a.2p b.2p",
        "decompress --rm coin.txt a.2p b.2p a.2p",
        "info a.2p b.2p coin.bits a.2p",
    ],
)
def test_the_outcome_is_that_of_one_at_a_time(cli, folder, monkeypatch, line):
    Path("a.2p").write_bytes(twopart.compress(b"a" * 99))
    Path("b.2p").write_bytes(twopart.compress(bytes(50_000) + b"b"))
    outcomes = []
    for threads in (1, 0):
        monkeypatch.chdir(shutil.copytree(folder, folder.with_name(f"on{threads}")))
        words = line.format(all=" ".join(NAMES)).split()
        outcomes.append((cli(*words, "-T", threads, status=int("-f" not in words)), snapshot()))
    assert outcomes[0] == outcomes[1]


def test_workers_take_small_files_and_the_parent_large_ones(cli, monkeypatch):
    Path("large").write_bytes(bytes(9 << 20))
    monkeypatch.setattr(compress_module, "encode", lambda *_: print(os.getpid()))
    first, one, other, large = map(int, cli(*NAMES[:3], "large").out.split())
    assert first == large == os.getpid() and len({first, one, other}) == 3


def test_long_output_is_not_held(cli, monkeypatch):
    monkeypatch.setattr(transcript, "_MOST_HELD", 3000)
    cli(*NAMES)
    joined = b"".join(Path(name).read_bytes() for name in NAMES)
    assert cli("-dc", *(f"{name}.2p" for name in NAMES)).out == joined


def test_with_no_processes_to_be_had(cli, monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    cli(*NAMES)
    assert len(list(Path().glob("*.2p"))) == len(NAMES)


def test_a_dead_worker_fails_only_its_file(cli, monkeypatch):
    encode, parent = compress_module.encode, os.getpid()

    def fatal(source, *rest):
        if source.name == "signal.npy" and os.getpid() != parent:
            os.kill(os.getpid(), signal.SIGKILL)
        encode(source, *rest)

    monkeypatch.setattr(compress_module, "encode", fatal)
    assert cli("--rm", *NAMES, status=1).failed_with("signal.npy: ", "signal 9")
    assert [name for name in NAMES if os.path.exists(name)] == ["signal.npy"]
    assert not os.path.exists("signal.npy.2p")
    assert not list(Path().glob(".twopart-*"))


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.kill, signal.SIGKILL)],
)
def test_a_signal_leaves_no_draft_and_no_worker(spawn, send, number):
    before = snapshot() | {"coin.bits.2p": b"half"}
    how = {"preexec_fn": heed_signals, "start_new_session": True}
    process = spawn(*NAMES, program=("-c", STUCK_WORKERS), **how)
    assert process.stdout.readline() != process.stdout.readline()
    assert len(list(Path().glob(".twopart-*"))) == 2
    send(process.pid, number)
    assert process.wait(20) == -number
    assert number == signal.SIGKILL or snapshot() == before
    # The pipes end only once every worker has.
    assert process.communicate(timeout=20) == (b"", b"") and snapshot() == before


def test_a_closed_pipe_ends_all(spawn):
    process = spawn("-c", *NAMES * 400)
    process.stdout.read(30_000)
    process.stdout.close()
    assert process.wait(20) == -signal.SIGPIPE and process.stderr.read() == b""
