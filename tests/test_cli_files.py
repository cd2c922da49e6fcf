"""compress, decompress and test: names, overwriting, removal, pipes, ranges and raw codewords."""

import mmap
import os
import shlex
import stat
import subprocess
from pathlib import Path

import numpy as np
import pytest

import twopart
from twopart.cli import compress as compress_module

SAMPLES = ["coin.bits", "coin.txt", "mask.pbm", "signal.npy", "sparse.bits"]


def read(name):
    return Path(name).read_bytes()


def snapshot():
    return {name: read(name) for name in os.listdir() if os.path.isfile(name)}


def test_several_files_round_trip_and_sources_are_kept(cli):
    Path("empty").touch()
    names, before = [*SAMPLES, "empty"], snapshot()
    summary = cli("compress", *names).err
    assert f"62,500 -> {os.path.getsize('sparse.bits.2p'):,} bytes" in summary
    for name in names:
        assert read(name) == before[name]
        os.remove(name)
    compressed = [f"{name}.2p" for name in names]
    assert cli("test", *compressed).text == "".join(f"{name}: OK\n" for name in compressed)
    assert cli("decompress", "-q", "--rm", *compressed) == (0, b"", "")
    assert snapshot() == before


def test_a_failure_does_not_stop_the_other_files(cli):
    os.mkdir("folder")
    lines = cli("compress", "-q", "missing", "folder", "coin.bits", status=1).err.splitlines()
    assert lines == [
        "twopart: missing: No such file or directory",
        "twopart: folder: Is a directory",
    ]
    assert cli("decompress", "-c", "coin.bits.2p").out == read("coin.bits")


def test_only_force_overwrites(cli):
    Path("coin.bits.2p").write_bytes(b"precious")
    assert cli("compress", "--rm", "coin.bits", status=1).failed_with("coin.bits.2p", "exists")
    assert read("coin.bits.2p") == b"precious"
    cli("compress", "-f", "coin.bits")
    assert cli("decompress", "-c", "coin.bits.2p").out == read("coin.bits")


def test_a_link_in_the_outputs_place_is_not_followed(cli):
    os.symlink("elsewhere", "coin.bits.2p")
    assert cli("compress", "coin.bits", status=1).failed_with("exists")
    cli("compress", "-f", "coin.bits")
    assert not os.path.lexists("elsewhere") and not os.path.islink("coin.bits.2p")


@pytest.mark.parametrize("alias", ["coin.bits", "./coin.bits", "hard", "soft"])
def test_the_input_is_never_the_output(cli, alias):
    os.link("coin.bits", "hard")
    os.symlink("coin.bits", "soft")
    before = snapshot()
    assert cli("compress", "-f", "--rm", "coin.bits", "-o", alias, status=1).failed_with("itself")
    assert snapshot() == before


def test_nor_is_it_through_the_shell(piped):
    with open("coin.bits", "ab") as same:
        assert piped("compress", "-c", "coin.bits", stdout=same).failed_with("itself")
    assert os.path.getsize("coin.bits") == 125


def test_mode_and_mtime_are_kept(cli):
    os.chmod("coin.bits", 0o440)
    os.utime("coin.bits", (10**9, 10**9))
    for command, source, output in [
        ("compress", "coin.bits", "coin.bits.2p"),
        ("decompress", "coin.bits.2p", "coin.bits"),
    ]:
        cli(command, "--rm", source)
        assert not os.path.exists(source)
        assert (stat.S_IMODE(os.stat(output).st_mode), os.stat(output).st_mtime) == (0o440, 10**9)


def test_the_output_and_its_name_are_synced_before_the_source_goes(cli, monkeypatch):
    synced = []

    def fsync(descriptor):
        synced.append((os.fstat(descriptor).st_ino, os.path.exists("coin.bits")))

    monkeypatch.setattr(os, "fsync", fsync)
    cli("compress", "--rm", "coin.bits")
    assert synced == [(os.stat("coin.bits.2p").st_ino, True), (os.stat(".").st_ino, True)]


@pytest.mark.parametrize(
    ("victim", "cause"), [("coin.bits", "changed"), ("coin.bits.2p", "exists")]
)
def test_what_another_program_writes_meanwhile_survives(cli, monkeypatch, victim, cause):
    def append(_):
        with open(victim, "ab") as file:
            file.write(b"news")

    interfere(monkeypatch, append)
    assert cli("compress", "--rm", "coin.bits", status=1).failed_with(cause)
    assert read(victim).endswith(b"news") and os.path.exists("coin.bits")


def interfere(monkeypatch, act):
    """Call `act(sink)` once compress has read all of its input."""
    encode = compress_module.encode
    monkeypatch.setattr(compress_module, "encode", lambda *given: (encode(*given), act(given[1])))


def test_a_source_that_changes_is_an_error(cli, monkeypatch):
    interfere(monkeypatch, lambda _: os.truncate("coin.bits", 9))
    assert cli("compress", "coin.bits", status=1).failed_with("changed")
    assert not os.path.exists("coin.bits.2p")


def test_an_edit_that_leaves_no_trace_keeps_its_source(cli, monkeypatch):
    """A page of a memory map that is already dirty changes without moving the file's times."""

    def edit(_):
        before = os.stat("coin.bits")
        with open("coin.bits", "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
            memory[:4] = b"news"
        os.utime("coin.bits", ns=(before.st_atime_ns, before.st_mtime_ns))

    interfere(monkeypatch, edit)
    assert cli("compress", "--rm", "coin.bits", status=1).failed_with("does not match", "kept")
    assert read("coin.bits").startswith(b"news") and not os.path.exists("coin.bits.2p")


def test_an_output_that_does_not_decode_keeps_its_source(cli, monkeypatch):
    before = snapshot()
    interfere(monkeypatch, lambda sink: sink.write(b"junk"))
    assert cli("compress", "--rm", "coin.bits", status=1).failed_with("does not match")
    assert snapshot() == before


def test_a_named_pipe_is_written_through(cli):
    os.mkfifo("fifo")
    with open(os.open("fifo", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        cli("compress", "coin.bits", "-o", "fifo")
        assert reader.read() == cli("compress", "-c", "coin.bits").out
    cli("compress", "--rm", "coin.bits", "-o", "fifo", status=2)
    assert stat.S_ISFIFO(os.stat("fifo").st_mode)


def test_pipes_and_concatenation(cli, piped):
    first = piped("compress", data=read("sparse.bits"))
    assert first == cli("compress", "-c", "sparse.bits")
    rest = cli("compress", "-c", "coin.bits", "mask.pbm").out
    joined = read("sparse.bits") + read("coin.bits") + read("mask.pbm")
    assert piped("decompress", "-", data=first.out + rest) == (0, joined, "")


DAMAGE = {
    "truncated": lambda blob: blob[:-1],
    "empty": lambda blob: b"",
    "flipped": lambda blob: blob[:900] + bytes([blob[900] ^ 4]) + blob[901:],
    "foreign": lambda blob: b"\x1f\x8b\x08" + blob,
    "junk after": lambda blob: blob + b"junk",
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(
    "command", ["decompress --rm", "decompress -f -o coin.bits", "test", "info"]
)
def test_a_bad_file_gives_one_line_and_no_output(cli, command, damage):
    blob = cli("compress", "-c", "--model=bernoulli", "--frame-size=16K", "sparse.bits").out
    Path("bad.2p").write_bytes(DAMAGE[damage](blob))
    before = snapshot()
    result = cli(*command.split(), "bad.2p", status=1)
    assert result.failed_with("twopart: bad.2p: ") and not result.out
    assert snapshot() == before


@pytest.mark.parametrize("name", ["coin.bits", ".2p"])
def test_decompress_does_not_guess_a_name(cli, name):
    cli("compress", "-f", "mask.pbm", "-o", name)
    assert cli("decompress", name, status=1).failed_with("-o or -c")


@pytest.mark.parametrize(
    "line",
    [
        "compress --rm --raw coin.bits",
        "compress --rm --digits coin.txt",
        "compress --rm -c coin.bits",
        "compress -o out -c coin.bits",
        "compress -o out coin.bits mask.pbm",
        "compress --raw -c coin.bits mask.pbm",
        "compress --bins 0 coin.bits",
        "compress --bins 4294967297 coin.bits",
        "compress --bins 4 --model context coin.bits",
        "compress --effort 4 coin.bits",
        "compress --frame-size 65M coin.bits",
        "compress --frame-size 1.5M coin.bits",
        "compress -T -1 coin.bits",
        "decompress --raw x.2praw",
        "decompress --bins 4 x.2p",
        "decompress --rm --range 0:1 -o part x.2p",
        "decompress --rm --digits x.2p",
        "decompress --rm --raw --bits 8 x.2praw",
        "decompress --range 5 x.2p",
        "decompress --range 5:4 x.2p",
        "decompress --range -5: x.2p",
        "decompress --range 0:1 --digits x.2p",
    ],
)
def test_usage_errors(cli, line):
    before = snapshot()
    assert "Error: " in cli(*line.split(), status=2).err
    assert snapshot() == before


def test_ranges(cli, piped):
    data = read("sparse.bits")
    cli("compress", "--model=bernoulli", "--frame-size=4K", "sparse.bits")
    spans = {"4000:9000": data[4000:9000], ":7": data[:7], "60K:": data[61440:], "9:9": b""}
    for span, part in (spans | {"62499:1G": data[-1:], "1G:2G": b""}).items():
        assert cli("decompress", "-f", "--range", span, "sparse.bits.2p") == (0, part, "")
    assert read("sparse.bits") == data
    result = piped("decompress", "--range=20000:30000", data=read("sparse.bits.2p"))
    assert result == (0, data[20000:30000], "")


def test_threads_do_not_change_the_bytes(cli):
    line = ["compress", "-c", "--frame-size=8K", "signal.npy", "-T"]
    assert cli(*line, 1).out == cli(*line, 3).out == cli(*line, 0).out


@pytest.mark.parametrize("flags", [[], ["--bins=50"], ["--quantizer=jeffreys", "-o", "a b"]])
def test_raw_prints_the_command_that_decodes_it(cli, flags):
    data = read("coin.bits")
    advice = cli("compress", "--raw", "-q", *flags, "coin.bits").err
    assert not list(Path().glob("*.2p"))
    os.remove("coin.bits")
    cli(*shlex.split(advice.removeprefix("decode with: twopart ")))
    assert read("a b.out" if "-o" in flags else "coin.bits") == data


def test_raw_from_a_pipe_is_the_worked_cases_codeword(piped):
    codeword = piped("compress", "--raw", "--bins=50", data=read("coin.bits")).out
    assert codeword[0] >> 2 == 11 - 1 and len(codeword) == 92
    decoded = piped("decompress", "--raw", "--bits=1000", "--bins=50", data=codeword)
    assert decoded == (0, read("coin.bits"), "")


def test_digits_of_any_length_come_back(cli):
    Path("odd.txt").write_text("1, 0, 1\r\n1 1 0 0 0 0 0 1 0\n")
    cli("compress", "--digits", "odd.txt")
    assert cli("decompress", "--digits", "-c", "odd.txt.2p").out == b"101110000010\n"
    Path("twice.2p").write_bytes(2 * read("odd.txt.2p"))
    assert cli("decompress", "--digits", "-c", "twice.2p").out == 2 * b"101110000010" + b"\n"
    packed = cli("decompress", "-c", "odd.txt.2p")
    assert packed.out == bytes([0b10111000, 0b00100000]) and "12 bits" in packed.err
    assert cli("decompress", "--rm", "odd.txt.2p", "-o", "x", status=1).failed_with("12 bits")
    advice = cli("compress", "-q", "--digits", "--raw", "odd.txt").err
    assert cli(*shlex.split(advice)[3:], "-c").out == b"101110000010\n"


def test_an_array_decodes_to_its_bytes_but_is_not_removed(cli):
    array = np.load("signal.npy").reshape(100, -1)
    Path("array.2p").write_bytes(twopart.compress(array))
    assert cli("decompress", "--rm", "array.2p", status=1).failed_with("dtype and shape")
    assert cli("decompress", "-c", "array.2p").out == array.tobytes()


def test_a_bad_digit_names_the_file_and_line(cli):
    Path("bad.txt").write_text("0101\n0121\n")
    assert cli("compress", "--digits", "bad.txt", status=1).failed_with("bad.txt: line 2", "0121")
    assert not os.path.exists("bad.txt.2p")


HOSTILE = {
    "[bold]x[red]:smile:{0}": "[bold]x[red]:smile:{0}",
    "a\x1b[2J\n'b\\": r"a\x1b[2J\x0a'b" + "\\",
    os.fsdecode(b"caf\xe9"): r"caf\xe9",
    "é\u202egpj": r"é\xe2\x80\xaegpj",
    "-f": "-f",
    "n" * 248: "n" * 248,
}


@pytest.mark.parametrize(("name", "shown"), HOSTILE.items(), ids=range(len(HOSTILE)))
def test_hostile_names_work_and_stay_text(cli, name, shown):
    assert cli("verify", "--", name, status=1).failed_with(f"twopart: {shown}: ")
    os.rename("coin.bits", name)
    assert cli("compress", "--", name).err.startswith(f"{shown}: ")
    assert cli("verify", "--", name).text.startswith(f"{shown}: ")
    assert cli("info", "--", f"{name}.2p").text.startswith(f"{shown}.2p: ")
    assert cli("test", "--json", "--", f"{name}.2p").objects[0]["file"] == f"{name}.2p"
    advice = cli("compress", "--raw", "-q", "--", name).err.strip()
    word = advice.partition("uniform ")[2]
    assert word.isprintable()
    assert subprocess.check_output(["bash", "-c", f"cat {word}"]) == read(f"{name}.2praw")


def test_a_name_taken_for_an_option_stays_text(cli):
    assert "\x1b" not in cli("compress", "--\x1b[2J", status=2).err
