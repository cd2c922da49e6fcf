"""Joins object files into a shared library, with the linkers that the package ziglang carries."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from twopart.jit.compiler.store import write_whole


def _arguments(triple: str) -> list[str]:
    """Python's symbols and the C library's are left for the process to supply, if it can."""
    processor = triple.partition("-")[0].replace("arm64", "aarch64")
    if "-apple-" in triple:
        return ["cc", f"--target={processor}-macos", "-shared", "-Wl,-undefined,dynamic_lookup"]
    if "-windows" in triple:
        stable_abi = os.path.join(sys.base_prefix, "libs", "python3.lib")
        return ["cc", f"--target={processor}-windows-gnu", "-shared", stable_abi]
    return ["ld.lld", "-shared", "-Bsymbolic", "--eh-frame-hdr", "-z", "noexecstack"]


def link(objects: Sequence[Path], triple: str, library: Path) -> None:
    package = find_spec("ziglang")
    if not package or not package.origin:
        raise ModuleNotFoundError("No module named 'ziglang'")
    zig = Path(package.origin).with_name("zig")
    with tempfile.TemporaryDirectory() as scratch:
        output, listed = Path(scratch, library.name), Path(scratch, "objects")
        listed.write_text("\n".join(path.name for path in objects))
        caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), scratch)
        subprocess.run(
            [zig, *_arguments(triple), f"@{listed}", "-o", output],
            cwd=objects[0].parent,
            env=os.environ | caches,
            check=True,
        )
        write_whole(library, output.read_bytes())
