"""The kernel cache holds machine code, so it must refuse whatever it cannot vouch for."""

import os
from pathlib import Path

import pytest

from twopart.jit import entries


@pytest.fixture
def entry(tmp_path):
    path = tmp_path / "twopart" / "answer.kernel"
    entries.write(path, b"machine code")
    assert entries.read(path) == b"machine code"
    return path


def test_any_flipped_bit_or_truncation_is_a_miss(entry):
    sound = entry.read_bytes()
    for place in range(8 * len(sound)):
        entry.write_bytes((int.from_bytes(sound) ^ 1 << place).to_bytes(len(sound)))
        assert entries.read(entry) is None
        entry.write_bytes(sound[: place // 8])
        assert entries.read(entry) is None


def test_an_entry_cannot_stand_in_for_another(entry):
    assert entries.read(entry.rename(entry.with_name("other.kernel"))) is None


@pytest.mark.parametrize("opened", ["folder", "file"])
@pytest.mark.parametrize("way", ["everyone", "group", "owner"])
def test_what_another_user_can_write_is_not_trusted(entry, opened, way):
    if way != "everyone" and os.geteuid():
        pytest.skip("only root can give a file away")
    path = entry.parent if opened == "folder" else entry
    path.chmod({"everyone": 0o757, "group": 0o775, "owner": 0o755}[way])
    os.chown(path, 12345 if way == "owner" else -1, 12345 if way == "group" else -1)
    assert entries.read(entry) is None
    entries.write(entry, b"new code")
    assert entries.read(entry) == (b"new code" if opened == "file" else None)


def test_a_damaged_kernel_is_compiled_again(piped, tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    line = ("compress", "-c", "--bins=50", "coin.bits")
    expected = piped(*line, env=environment)
    sound = {path: path.read_bytes() for path in Path(tmp_path).glob("twopart/*.kernel")}
    assert expected.status == 0 and sound
    damaged = {}
    for path, saved in sound.items():
        code = saved.index(b"\x7fELF" if b"\x7fELF" in saved else b"") + 70
        damaged[path] = saved[:code] + bytes([saved[code] ^ 16]) + saved[code + 1 :]
        path.write_bytes(damaged[path])
    assert piped(*line, env=environment) == expected
    assert all(path.read_bytes() != damaged[path] for path in sound)
