"""The command line as a process: signals, full disks, closed pipes, terminals and start-up."""

import os
import pty
import resource
import select
import signal
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

# Runs the real entry point, with an encoder that writes a little and then, like a kernel, stays
# in native code where no Python signal handler can run.
STUCK_IN_NATIVE_CODE = """
import hashlib
from twopart.cli import compress, main

def encode(source, sink, *_):
    sink.write(b"half")
    print(flush=True)
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)

compress.encode = encode
main()
"""


def snapshot():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


class Terminal:
    def __init__(self):
        self._screen, self.device = pty.openpty()

    def read_until(self, text):
        shown = b""
        while text not in shown:
            assert select.select([self._screen], [], [], 120)[0], shown
            shown += os.read(self._screen, 4096)
        return shown

    def read_rest(self):
        os.write(self.device, b"<end>")
        return self.read_until(b"<end>").removesuffix(b"<end>")

    def close(self):
        os.close(self._screen)
        os.close(self.device)


@pytest.fixture
def terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    with closing(Terminal()) as opened:
        yield opened


def heed_signals():
    """The tests may themselves run under nohup or in the background."""
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGKILL]
)
def test_a_signal_costs_neither_the_source_nor_an_existing_output(spawn, number):
    Path("coin.bits.2p").write_bytes(b"precious")
    before = snapshot()
    line = ["compress", "-f", "--rm", "coin.bits"]
    process = spawn(*line, program=("-c", STUCK_IN_NATIVE_CODE), preexec_fn=heed_signals)
    assert process.stdout.readline() == b"\n"
    (draft,) = Path().glob(".twopart-*")
    assert draft.stat().st_mode & 0o077 == 0
    process.send_signal(number)
    assert process.wait(20) == -number and process.stderr.read() == b""
    assert snapshot() == before | ({draft.name: b"half"} if number == signal.SIGKILL else {})


def test_nohup_is_respected(spawn):
    ignore = partial(signal.signal, signal.SIGHUP, signal.SIG_IGN)
    process = spawn("compress", "--model=stored", "-o", "out", preexec_fn=ignore)
    process.stdin.write(bytes(1 << 20))  # More than a pipe holds, so the command is under way.
    process.send_signal(signal.SIGHUP)
    process.communicate()
    assert process.returncode == 0 and os.path.getsize("out") > 1 << 20


def test_a_full_disk_leaves_everything_as_it_was(piped):
    Path("sparse.bits.2p").write_bytes(b"precious")
    before = snapshot()
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (30_000, 30_000))
    result = piped("compress", "-f", "--rm", "--model=stored", "sparse.bits", preexec_fn=limit)
    assert result.failed_with("sparse.bits: sparse.bits.2p: File too large")
    assert snapshot() == before


def test_a_report_that_cannot_be_written_is_a_failure(cli, piped, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    cli("compress", "coin.bits")
    with open("coin.txt", "rb") as unwritable:
        assert piped("info", "coin.bits.2p", stdout=unwritable).failed_with("stdout: ")


@pytest.mark.parametrize("line", ["compress -c coin.bits", "verify coin.bits"])
def test_a_closed_pipe_is_silent(piped, line, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        assert piped(*line.split(), stdout=closed) == (-signal.SIGPIPE, None, "")


def test_a_terminal_gets_no_compressed_bytes(piped, terminal):
    assert piped("compress", "-c", "coin.bits", stdout=terminal.device).failed_with("terminal")
    assert piped("decompress", stdin=terminal.device).status == 2
    assert terminal.read_rest() == b""


def test_long_work_shows_a_bar_on_a_terminal_only(spawn, terminal):
    os.mkfifo("[red]slow")
    line = ["compress", "--model=stored", "-c"]
    unwatched = spawn(*line)
    watched = spawn(*line, "[red]slow", stderr=terminal.device)
    with open("[red]slow", "wb"):
        terminal.read_until(b"compressing [red]slow")
    assert watched.wait() == 0
    assert unwatched.communicate()[1] == b""


@pytest.mark.parametrize("line", ["--help", "compress --help"])
def test_help_imports_nothing_heavy(piped, line):
    result = piped(*line.split(), program=("-X", "importtime", "-m", "twopart"))
    imported = {entry.rpartition("|")[2].strip() for entry in result.err.splitlines()}
    assert result.status == 0 and "Usage: twopart" in result.text and "click" in imported
    assert not imported & {"numpy", "rich", "matplotlib", "bitarray"}


def test_one_small_file_imports_nothing_for_many(piped):
    result = piped("coin.bits", program=("-X", "importtime", "-m", "twopart"))
    assert result.status == 0 and "twopart.cli.batch" in result.err
    assert not any(name in result.err for name in ("rich", "cli.pool", "multiprocessing.conn"))


def test_no_arguments_on_a_terminal_give_the_help(piped, terminal):
    result = piped(stdin=terminal.device)
    assert result.status == 2 and "--decompress" in result.err and "analyze" in result.err


def test_pipes_that_do_not_block(spawn):
    data = os.urandom(1 << 20)

    def unblock():
        os.set_blocking(0, False)
        os.set_blocking(1, False)

    process = spawn("-dcf", preexec_fn=unblock)
    blob = spawn().communicate(data)[0]
    for part in (blob[:1], blob[1:9]):
        process.stdin.write(part)
        process.stdin.flush()
        time.sleep(0.5)
    assert process.communicate(blob[9:]) == (data, b"") and process.returncode == 0
