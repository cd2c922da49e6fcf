"""A hash of all that a kernel's machine code depends on, taken from the objects in memory.

numba freezes each global that a function reads. So the hash covers the function's bytecode and the
values of those globals, and the same for each function that it calls. It is therefore right for the
code that this process has imported, whatever has happened to the files since. A comment, or a
constant that the kernel does not read, leaves it unchanged.
"""

from collections.abc import Callable, Iterator
from enum import EnumMeta
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import xxhash

from twopart.jit.deferred import Inline, Operation
from twopart.jit.kernel import Variant

_SCALARS = (type(None), type(...), slice, int, float, str, bytes, np.generic, np.dtype)


def digest(*parts: object) -> str:
    return xxhash.xxh3_128_hexdigest(repr(parts).encode())


@cache
def of_compiler() -> str:
    """Of the sources that turn a kernel into machine code, and of those that call that code."""
    sources = sorted(Path(__file__).parent.parent.rglob("*.py"))
    return xxhash.xxh3_128_hexdigest(b"".join(map(Path.read_bytes, sources)))


def _is_ours(module: str | None) -> bool:
    return (module or "").partition(".")[0] == "twopart"


def _names_in(code: CodeType) -> Iterator[str]:
    """Of the globals and attributes that it and its inner functions read."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _members(namespace: Any, names: tuple[str, ...]) -> list[object]:
    return [(name, _described(namespace[name], names)) for name in names if name in namespace]


def _described(value: Any, names: tuple[str, ...] = ()) -> object:
    """Plain values that tell it from any other. Of a module, only the attributes `names` count."""
    if isinstance(value, (*_SCALARS, Operation)):
        return type(value).__name__, repr(value)
    if isinstance(value, np.ndarray):
        return repr(value.dtype), value.shape, xxhash.xxh3_128_hexdigest(value.tobytes())
    if isinstance(value, tuple):
        return getattr(value, "_fields", ()), [_described(member, names) for member in value]
    if isinstance(value, frozenset | set):
        return sorted(map(repr, value))
    if isinstance(value, Inline):
        return _of_function(value.py_func), _described(tuple(value.options.items()))
    if isinstance(value, CodeType):
        counts = value.co_argcount, value.co_kwonlyargcount, value.co_flags
        return value.co_code, counts, value.co_names, value.co_varnames, _described(value.co_consts)
    if isinstance(value, ModuleType):
        return value.__name__, _members(vars(value), names) if _is_ours(value.__name__) else ()
    if isinstance(value, EnumMeta):
        return [(name, member.value) for name, member in value.__members__.items()]  # type: ignore[var-annotated]
    if isinstance(value, FunctionType) and _is_ours(value.__module__):
        return _of_function(value)
    if isinstance(value, type) and issubclass(value, tuple):
        return _described((value._fields, tuple(value._field_defaults.items())))  # type: ignore[attr-defined]
    if callable(value) and not _is_ours(module := getattr(value, "__module__", None)):
        return value.__name__, (module or "numpy").partition(".")[0]
    raise TypeError(f"a kernel reads {value!r}, and a change to that could not be noticed")


@cache
def _of_function(function: Callable[..., Any]) -> str:
    names = tuple(dict.fromkeys(_names_in(function.__code__)))
    enclosed = tuple(cell.cell_contents for cell in function.__closure__ or ())
    own = _described((function.__code__, function.__defaults__, enclosed), names)
    return digest(own, _members(function.__globals__, names))


def of_variant(variant: Variant) -> str:
    types = [repr(dtype) for dtype in variant.dtypes]
    declared = variant.symbol, variant.parameters, types, variant.nogil
    return digest(_of_function(variant.function), declared, of_compiler())
