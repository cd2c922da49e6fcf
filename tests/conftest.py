import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from twopart.cli.group import twopart
from twopart.container.frame import Frame

SAMPLES = Path(__file__).parent.parent / "samples"


class Result(NamedTuple):
    status: int
    out: bytes
    err: str

    @property
    def text(self):
        return self.out.decode()

    @property
    def objects(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def failed_with(self, *words):
        """Status 1 and one line on stderr, which holds all of `words`."""
        one_line = self.err.startswith("twopart: ") and self.err.count("\n") == 1
        return self.status == 1 and one_line and all(word in self.err for word in words)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory: a scratch copy of the samples."""
    copy = shutil.copytree(SAMPLES, tmp_path / "work", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.chdir(copy)
    return copy


@pytest.fixture
def decoded(monkeypatch):
    """The number, from 0, of each frame that is decoded from now on."""
    numbers, decode = [], Frame.decode

    def counted(frame, *arguments):
        numbers.append(frame.place.number - 1)
        return decode(frame, *arguments)

    monkeypatch.setattr(Frame, "decode", counted)
    return numbers


@pytest.fixture
def cli(folder, capfdbinary):
    """Run a command in this process, which is quick, and check its exit status."""

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as end:
            twopart([str(argument) for argument in arguments], prog_name="twopart")
        out, err = capfdbinary.readouterr()
        assert end.value.code == status, err
        return Result(end.value.code, out, err.decode())

    return run


@pytest.fixture
def spawn(folder):
    """Start a command as a process of its own, for pipes, terminals, limits and signals."""
    processes = []

    def start(*arguments, program=("-m", "twopart"), **keywords):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, *program, *map(str, arguments)]
        processes.append(subprocess.Popen(command, **pipes | keywords))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


@pytest.fixture
def piped(spawn):
    """Run a command as a process of its own, to its end, with `data` on a pipe."""

    def run(*arguments, data=None, **keywords):
        process = spawn(*arguments, **keywords)
        out, err = process.communicate(data, timeout=120)
        return Result(process.returncode, out, (err or b"").decode())

    return run
