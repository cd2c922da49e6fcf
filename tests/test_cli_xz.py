"""The command line in xz's place: its flags and guards, tar, holes, limits and completion."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import twopart
from twopart.cli import compress as compress_module

MIB = 1 << 20


def read(name):
    return Path(name).read_bytes()


def compressed_names():
    return sorted(map(str, Path().rglob("*.2p")))


def test_tar_writes_lists_and_extracts(folder):
    def tar(*arguments):
        program = f"{shlex.quote(sys.executable)} -m twopart"
        done = subprocess.run(["tar", "-I", program, *arguments], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    names = ["coin.bits", "mask.pbm", "signal.npy"]
    tar("-cf", "all.tar.2p", *names)
    assert twopart.decompress(read("all.tar.2p")).startswith(b"coin.bits\0")
    assert tar("-tf", "all.tar.2p").split() == names
    os.mkdir("out")
    tar("-xf", "all.tar.2p", "-C", "out")
    assert all(read(f"out/{name}") == read(name) for name in names)


def test_an_archive_that_tar_wrote_to_a_pipe(folder):
    tar = ["tar", "-I", f"{shlex.quote(sys.executable)} -m twopart"]
    archive = subprocess.check_output([*tar, "-cf", "/dev/stdout", "coin.bits"])
    assert archive.endswith(bytes(512))
    assert subprocess.check_output([*tar, "-tf", "-"], input=archive) == b"coin.bits\n"


def test_a_suffix_in_capitals_is_judged_by_the_content(cli):
    os.mkdir("tree")
    Path("tree/scan.2P").write_bytes(b"two photons")
    Path("tree/COPIED.2P").write_bytes(twopart.compress(b"from a camera's card"))
    cli("-r", "--rm", "tree")
    assert sorted(os.listdir("tree")) == ["COPIED.2P", "scan.2P.2p"]
    cli("-dr", "--rm", "tree")
    cli("-dr", "--rm", "tree")
    assert (read("tree/scan.2P"), read("tree/COPIED")) == (b"two photons", b"from a camera's card")


@pytest.mark.parametrize(
    ("bit", "name"), [(0o4000, "setuid"), (0o2000, "setgid"), (0o1000, "sticky")]
)
def test_rm_leaves_special_modes_alone(cli, bit, name):
    os.chmod("coin.bits", 0o755 | bit)
    assert cli("--rm", "coin.bits", status=1).failed_with(name, "-f")
    assert os.stat("coin.bits").st_mode & bit and not os.path.exists("coin.bits.2p")
    cli("--rm", "-f", "coin.bits")
    assert not os.path.exists("coin.bits")


def test_it_filters_standard_input(piped):
    blob = piped(data=read("mask.pbm")).out
    assert piped("-d", "-", data=blob) == (0, read("mask.pbm"), "")
    assert piped("-t", data=blob) == (0, b"", "")
    assert piped("-l", data=blob).text.split()[4:6] == [str(len(blob)), str(len(read("mask.pbm")))]


def test_it_is_silent_and_keeps_the_source(cli):
    data = read("coin.bits")
    assert cli("coin.bits") == (0, b"", "")
    assert read("coin.bits.2p") == cli("compress", "-c", "coin.bits").out
    assert cli("-dkc", "coin.bits.2p").out == cli("--uncompress", "--to-stdout", "coin.bits.2p").out
    assert "125 ->" in cli("-qvf", "--rm", "-k", "coin.bits").err and read("coin.bits") == data
    assert cli("-tv", "coin.bits.2p").text == "coin.bits.2p: OK\n"
    cli("-dzf", "--rm", "coin.bits")
    cli("coin.bits.2p", "--decompress", "--rm")
    assert read("coin.bits") == data and not compressed_names()


@pytest.mark.parametrize(
    ("line", "effort"),
    {"-k": 2, "-0": 1, "-3": 1, "-6": 2, "-9T0": 3, "-9 -1": 1, "--best": 3, "-e1": 3}.items(),
)
def test_levels_are_efforts(cli, monkeypatch, line, effort):
    seen = []
    monkeypatch.setattr(compress_module, "encode", lambda *given: seen.append(given[2].effort))
    cli(*line.split(), "coin.bits")
    assert seen == [effort]


def test_a_list_decodes_nothing(cli, decoded):
    cli("compress", "--frame-size=16K", "sparse.bits", "coin.bits")
    decoded.clear()
    rows = [line.split() for line in cli("-l", *compressed_names()).text.splitlines()[1:]]
    assert [row[1] for row in rows] == ["125", "62500", "62625"] and not decoded
    assert int(rows[1][0]) == os.path.getsize("sparse.bits.2p")


def test_forced_to_stdout_other_data_passes_through(cli):
    cli("coin.bits")
    Path("short").write_bytes(b"\x89")
    joined = read("coin.txt") + b"\x89" + read("coin.bits")
    assert cli("-dcf", "coin.txt", "short", "coin.bits.2p").out == joined
    assert cli("-dc", "coin.txt", status=1).failed_with("format")


def test_folders(cli):
    os.makedirs("top/deep/empty")
    os.rename("coin.bits", "top/deep/a")
    os.rename("coin.txt", "top/b")
    os.symlink("../mask.pbm", "top/link")
    os.symlink("..", "top/up")
    os.mkfifo("top/fifo")
    assert cli("top", status=1).failed_with("directory")
    assert cli("-r", "top/deep/empty") == (0, b"", "")
    for _ in range(2):
        cli("-r", "--rm", "top")
        assert compressed_names() == ["top/b.2p", "top/deep/a.2p"]
    cli("-dr", "--rm", "top")
    assert not compressed_names() and os.path.getsize("top/deep/a") == 125


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("compres coin.bits", "'compress'"),
        ("tset coin.bits", "'test'"),
        ("decompres --range 0:1 coin.bits", "'decompress'"),
        ("-f analyse coin.bits", "'analyze'"),
        ("-q compress coin.bits", "comes before"),
        ("--rm -c coin.bits", "Usage: twopart [OPTIONS]"),
        ("--max-size 1M coin.bits", "-d and -t"),
    ],
)
def test_a_mistake_gets_advice_and_does_nothing(cli, line, advice):
    assert advice in cli(*line.split(), status=2).err and not compressed_names()


def test_files_named_like_commands(cli, piped):
    for name in ("test", "tests", "info"):
        Path(name).write_text(name)
    assert cli("--", "compres", status=1).failed_with("No such file")
    assert cli("test", "tests", status=1).failed_with("format")
    assert "./test" in piped("test", data=b"").err
    cli("tests")
    cli("./test")
    cli("--", "info")
    assert compressed_names() == ["info.2p", "test.2p", "tests.2p"]


@pytest.mark.parametrize("form", [[], ["compress"]])
def test_a_compressed_name_is_skipped(cli, form):
    os.rename("coin.txt", "a.2p")
    assert cli(*form, "-q", "a.2p", "coin.bits", status=1).failed_with("a.2p: already ends", "-f")
    assert compressed_names() == ["a.2p", "coin.bits.2p"]
    assert cli(*form, "-c", "a.2p").out
    cli(*form, "-f", "a.2p")
    assert os.path.exists("a.2p.2p")


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_rm_leaves_links_alone(cli, link):
    link("coin.bits", "alias")
    assert cli("--rm", "alias", status=1).failed_with("link", "-f") and not compressed_names()
    cli("-f", "--rm", "alias")
    assert not os.path.lexists("alias") and os.path.exists("coin.bits")
    link("alias.2p", "other.2p")
    assert cli("-d", "--rm", "other.2p", status=1).failed_with("link")
    cli("-d", "other.2p")


def room(name):
    return 512 * os.stat(name).st_blocks


@pytest.fixture
def image(folder):
    """24 MiB that start and end in a hole, with data across the end of a frame."""
    with open("disk", "wb") as file:
        for place in (MIB + 5, 8 * MIB - 70):
            file.seek(place)
            file.write(read("coin.bits"))
        file.truncate(24 * MIB + 3)
    if room("disk") > MIB:
        pytest.skip("this file system has no holes")
    return read("disk")


def test_a_sparse_image_comes_back_sparse(piped, image):
    assert piped("--rm", "disk").status == piped("-d", "disk.2p").status == 0
    assert read("disk") == image and room("disk") < MIB
    assert piped("-dc", "disk.2p").out == image


@pytest.mark.parametrize(("mode", "sparse"), [("wb", True), ("ab", False), ("r+b", False)])
def test_holes_in_standard_output(piped, cli, image, mode, sparse):
    cli("disk")
    Path("out").write_bytes(b"\xff" * 20_000)
    with open("out", mode, 0) as out:
        out.write(b"head")
        assert piped("-dc", "disk.2p", stdout=out).status == 0
        out.write(b"tail")
    assert read("out") == b"\xff" * 20_000 * (mode == "ab") + b"head" + image + b"tail"
    assert (room("out") < MIB) == sparse


def test_no_sparse(cli, image):
    cli("--rm", "disk")
    cli("-d", "--no-sparse", "disk.2p")
    assert read("disk") == image and room("disk") >= len(image)


@pytest.mark.parametrize("command", ["decompress", "test", "-d", "-t"])
@pytest.mark.parametrize("copies", [1, 2])
def test_max_size_refuses_before_decoding(cli, decoded, command, copies):
    Path("big.2p").write_bytes(copies * twopart.compress(bytes(50_000), frame_size=4096))
    decoded.clear()
    result = cli(command, "--max-size", copies * 50_000 - 1, "big.2p", status=1)
    assert result.failed_with("big.2p", "over") and not decoded and not os.path.exists("big")
    cli(command, "--max-size", copies * 50_000, "big.2p")


def test_max_size_on_a_pipe(piped):
    for data, most in [(bytes(50_000), 10_000), (np.zeros(50_000, bool), 0)]:
        result = piped("-d", "--max-size=10000", data=twopart.compress(data, frame_size=512))
        assert result.failed_with("10000") and len(result.out) <= most


@pytest.mark.parametrize("flag", ["--digits", "--range=0:", "--raw --bits=9999"])
def test_max_size_bounds_every_kind_of_output(cli, flag):
    cli("coin.bits")
    line = ["decompress", *flag.split(), "-o", "out", "coin.bits.2p"]
    limit = 1000 if flag == "--digits" else 124
    assert cli(*line, "--max-size", limit, status=1).failed_with("over")
    assert not os.path.exists("out")


@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("co", ["plain,compress", "plain,compile", "plain,coin.bits", "plain,coin.txt"]),
        ("ma", ["file,ma"]),
        ("-d co", ["file,co"]),
        ("--dec", ["plain,--decompress"]),
        ("compress -o co", ["file,co"]),
        ("info a co", ["file,co"]),
        ("verify --model b", ["plain,bernoulli"]),
    ],
)
def test_completion(piped, line, offers):
    words = {"COMP_WORDS": f"twopart {line}", "COMP_CWORD": str(len(line.split()))}
    result = piped(env=os.environ | words | {"_TWOPART_COMPLETE": "bash_complete"})
    assert result.text.split() == offers
