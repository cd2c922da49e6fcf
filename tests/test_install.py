"""The package as pip installs it, run far from this checkout. Dependencies are this Python's."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from twopart.jit.compiler.checkout import rebuild
from twopart.jit.compiler.store import Store
from twopart.jit.levels import built_levels

ROOT = Path(__file__).parent.parent
PIP = (sys.executable, "-m", "pip", "-q", "--disable-pip-version-check")
OFFLINE = ("--no-index", "--no-deps", "--no-build-isolation")


def run(*command, **keywords):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **keywords)
    assert done.returncode == 0, done.stderr
    return done.stdout


def install(requirement, site):
    run(*PIP, "install", *OFFLINE, "--no-compile", "--upgrade", "--target", site, requirement)
    return site


def using(site, **variables):
    return os.environ | {"PYTHONPATH": str(site)} | {k: str(v) for k, v in variables.items()}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / "twopart", folder / "twopart", ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("pyproject.toml", "hatch_build.py", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


def reuse_this_checkouts_builds(folder):
    """So that the kernels are compiled only once."""
    rebuild(built_levels(), Store())
    (folder / "build").mkdir()
    (folder / "build/kernels").symlink_to(Store().folder)


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    """Built from an sdist, which is thus shown to hold all that a build needs."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", folder, cwd=source)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as sdist:
        sdist.extractall(folder / "unpacked", filter="data")
    (unpacked,) = (folder / "unpacked").iterdir()
    reuse_this_checkouts_builds(unpacked)
    no_tools = os.environ | {"PATH": ""}
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", folder, unpacked, env=no_tools)
    return next(folder.glob("*.whl"))


@pytest.fixture
def git_url(source, tmp_path):
    copy = shutil.copytree(source, tmp_path / "repository")
    reuse_this_checkouts_builds(copy)
    settings = ("-c", "user.name=test", "-c", "user.email=test@localhost")
    for verb in (["init"], ["add", "--force", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        run("git", *settings, *verb, cwd=copy)
    return f"git+{copy.as_uri()}"


ORIGINS = """
from importlib.metadata import distribution
import sys
for point in distribution("twopart").entry_points:
    print(point.group, sys.modules[point.load().__module__].__file__)
"""


@pytest.mark.parametrize("requirement", ["wheel", "git_url"])
def test_an_install_does_its_job(requirement, request, tmp_path, folder):
    site = install(request.getfixturevalue(requirement), tmp_path / "site")
    listed = run(sys.executable, "-c", ORIGINS, env=using(site))
    origins = dict(line.split(" ", 1) for line in listed.splitlines())
    assert origins.keys() == {"console_scripts", "zarr.codecs", "numcodecs.codecs"}
    assert all(Path(origin).is_relative_to(site) for origin in origins.values())
    assert (site / "twopart/py.typed").exists()
    run(site / "bin/twopart", "compress", "mask.pbm", env=using(site))
    run(site / "bin/twopart", "decompress", "mask.pbm.2p", "-o", "back", env=using(site))
    original = (folder / "mask.pbm").read_bytes()
    assert (folder / "back").read_bytes() == original
    assert (folder / "mask.pbm.2p").stat().st_size < len(original) / 4


READ_ONLY = """
import os, sys, twopart
assert twopart.__file__.startswith(sys.argv[1])
for place in (twopart.__path__[0] + "/jit", os.path.dirname(os.environ["HOME"]) or ".", "."):
    try:
        os.mkdir(place + "/trial")
    except PermissionError:
        continue
    sys.exit(f"{place} can be written")
data = bytes(range(9)) * 999
blob = twopart.compress(data, model="bernoulli")
assert twopart.decompress(blob) == data and len(blob) < len(data)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's permissions")
def test_a_read_only_install_with_no_home(wheel, tmp_path):
    site = install(wheel, tmp_path / "site")
    environment = using(site, HOME=site / "missing")
    # Without this capability, root is bound by permissions like anyone else.
    humbled = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    command = [*(humbled if os.geteuid() == 0 else []), sys.executable, "-c", READ_ONLY, site]
    run("chmod", "-R", "a-w", site)
    try:
        run(*command, env=environment, cwd=site)
    finally:
        run("chmod", "-R", "u+w", site)


def test_the_wheel_carries_every_level_and_needs_no_compiler(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        metadata = archive.read(next(name for name in names if name.endswith("METADATA"))).decode()
    shipped = {Path(name).stem for name in names if "/machine_code/" in name}
    assert shipped == {"support", *built_levels()}
    assert not [name for name in names if "/compiler/" in name]
    needed = [line for line in metadata.splitlines() if line.startswith("Requires-Dist")]
    assert not [line for line in needed if "extra" not in line and "numba" in line]


EVERY_KIND = """
import sys
sys.modules.update(numba=None, llvmlite=None)  # Importing either is now an error.
import numpy as np, twopart, mixtures
assert twopart.__file__.startswith(sys.argv[1])
for seed in range(12):
    _, data = mixtures.some_bytes(np.random.default_rng(seed), 1 << 12, 1 << 18)
    assert twopart.decompress(twopart.compress(data)) == data
rows = np.eye(40, dtype=bool)
assert (twopart.bitsback.decompress_rows(twopart.bitsback.compress_rows(rows)) == rows).all()
"""


def test_bytecode_alone_codes_every_kind_without_numba(wheel, tmp_path):
    site = install(wheel, tmp_path / "site")
    run(sys.executable, "-m", "compileall", "-q", "-b", site / "twopart")
    for path in site.rglob("*.py"):
        path.unlink()
    environment = using(site, NUMBA_DISABLE_JIT=1)
    run(sys.executable, "-c", EVERY_KIND, site, env=environment, cwd=ROOT / "tests")


def test_an_installed_package_has_nothing_to_compile(wheel, tmp_path, piped):
    done = piped("compile", env=using(install(wheel, tmp_path / "site")))
    assert done.status == 0 and "nothing to do" in done.err


def test_missing_machine_code_is_a_clear_error(wheel, tmp_path, piped):
    site = install(wheel, tmp_path / "site")
    shutil.rmtree(site / "twopart/jit/machine_code")
    result = piped("compress", "mask.pbm", env=using(site))
    assert result.failed_with("machine code cannot be loaded", "support")
