"""A disk cache for compiled kernels that cannot serve stale code.

numba's own cache watches only the file a kernel is in. Here a kernel's entry is named by a hash
of that file, of every file it imports from this package, and of what the compiler was told.
"""

import os
import pickle
import re
import sys
from functools import cache
from pathlib import Path
from typing import Any

import numba
import xxhash
from numba.core import caching, config, serialize
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target

from twopart.jit import entries

_PACKAGE = Path(__file__).parent.parent
_IMPORT = re.compile(rb"^from twopart([\w.]*) import (\([^)]*|.*)", re.MULTILINE)


@cache
def _source_hash(path: Path) -> bytes:
    source = path.read_bytes()
    digest = xxhash.xxh3_64(source)
    for module, names in _IMPORT.findall(source):
        stem = _PACKAGE.joinpath(*module.decode().split("."))
        listed = re.findall(r"\w+", names.decode())
        for imported in [stem / name for name in listed] if stem.is_dir() else [stem]:
            if (file := imported.with_suffix(".py")).exists():
                digest.update(_source_hash(file))
    return digest.digest()


def note_source(function: Any) -> None:
    """Hash at import: by a kernel's first call, an upgrade may have replaced the files."""
    _source_hash(Path(function.__code__.co_filename))


def _folder() -> Path:
    """Never a shared temporary folder: whoever can write the cache can run code in us."""
    home = os.path.expanduser("~/.cache")
    base = Path(config.CACHE_DIR or os.environ.get("XDG_CACHE_HOME") or home)
    return base / "twopart" if base.is_absolute() else _PACKAGE / "__pycache__"


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """One kernel's entry. Where it cannot be kept, the kernel is compiled in every process."""

    def __init__(self, function: Any, variant: str) -> None:
        machine = cpu_target.target_context.codegen().magic_tuple()
        compiler = repr((numba.__version__, sys.version, machine, config.BOUNDSCHECK, variant))
        key = _source_hash(Path(function.__code__.co_filename)) + compiler.encode()
        self._path = _folder() / f"{function.__name__}-{xxhash.xxh3_64_hexdigest(key)}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        if saved := entries.read(self._path):
            return CompileResult._rebuild(context, *pickle.loads(saved))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        assert not result.library.has_dynamic_globals, "an address is good for one process only"
        entries.write(self._path, serialize.dumps(result._reduce()))
