"""The levels of CPU that machine code is built for, and which of them to run."""

import os
import platform
from collections.abc import Callable

from twopart.errors import OptionError

X86_LEVELS = ("baseline", "avx2", "avx512")
"""From the lowest. Any other kind of CPU has only the baseline."""

Cpuid = Callable[[int], tuple[int, int, int, int]]
"""Gives EAX, EBX, ECX and EDX for a leaf of the instruction CPUID, with a subleaf of 0."""


def _bits(*places: int) -> int:
    return sum(1 << place for place in places)


_EBX, _ECX = 1, 2
_EXTENDED_LEAF = 0x8000_0001
_FLAGS = {
    # x86-64-v3.
    "avx2": (
        # SSE3, SSSE3, FMA, CX16, SSE4.1, SSE4.2, MOVBE, POPCNT, XSAVE, OSXSAVE, AVX and F16C.
        (1, _ECX, _bits(0, 9, 12, 13, 19, 20, 22, 23, 26, 27, 28, 29)),
        (7, _EBX, _bits(3, 5, 8)),  # BMI1, AVX2 and BMI2.
        (_EXTENDED_LEAF, _ECX, _bits(0, 5)),  # LAHF and LZCNT.
    ),
    # What Ice Lake and Zen 4 share.
    "avx512": (
        (7, _EBX, _bits(16, 17, 21, 28, 30, 31)),  # F, DQ, IFMA, CD, BW and VL.
        (7, _ECX, _bits(1, 6, 8, 11, 12, 14)),  # VBMI, VBMI2, GFNI, VNNI, BITALG and VPOPCNTDQ.
    ),
}
"""For each level, the leaf, register and bits that it needs beyond the level below."""
_SAVED_REGISTERS = {"avx2": _bits(1, 2), "avx512": _bits(5, 6, 7)}
"""The bits of XCR0 by which the operating system says that it saves a level's registers."""


def built_levels() -> tuple[str, ...]:
    return X86_LEVELS if platform.machine().lower() in ("x86_64", "amd64") else X86_LEVELS[:1]


def highest_x86_level(cpuid: Cpuid, read_xcr0: Callable[[], int]) -> str:
    highest = X86_LEVELS[0]
    if cpuid(0)[0] < 7:  # The last leaf that this CPU has.
        return highest
    for level in X86_LEVELS[1:]:
        if any(flags & ~cpuid(leaf)[register] for leaf, register, flags in _FLAGS[level]):
            break
        # Only now is it known that reading XCR0 is a legal instruction.
        if _SAVED_REGISTERS[level] & ~read_xcr0():
            break
        highest = level
    return highest


def capped(highest: str) -> str:
    """The lower of this level and the one that TWOPART_CPU names."""
    wanted = os.environ.get("TWOPART_CPU", "").strip().lower() or highest
    if wanted not in X86_LEVELS:
        raise OptionError(f"TWOPART_CPU must be one of {', '.join(X86_LEVELS)}, not {wanted!r}")
    return min(wanted, highest, key=X86_LEVELS.index)
