"""Editing kernels in a checkout. This one has the compiler and a few small kernels of its own."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import twopart
from twopart.jit.compiler.store import Store
from twopart.jit.library import level

PACKAGE = Path(twopart.__file__).parent
HELPER = """
from twopart.jit.kernel import inline

STEP = 0
UNREAD = 0

@inline
def release():
    return 1 + STEP
"""
KERNELS = """
from twopart.jit.kernel import F64, ConstVaried, kernel, kernel_for
from twopart.toy import helper
from twopart.toy.helper import STEP, release

@kernel
def by_name() -> int:
    return release()

@kernel
def by_module() -> int:
    return helper.release()

@kernel
def by_constants() -> int:
    return 1 + (STEP + helper.STEP) // 2

@kernel_for("u1", "i8")
def scaled(values: ConstVaried, by: float, is_negated: bool, place: int, out: F64) -> float:
    out[0] = values[place] * (-by if is_negated else by)
    return out[0]
"""
IMPORTS = "import sys, numpy as np; from twopart.toy.kernels import *\n"
ANSWERS = "print(*{by_name(), by_module(), by_constants()})"


class Checkout:
    def __init__(self, root):
        self.root = root
        self.environment = os.environ | {"PYTHONPATH": str(root), "PYTHONDONTWRITEBYTECODE": "1"}
        self.environment.pop("NUMBA_BOUNDSCHECK", None)

    def edit(self, name, old, new):
        """The file keeps its date, and often its size, so neither tells that it has changed."""
        path = self.root / "twopart" / name
        before = path.stat()
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def start(self, program, **variables):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [sys.executable, "-c", IMPORTS + program]
        environment = self.environment | variables
        return subprocess.Popen(command, cwd=self.root, env=environment, text=True, **pipes)

    def run(self, program, **variables):
        """What it printed, or else the last line of its traceback."""
        out, err = self.start(program, **variables).communicate(timeout=300)
        return (out or err).splitlines()[-1]

    def object_files(self):
        return set((self.root / "build/kernels").glob("*.o"))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    package = tmp_path_factory.mktemp("checkout") / "twopart"
    shutil.copytree(PACKAGE / "jit", package / "jit", ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("__init__.py", "cores.py", "errors.py", "wording.py"):
        shutil.copy(PACKAGE / name, package)
    (package / "toy").mkdir()
    (package / "toy/helper.py").write_text(HELPER)
    (package / "toy/kernels.py").write_text(KERNELS)
    assert Checkout(package.parent).run(ANSWERS) == "1"
    return package.parent


@pytest.fixture
def checkout(built, tmp_path):
    return Checkout(shutil.copytree(built, tmp_path / "checkout"))


def test_an_edit_recompiles_only_the_kernels_that_it_reaches(checkout):
    before = checkout.object_files()
    assert len(before) == 5
    checkout.edit("toy/helper.py", "UNREAD = 0", "UNREAD = 1  # A comment\n")
    assert checkout.run(ANSWERS) == "1" and checkout.object_files() == before
    checkout.edit("toy/helper.py", "STEP = 0", "STEP = 1")
    assert checkout.run(ANSWERS) == "2" and len(checkout.object_files() - before) == 3
    checkout.edit("toy/helper.py", "1 + STEP", "5 + STEP")
    assert checkout.run("print(by_name(), by_module(), by_constants())") == "6 6 2"
    assert len(checkout.object_files() - before) == 5


def test_an_edit_to_the_compiler_recompiles_everything(checkout):
    checkout.edit("jit/compiler/wrapper.py", "do not suit the", "do not fit this")
    assert "do not fit this" in checkout.run("by_name(1)")


def test_a_process_that_outlives_an_edit_runs_what_it_imported_or_nothing(checkout):
    waiting = "print('imported', flush=True); sys.stdin.read(); " + ANSWERS
    with checkout.start(waiting) as of_built_code:
        assert of_built_code.stdout.readline() == "imported\n"
        checkout.edit("toy/helper.py", "STEP = 0", "STEP = 1")
        with checkout.start(waiting) as of_unbuilt_code:
            assert of_unbuilt_code.stdout.readline() == "imported\n"
            checkout.edit("toy/helper.py", "STEP = 1", "STEP = 2")
            assert of_built_code.communicate(timeout=300)[0] == "1\n"
            assert "start Python again" in of_unbuilt_code.communicate(timeout=300)[1]
    assert checkout.run(ANSWERS) == "3"


def test_many_threads_and_processes_may_meet_the_same_edit(checkout):
    checkout.edit("toy/helper.py", "STEP = 0", "STEP = 1")
    program = (
        "from concurrent.futures import ThreadPoolExecutor as Pool\n"
        "print(*set(Pool(2).map(lambda call: call(), [by_name, by_module, by_constants])))"
    )
    processes = [checkout.start(program) for _ in range(2)]
    assert [process.communicate(timeout=300) for process in processes] == [("2\n", "")] * 2


def test_a_kernel_that_does_not_compile_is_an_error_and_no_older_code_runs(checkout):
    checkout.edit("toy/helper.py", "1 + STEP", "open('a')")
    out, err = checkout.start(ANSWERS).communicate(timeout=300)
    assert not out and "TypingError" in err and "could not be built" in err


def test_one_switch_checks_bounds_and_numbas_others_do_nothing(checkout):
    call = "print(scaled(np.arange(9)[:3], 1.5, True, 3, np.ones(1)))"
    assert checkout.run(call) == "-4.5"
    checked = checkout.run(call, NUMBA_BOUNDSCHECK="1", NUMBA_DISABLE_JIT="1")
    assert checked.startswith("IndexError")
    assert checkout.run(call) == "-4.5"


def test_compile_builds_every_kernel_of_this_checkout(piped):
    piped("compile")
    done = piped("compile")
    assert done == (0, b"", "compiled 0 kernels; all are up to date\n")
    sources = [path.read_text() for path in PACKAGE.rglob("*.py")]
    count = sum(len(re.findall(r"^ *@(?:\w+\.)?\w*kernel", text, re.M)) for text in sources)
    symbols = Store().contents(level()).fingerprints.keys() - {"support"}
    assert len({re.sub(r"(\.[uif]\d)+$", "", symbol) for symbol in symbols}) == count
