"""The CPUs that LLVM is told to generate code for."""

from typing import NamedTuple

from twopart.jit.levels import X86_LEVELS


class Target(NamedTuple):
    level: str
    triple: str
    cpu: str = "generic"
    features: str = ""

    @classmethod
    def of(cls, level: str, triple: str) -> "Target":
        return cls(level, triple, *(_X86[level] if is_x86(triple) else ()))

    def reaches(self, level: str) -> bool:
        return X86_LEVELS.index(self.level) >= X86_LEVELS.index(level)


def is_x86(triple: str) -> bool:
    return triple.startswith("x86_64")


# These must use no instruction that levels.py does not test for.
_X86 = {
    "baseline": ("x86-64", ""),
    "avx2": ("haswell", ""),  # As x86-64-v3, but its tuning decodes floats a fifth sooner.
    "avx512": (
        "x86-64-v4",
        "+avx512ifma,+avx512vbmi,+avx512vbmi2,+gfni,+avx512vnni,+avx512bitalg,+avx512vpopcntdq,"
        "-prefer-256-bit",
    ),
}


def flag_of(level: str) -> str:
    """The constant in a kernel's IR that says whether the target reaches this level."""
    return f"twopart.reaches.{level}"
