"""The processor that a benchmark runs on, and the level that twopart's kernels use of it."""

import platform
import re
from pathlib import Path

LEVEL_OF_CPU = {"x86-64": "baseline", "haswell": "avx2"}
"""By LLVM's name for the oldest processor of each lower level."""


def cpu_name() -> str:
    from twopart.jit.library import highest_level, level

    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    named = re.search(r"^model name\s*: (.+)$", text, re.MULTILINE)
    parts = [named[1] if named else platform.processor() or platform.machine()]
    if family := re.search(r"^cpu family\s*: (\d+)$", text, re.MULTILINE):
        parts.append(f"family {family[1]}")
    lowered = "" if level() == highest_level() else f", though it has {highest_level()}"
    return f"{', '.join(parts)}; kernels at the level {level()}{lowered}"


def same_level_for_numba() -> dict[str, str]:
    """The environment that holds a release that compiles as it runs to this process's level."""
    from twopart.jit.library import highest_level, level

    if level() == highest_level():
        return {}
    (name,) = (name for name, its_level in LEVEL_OF_CPU.items() if its_level == level())
    return {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": ""}
