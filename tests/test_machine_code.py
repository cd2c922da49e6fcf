"""Loading machine code: the choice of a level, and the wrapper between Python and a kernel."""

import os
import platform
import re
from pathlib import Path

import numpy as np
import pytest

from twopart import MachineCodeError
from twopart.entropy.arguments import _count_within
from twopart.jit import array_fields, levels, library
from twopart.transforms.palette import look_up

# Leaves 0, 1, 7 and 0x80000001, as EAX, EBX, ECX and EDX. Only the registers of flags are filled.
NEHALEM = {0: (11, 0, 0, 0), 1: (0, 0, 0x0098_E3BD, 0), 7: (0, 0, 0, 0)}
HASWELL = {0: (13, 0, 0, 0), 1: (0, 0, 0x7FFA_FBFF, 0), 7: (0, 0x27AB, 0, 0)}
HASWELL[0x8000_0001] = (0, 0, 0x21, 0)
SKYLAKE_X = HASWELL | {7: (0, 0xD39F_FFFB, 0x18, 0)}
ICE_LAKE = HASWELL | {7: (0, 0xF2BF_27EF, 0x4040_5F4E, 0)}
SAVES_SSE, SAVES_AVX, SAVES_AVX512 = 0x03, 0x07, 0xE7


def level_of(leaves, xcr0):
    def read_xcr0():
        assert leaves[1][2] >> 27 & 1, "without OSXSAVE, reading XCR0 is an illegal instruction"
        return xcr0

    def cpuid(leaf):
        assert leaf <= leaves[0][0] or leaf >= 0x8000_0000, "a leaf past the last holds garbage"
        return leaves[leaf]

    return levels.highest_x86_level(cpuid, read_xcr0)


@pytest.mark.parametrize(
    ("leaves", "xcr0", "expected"),
    [
        (NEHALEM, None, "baseline"),
        (HASWELL | {0: (5, 0, 0, 0)}, SAVES_AVX, "baseline"),
        (HASWELL, SAVES_SSE, "baseline"),
        (HASWELL, SAVES_AVX, "avx2"),
        (SKYLAKE_X, SAVES_AVX512, "avx2"),
        (ICE_LAKE, SAVES_AVX, "avx2"),
        (ICE_LAKE, SAVES_AVX512, "avx512"),
        (ICE_LAKE | {0x8000_0001: (0, 0, 1, 0)}, SAVES_AVX512, "baseline"),
    ],
)
def test_a_level_needs_all_its_instructions_and_the_systems_support(leaves, xcr0, expected):
    assert level_of(leaves, xcr0) == expected


@pytest.mark.skipif(platform.machine() != "x86_64" or platform.system() != "Linux", reason="Linux")
def test_this_machines_level_agrees_with_linux():
    flags = set(re.search(r"^flags.*", Path("/proc/cpuinfo").read_text(), re.MULTILINE)[0].split())
    has_avx2 = {"avx2", "bmi2", "fma", "abm"} <= flags
    has_avx512 = {"avx512vl", "avx512_vbmi2", "avx512_bitalg", "gfni"} <= flags
    assert library.highest_level() == levels.X86_LEVELS[has_avx2 + has_avx512]


@pytest.mark.parametrize(
    ("wanted", "highest", "expected"),
    [
        ("", "avx512", "avx512"),
        ("avx2", "avx512", "avx2"),
        (" AVX2 ", "avx512", "avx2"),
        ("baseline", "avx2", "baseline"),
        ("avx512", "avx2", "avx2"),
        ("avx2", "baseline", "baseline"),
    ],
)
def test_the_variable_only_lowers_the_level(wanted, highest, expected, monkeypatch):
    monkeypatch.setenv("TWOPART_CPU", wanted)
    assert levels.capped(highest) == expected


def test_an_unknown_level_is_refused_and_nothing_is_written(piped):
    result = piped("compress", "--rm", "mask.pbm", env=os.environ | {"TWOPART_CPU": "haswell"})
    assert result.failed_with("TWOPART_CPU", "baseline, avx2, avx512", "haswell")
    assert [path.name for path in Path().glob("*mask.pbm*")] == ["mask.pbm"]


@pytest.mark.parametrize(
    "field", array_fields.Offsets._fields[:3] + array_fields.Offsets._fields[4:]
)
def test_another_layout_of_arrays_is_refused(field):
    offsets = array_fields.Offsets.after(object.__basicsize__)
    array_fields.check(offsets)
    with pytest.raises(MachineCodeError, match=re.escape(f"numpy {np.__version__}")):
        array_fields.check(offsets._replace(**{field: offsets.shape}))


def test_a_kernel_takes_what_suits_its_annotations():
    values = np.arange(9.0)
    assert _count_within(values, 2, np.float32(4.5)) == 3
    assert _count_within(values.view(np.memmap), np.uint8(7), np.inf) == 2
    assert _count_within(np.frombuffer(values.tobytes()), -1.0, 0.0) == 1


@pytest.mark.parametrize(
    "values", [np.ones(2, "f4"), np.ones(2, ">f8"), np.ones(4)[::2], np.ones((2, 1)), [1.0], None]
)
def test_a_kernel_refuses_any_other_array(values):
    with pytest.raises(TypeError):
        _count_within(values, 0.0, 1.0)


@pytest.mark.parametrize("rest", [("0", 1.0), (0.0, None), (0.0,), (0.0, 1.0, 2.0)])
def test_a_kernel_refuses_other_scalars_and_counts(rest):
    with pytest.raises(TypeError):
        _count_within(np.ones(2), *rest)


def test_a_kernel_writes_only_to_a_writable_array_of_a_declared_dtype():
    indices, table, out = np.array([1, 0], "u1"), np.array([5, 7], "u4"), np.zeros(2, "u4")
    look_up(indices, table, out)
    assert out.tolist() == [7, 5]
    with pytest.raises(TypeError):
        look_up(indices, table, np.frombuffer(bytes(8), "u4"))
    with pytest.raises(TypeError, match="no variant"):
        look_up(indices, table.astype("f2"), out.astype("f2"))
