"""`twopart.open`: flushing, appending, exit, and what it shares with `lzma.open`."""

import io
import lzma
import os
from pathlib import Path

import numpy as np
import pytest

import twopart
from twopart import CorruptDataError, InputError

DATA = (np.arange(30_000) // 7 % 300).astype("<u2").tobytes()


def stored(path):
    return twopart.decompress(Path(path).read_bytes())


def test_all_that_was_written_is_readable_after_a_flush(folder):
    written = b""
    with twopart.open("log.2p", "wb", frame_size=4096) as file:
        for size in (0, 1, 0, 4095, 4096, 20_000, 0):
            written += DATA[:size]
            file.write(DATA[:size])
            file.flush()
            assert stored("log.2p") == written
        flushed = os.path.getsize("log.2p")
    assert os.path.getsize("log.2p") == flushed


def test_a_flush_of_text_reaches_the_file(folder):
    with twopart.open("log.2p", "wt", encoding="utf-8") as file:
        print("één", file=file, flush=True)
        assert stored("log.2p") == "één\n".encode()


WRITE = """
import atexit, threading, time
DATA = bytes(range(250)) * 4000
def begin(mode="wb"):
    global file
    import twopart
    file = twopart.open("out.2p", mode, frame_size=1 << 16, threads=2)
    file.write(DATA if mode == "wb" else "a" * 9)
"""
ENDINGS = {
    "never closed": "begin()",
    "closed by a later handler": "begin(); atexit.register(file.close)",
    "closed by an earlier handler": "atexit.register(lambda: file.close()); begin()",
    "opened by a handler": "atexit.register(lambda: (begin(), file.close()))",
    "opened by a handler and left": "atexit.register(begin)",
    "in a cycle": "begin(); cycle = [file]; cycle.append(cycle)",
    "after the main thread": """
def late():
    threading.main_thread().join()
    begin()
    import twopart
    assert twopart.decompress(twopart.compress(DATA, frame_size=9999, threads=2), threads=2) == DATA
threading.Thread(target=late).start()""",
    "over a file of the caller's": """
import twopart
inner = open("out.2p", "wb")
file = twopart.open(inner, "wb")
file.write(DATA)""",
    "under a buffer": """
import io, twopart
file = io.BufferedWriter(twopart.open("out.2p", "wb"))
file.write(DATA[:-9]), file.write(DATA[-9:])""",
    "written by an earlier handler": """
atexit.register(lambda: file.write(DATA[99:]))
import twopart
file = twopart.open("out.2p", "wb", frame_size=1 << 16, threads=2)
file.write(DATA[:99])""",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_exit_loses_nothing(piped, ending):
    assert piped(program=("-c", WRITE + ENDINGS[ending])) == (0, b"", "")
    assert stored("out.2p") == bytes(range(250)) * 4000


def test_exit_loses_no_text(piped):
    assert piped(program=("-c", WRITE + "begin('wt')")) == (0, b"", "")
    assert stored("out.2p") == b"a" * 9


@pytest.mark.parametrize("frame_size", [1 << 20, 9000])
@pytest.mark.parametrize("opener", [None, "ab", "a+b"])
def test_a_torn_file_is_not_appended_to(folder, frame_size, opener):
    def append():
        with open("log.2p", opener or "rb") as own:
            twopart.open(own if opener else "log.2p", "ab").close()

    whole = twopart.compress(DATA, frame_size=frame_size)
    zeroed = whole[:-9] + bytes(9)  # The size reached the disk, and the last block did not.
    for torn in (whole[:2], whole[:20], whole[:-1], whole + whole[:-5], zeroed, whole + b"\0"):
        Path("log.2p").write_bytes(torn)
        with pytest.raises(CorruptDataError, match=r"cannot append.*(truncated|damaged|junk)"):
            append()
        assert Path("log.2p").read_bytes() == torn
    for sound in (b"", whole, whole + whole):
        Path("log.2p").write_bytes(sound)
        append()
        assert stored("log.2p") == DATA * (len(sound) // len(whole))


def test_a_foreign_file_is_not_appended_to(folder):
    with pytest.raises(CorruptDataError, match="not in twopart's format"):
        twopart.open("mask.pbm", "ab")


@pytest.mark.parametrize(
    "data",
    [
        np.array([{}, 1], object),
        memoryview(np.array([None])),
        np.zeros(2, [("a", "i4"), ("b", object)]),
        np.ma.masked_array([1, 2], [0, 1]),
    ],
    ids=["objects", "view", "field", "masked"],
)
def test_only_plain_bytes_are_written(data):
    sink = io.BytesIO()
    with twopart.open(sink, "wb") as file:
        with pytest.raises(InputError, match=r"objects|mask"):
            file.write(data)
        file.write(np.ones(2, [("Oh", "u1")]))
    assert twopart.decompress(sink.getvalue()) == b"\1\1"
    with pytest.raises(InputError):
        twopart.compress(data)


def test_name_mode_and_fileno(folder):
    for mode, shown in (("w", "wb"), ("a", "wb"), ("r", "rb")):
        with twopart.open(Path("data.2p"), mode) as file:
            assert (file.name, file.mode) == ("data.2p", shown)
            assert os.path.samestat(os.fstat(file.fileno()), os.stat("data.2p"))
    with twopart.open("data.2p", "rt") as text:
        assert text.name == "data.2p"
    with twopart.open(io.BytesIO(), "w") as file, pytest.raises(io.UnsupportedOperation):
        file.fileno()


@pytest.mark.parametrize("frame_size", [1 << 20, 9000])
@pytest.mark.parametrize("files", [1, 2])
def test_sizes_and_seeks_are_as_with_lzma(files, frame_size):
    ours = twopart.open(io.BytesIO(files * twopart.compress(DATA, frame_size=frame_size)))
    theirs = lzma.open(io.BytesIO(lzma.compress(files * DATA)))  # noqa: SIM115
    steps = [
        *(("read", np.uint8(200)), ("read", np.uint8(200)), ("seek", np.int16(30_000))),
        *(("read", np.int16(30_000)), ("seek", 10**9), ("tell",), ("read",), ("seek", -5, 1)),
        *(("read", np.int64(-1)), ("seek", 7, 2), ("seek", 1 << 62), ("seek", np.uint64(3))),
        *(("read1", np.int8(4)), ("readline", np.int32(9)), ("read", np.uint64(5)), ("tell",)),
    ]
    for call, *given in steps:
        result = getattr(ours, call)(*given)
        assert result == getattr(theirs, call)(*map(int, given))
        assert type(result) in (int, bytes)
