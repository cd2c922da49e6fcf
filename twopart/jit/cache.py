"""A disk cache for compiled kernels that cannot serve stale code.

numba's own cache watches only the file a kernel is in. Here a kernel's folder is named by a hash
of that file, of every file it imports from this package, and of what the compiler was told.
"""

import os
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import xxhash
from numba.core import caching, config
from numba.core.registry import cpu_target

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


def _root() -> Path:
    """Never a shared temporary folder: whoever can write the cache can run code in us."""
    home = os.path.expanduser("~/.cache")
    base = Path(config.CACHE_DIR or os.environ.get("XDG_CACHE_HOME") or home)
    return base / "twopart" if base.is_absolute() else _PACKAGE / "__pycache__"


class _Locator(caching._CacheLocator):  # type: ignore[misc]
    def __init__(self, path: str) -> None:
        machine = cpu_target.target_context.codegen().magic_tuple()
        compiler = repr((numba.__version__, sys.version, machine, config.BOUNDSCHECK))
        self._name = xxhash.xxh3_64_hexdigest(_source_hash(Path(path)) + compiler.encode())

    @classmethod
    def from_function(cls, function: object, path: str) -> "_Locator":
        return cls(path)

    def get_cache_path(self) -> str:
        return str(_root() / self._name)

    def get_source_stamp(self) -> str:
        return self._name

    def get_disambiguator(self) -> str:
        return "0"


class _Results(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class KernelCache(caching.Cache):  # type: ignore[misc]
    """Where the folder cannot be read or written, kernels are compiled in every process."""

    _impl_class = _Results

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The base class first loads all of numba's lowering rules, which only a compile needs.
        with suppress(Exception):  # A damaged entry is a miss.
            return self._load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            self._impl.locator.ensure_cache_path()
            self.flush()  # A kernel has one signature, so nothing in the index is worth keeping.
            self._save_overload(signature, result)
